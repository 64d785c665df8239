CREATE OR REPLACE VIEW retold.disputed_facts AS
SELECT f.space, f.fact_id, f.entity_id,
       (SELECT name FROM retold_state.entities WHERE space = f.space AND entity_id = f.entity_id) AS entity_name,
       f.predicate, f.value, f.value_entity_id,
       f.valid_from, f.from_precision, f.confidence, f.source, f.evidence_count, f.last_confirmed_at
FROM retold_state.facts f
WHERE f.status = 'disputed';

COMMENT ON VIEW retold.disputed_facts IS
    'Values that lost a conflict. They are in no other view of facts, and wait for a review.';
