CREATE OR REPLACE VIEW retold.current_facts AS
SELECT space, fact_id, entity_id, entity_name, predicate, value, value_entity_id,
       valid_from, from_precision, confidence, source, evidence_count, last_confirmed_at
FROM retold.fact_history
WHERE valid_from <= now() AND (valid_until IS NULL OR valid_until > now());

COMMENT ON VIEW retold.current_facts IS
    'The facts that are true now, as known now.';
