CREATE OR REPLACE VIEW retold.chats AS
SELECT space, chat,
       count(*) FILTER (WHERE status <> 'deleted') AS messages,
       count(DISTINCT sender_entity_id) AS senders,
       min(sent_at) AS first_sent_at,
       max(sent_at) AS last_sent_at
FROM retold.messages
GROUP BY space, chat;

COMMENT ON VIEW retold.chats IS
    'What was read: one row a chat.';
