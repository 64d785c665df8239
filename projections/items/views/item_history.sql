CREATE OR REPLACE VIEW retold.item_history AS
SELECT i.space, i.item_id, i.entity_id,
       (SELECT name FROM retold_state.entities WHERE space = i.space AND entity_id = i.entity_id) AS entity_name,
       i.predicate, i.text, i.status, i.date, i.date_precision, i.key,
       i.properties || coalesce((
           SELECT jsonb_object_agg(field, value) FROM jsonb_each_text(i.parties) AS party (name, id),
                LATERAL (VALUES (party.name || '_id', party.id), (party.name, (
                    SELECT name FROM retold_state.entities WHERE space = i.space AND entity_id = party.id))
                ) AS both_fields (field, value)), '{}') AS properties,
       i.confidence, i.source, i.first_said_at, i.last_said_at, i.valid_from, i.valid_until, i.ended, i.is_open,
       i.number
FROM retold_state.item_states i
WHERE NOT i.retracted;

COMMENT ON VIEW retold.item_history IS
    'Each state that an item has had, as known now. Replaced and withdrawn items are here too.';
