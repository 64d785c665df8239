CREATE OR REPLACE VIEW retold.summaries AS
SELECT s.space, s.summary_id, s.kind,
       CASE WHEN s.kind = 'entity' THEN s.subject END AS entity_id,
       CASE WHEN s.kind = 'chat' THEN s.subject END AS chat,
       s.text, s.method, s.model, s.first_at AS first_sent_at, s.last_at AS last_sent_at,
       s.sources, s.recorded_at AS written_at
FROM retold_state.summaries s
WHERE NOT EXISTS (
        SELECT FROM retold_state.summaries later
        WHERE (later.space, later.kind, later.subject) = (s.space, s.kind, s.subject) AND later.seq > s.seq
          AND (s.kind = 'entity' OR later.first_at <= s.last_at AND later.last_at >= s.first_at) OFFSET 0)
  -- The marks are made as in projections/queries/summaries.py.
  AND NOT EXISTS (
        SELECT FROM jsonb_to_recordset(s.sources) AS listed (type text, id text, mark text)
        WHERE listed.mark IS DISTINCT FROM CASE listed.type
            WHEN 'message' THEN (SELECT revision::text FROM retold_state.messages
                                 WHERE space = s.space AND source = listed.id AND deleted_at IS NULL)
            WHEN 'fact' THEN (SELECT md5(concat_ws('|', entity_id, value, extract(epoch FROM valid_until)))
                              FROM retold_state.facts
                              WHERE space = s.space AND fact_id = listed.id AND status = 'accepted')
            WHEN 'relation' THEN (SELECT md5(members::text) FROM retold_state.relations
                                  WHERE space = s.space AND relation_id = listed.id AND status = 'accepted')
            ELSE listed.mark END);

COMMENT ON VIEW retold.summaries IS
    'The latest summary of each entity and each finished stretch of a chat, while all of its sources stand.';
