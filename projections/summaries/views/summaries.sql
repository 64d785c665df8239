CREATE OR REPLACE VIEW retold.summaries AS
SELECT s.space, s.summary_id, s.kind, s.entity_id, s.chat,
       s.text, s.method, s.model, s.first_at AS first_sent_at, s.last_at AS last_sent_at,
       s.sources, s.recorded_at AS written_at
-- A branch for each kind, so that an index finds the summaries of an entity or a chat.
FROM (SELECT *, 'entity' AS branch, subject AS entity_id, NULL AS chat FROM retold_state.summaries
      UNION ALL
      SELECT *, 'chat', NULL, subject FROM retold_state.summaries) s
WHERE s.kind = s.branch
  AND NOT CASE s.branch
        WHEN 'entity' THEN EXISTS (
            SELECT FROM retold_state.summaries later
            WHERE (later.space, later.kind, later.subject) = (s.space, 'entity', s.subject)
              AND later.first_at IS NULL AND later.seq > s.seq OFFSET 0)
        -- A stretch has at most 200 messages, at most 3 hours apart, so no earlier one can reach this one.
        ELSE EXISTS (
            SELECT FROM retold_state.summaries later
            WHERE (later.space, later.kind, later.subject) = (s.space, 'chat', s.subject)
              AND later.first_at BETWEEN s.first_at - 200 * interval '3 hours' AND s.last_at
              AND later.last_at >= s.first_at AND later.seq > s.seq OFFSET 0) END
  -- The marks are made as in projections/summaries/queries.py.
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
            WHEN 'item' THEN (SELECT md5(concat_ws('|', entity_id, text, status, extract(epoch FROM date)))
                              FROM retold_state.item_states WHERE space = s.space AND item_id = listed.id
                              AND valid_until IS NULL AND NOT retracted)
            ELSE listed.mark END);

COMMENT ON VIEW retold.summaries IS
    'The latest summary of each entity and each finished stretch of a chat, while all of its sources stand.';
