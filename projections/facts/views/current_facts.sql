CREATE OR REPLACE VIEW retold.current_facts AS
SELECT f.space, f.fact_id, f.entity_id,
       (SELECT name FROM retold_state.entities WHERE space = f.space AND entity_id = f.entity_id) AS entity_name,
       f.predicate, f.value, f.value_entity_id,
       f.valid_from, f.from_precision, f.confidence, f.source, f.evidence_count, f.last_confirmed_at
FROM retold_state.facts f
WHERE f.status = 'accepted'
  -- A date begins when it does for its speaker.
  AND f.valid_from <= now() + (f.from_precision <> 'observed')::int * f.from_offset * interval '1s'
  AND (f.valid_until IS NULL
       OR f.valid_until > now() + (f.until_precision <> 'observed')::int * f.until_offset * interval '1s');

COMMENT ON VIEW retold.current_facts IS
    'The facts that are true now, as known now.';
