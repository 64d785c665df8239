CREATE OR REPLACE VIEW retold.fact_versions AS
SELECT f.space, f.fact_id, f.entity_id,
       (SELECT name FROM retold_state.entities WHERE space = f.space AND entity_id = f.entity_id) AS entity_name,
       f.predicate, f.value, f.value_entity_id,
       f.valid_from, f.from_precision, f.confidence, f.source, f.evidence_count, f.last_confirmed_at,
       f.valid_until, f.until_precision, f.recorded_at, f.known_from,
       (SELECT later.known_from FROM retold_state.fact_versions later
        WHERE later.space = f.space AND later.fact_id = f.fact_id AND later.version > f.version
        ORDER BY later.version LIMIT 1) AS known_until
FROM retold_state.fact_versions f
WHERE f.status = 'accepted';

COMMENT ON VIEW retold.fact_versions IS
    'What was believed when: each version of each fact, retracted ones included.';
