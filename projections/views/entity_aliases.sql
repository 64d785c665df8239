CREATE OR REPLACE VIEW retold.entity_aliases AS
SELECT DISTINCT e.space, e.root_id AS entity_id, alias
FROM retold_state.entities e,
     unnest(CASE WHEN e.merged_into IS NULL THEN e.aliases || e.name ELSE e.aliases END) AS alias
WHERE e.status <> 'gone';

COMMENT ON VIEW retold.entity_aliases IS
    'Every name that an entity goes by, its own included.';
