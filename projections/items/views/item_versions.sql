CREATE OR REPLACE VIEW retold.item_versions AS
SELECT i.space, i.item_id, i.entity_id,
       (SELECT name FROM retold_state.entities WHERE space = i.space AND entity_id = i.entity_id) AS entity_name,
       i.predicate, i.text, i.status, i.date, i.date_precision, i.key,
       i.properties || coalesce((
           SELECT jsonb_object_agg(field, value) FROM jsonb_each_text(i.parties) AS party (name, id),
                LATERAL (VALUES (party.name || '_id', party.id), (party.name, (
                    SELECT name FROM retold_state.entities WHERE space = i.space AND entity_id = party.id))
                ) AS both_fields (field, value)), '{}') AS properties,
       i.confidence, i.source, i.first_said_at, i.last_said_at, i.valid_from, i.valid_until, i.ended, i.is_open,
       i.number, i.known_from,
       (SELECT later.known_from FROM retold_state.item_versions later
        WHERE (later.space, later.item_id, later.number) = (i.space, i.item_id, i.number) AND later.version > i.version
        ORDER BY later.version LIMIT 1) AS known_until
FROM retold_state.item_versions i
WHERE NOT i.retracted;

COMMENT ON VIEW retold.item_versions IS
    'What was believed when: each version of each state of each item.';
