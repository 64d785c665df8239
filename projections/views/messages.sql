CREATE OR REPLACE VIEW retold.messages AS
SELECT m.space, m.chat, m.message_id,
       coalesce(e.root_id, m.sender_id) AS sender_entity_id,
       m.sender ->> 'name' AS sender_name,
       m.sent_at,
       CASE WHEN m.deleted_at IS NULL THEN m.text END AS text,
       m.reply_to,
       CASE WHEN m.deleted_at IS NOT NULL THEN 'deleted' WHEN m.revision > 0 THEN 'edited' ELSE 'posted' END AS status,
       m.sender ->> 'role' AS sender_role,
       make_interval(secs => m.utc_offset) AS utc_offset,
       m.edited_at, m.deleted_at,
       m.forwarded_from ->> 'name' AS forwarded_from,
       m.metadata
FROM retold_state.messages m
LEFT JOIN retold_state.entities e ON e.space = m.space AND e.entity_id = m.sender_id
WHERE m.header_revision IS NOT NULL;

COMMENT ON VIEW retold.messages IS
    'Each message in its latest revision. A deleted one keeps its row and loses its text.';
