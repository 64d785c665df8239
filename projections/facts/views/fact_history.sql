CREATE OR REPLACE VIEW retold.fact_history AS
SELECT f.space, f.fact_id, f.entity_id,
       (SELECT name FROM retold_state.entities WHERE space = f.space AND entity_id = f.entity_id) AS entity_name,
       f.predicate, f.value, f.value_entity_id,
       f.valid_from, f.from_precision, f.confidence, f.source, f.evidence_count, f.last_confirmed_at,
       f.valid_until, f.until_precision, f.recorded_at
FROM retold_state.facts f
WHERE f.status = 'accepted';

COMMENT ON VIEW retold.fact_history IS
    'Past, present and announced facts, as known now.';
