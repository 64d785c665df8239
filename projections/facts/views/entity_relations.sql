CREATE OR REPLACE VIEW retold.entity_relations AS
SELECT space, relation_id, relation_type, source, confidence, coalesce(metadata, '{}') AS metadata, fact_id
FROM retold_state.relations
WHERE status = 'accepted';

COMMENT ON VIEW retold.entity_relations IS
    'Past and present relations, as known now. Their members say when.';
