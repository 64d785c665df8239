CREATE OR REPLACE VIEW retold.messages AS
SELECT m.space, m.chat, m.message_id,
       m.sender_entity_id,
       m.sender ->> 'name' AS sender_name,
       m.sent_at,
       CASE WHEN m.deleted_at IS NULL AND m.cleared IS DISTINCT FROM 'expired' THEN m.text END AS text,
       m.reply_to,
       CASE WHEN m.deleted_at IS NOT NULL THEN 'deleted' WHEN m.revision > 0 THEN 'edited' ELSE 'posted' END AS status,
       m.sender ->> 'role' AS sender_role,
       make_interval(secs => m.utc_offset) AS utc_offset,
       m.edited_at, m.deleted_at,
       m.forwarded_from ->> 'name' AS forwarded_from,
       m.metadata,
       CASE WHEN m.deleted_at IS NULL THEN m.attachments END AS attachments,
       m.cleared
-- Merged senders have a branch of their own, so that an index finds an entity's messages. The first branch has no
-- condition, so that Postgres can read it in the order of an index.
FROM (SELECT *, sender_id AS sender_entity_id, false AS merged FROM retold_state.messages
      UNION ALL
      SELECT sent.*, e.root_id, true
      FROM retold_state.entities e
      JOIN retold_state.messages sent ON sent.space = e.space AND sent.sender_id = e.entity_id
      WHERE e.merged_into IS NOT NULL) m
WHERE m.header_revision IS NOT NULL
  AND (m.merged OR NOT EXISTS (SELECT FROM retold_state.entities
                               WHERE space = m.space AND entity_id = m.sender_id AND merged_into IS NOT NULL OFFSET 0));

COMMENT ON VIEW retold.messages IS
    'Each message in its latest revision. A deleted or expired one keeps its row and loses its text.';
