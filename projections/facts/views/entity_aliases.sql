CREATE OR REPLACE VIEW retold.entity_aliases AS
SELECT root.space, root.entity_id, known.alias
FROM retold_state.entities root,
     LATERAL (SELECT DISTINCT alias
              FROM retold_state.entities e,
                   unnest(CASE WHEN e.merged_into IS NULL THEN e.aliases || e.name ELSE e.aliases END) AS alias
              WHERE e.space = root.space AND e.root_id = root.entity_id AND e.status <> 'gone') known;

COMMENT ON VIEW retold.entity_aliases IS
    'Every name that an entity goes by, its own included.';
