CREATE OR REPLACE VIEW retold.entity_identifiers AS
SELECT DISTINCT e.space, e.root_id AS entity_id, identifier
FROM retold_state.entities e
JOIN retold.entities shown ON shown.space = e.space AND shown.entity_id = e.root_id,
     unnest(e.handles || ARRAY[e.producer_id, nullif(e.entity_id, e.root_id) COLLATE "default"]) AS identifier
WHERE identifier IS NOT NULL;

COMMENT ON VIEW retold.entity_identifiers IS
    'Producers'' ids, handles, and the ids of the entities that were merged into this one.';
