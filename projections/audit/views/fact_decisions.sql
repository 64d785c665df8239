CREATE OR REPLACE VIEW retold.fact_decisions AS
SELECT space, decision_id, kind, entity_id, predicate, fact_id, reason, decided_at, relation_id, claim_id, seq
FROM retold_state.decisions
WHERE item_id IS NULL;

COMMENT ON VIEW retold.fact_decisions IS
    'What fusion decided about each fact and relation, and why.';
