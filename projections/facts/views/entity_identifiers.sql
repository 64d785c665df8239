CREATE OR REPLACE VIEW retold.entity_identifiers AS
SELECT shown.space, shown.entity_id, known.identifier
FROM retold.entities shown,
     LATERAL (SELECT DISTINCT identifier
              FROM retold_state.entities e,
                   unnest(e.handles || ARRAY[e.producer_id, nullif(e.entity_id, e.root_id) COLLATE "default"])
                       AS identifier
              WHERE e.space = shown.space AND e.root_id = shown.entity_id AND identifier IS NOT NULL) known;

COMMENT ON VIEW retold.entity_identifiers IS
    'Producers'' ids, handles, and the ids of the entities that were merged into this one.';
