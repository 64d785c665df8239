CREATE OR REPLACE VIEW retold.chats AS
SELECT space, chat,
       count(*) FILTER (WHERE deleted_at IS NULL) AS messages,
       (SELECT count(DISTINCT coalesce(
                   (SELECT root_id FROM retold_state.entities WHERE space = m.space AND entity_id = sender), sender))
        FROM unnest(array_agg(DISTINCT m.sender_id)) AS sender) AS senders,
       min(sent_at) AS first_sent_at,
       max(sent_at) AS last_sent_at,
       (array_agg(chat_title ORDER BY sent_at DESC, source) FILTER (WHERE chat_title IS NOT NULL))[1] AS title
FROM retold_state.messages m
WHERE header_revision IS NOT NULL
GROUP BY space, chat;

COMMENT ON VIEW retold.chats IS
    'What was read: one row a chat.';
