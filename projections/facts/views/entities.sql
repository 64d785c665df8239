CREATE OR REPLACE VIEW retold.entities AS
SELECT space, entity_id, name, kind, status
FROM retold_state.entities
WHERE merged_into IS NULL AND status <> 'gone';

COMMENT ON VIEW retold.entities IS
    'People, organisations and other things. An entity that was merged into another has no row.';
