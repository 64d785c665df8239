-- It does not read item_history, since a login without text may read only some columns of that.
CREATE OR REPLACE VIEW retold.items AS
SELECT i.space, i.item_id, i.entity_id,
       (SELECT name FROM retold_state.entities WHERE space = i.space AND entity_id = i.entity_id) AS entity_name,
       i.predicate, i.text, i.status, i.date, i.date_precision, i.key,
       i.properties || coalesce((
           SELECT jsonb_object_agg(field, value) FROM jsonb_each_text(i.parties) AS party (name, id),
                LATERAL (VALUES (party.name || '_id', party.id), (party.name, (
                    SELECT name FROM retold_state.entities WHERE space = i.space AND entity_id = party.id))
                ) AS both_fields (field, value)), '{}') AS properties,
       i.confidence, i.source, i.first_said_at, i.last_said_at,
       -- The date is a whole day, month or year in UTC, and has passed only once that is over.
       i.is_open AND coalesce(i.date AT TIME ZONE 'UTC' + ('1 ' || i.date_precision)::interval
                              <= now() AT TIME ZONE 'UTC', false) AS overdue
FROM retold_state.item_states i
WHERE NOT i.retracted AND i.valid_until IS NULL;

COMMENT ON VIEW retold.items IS
    'One row an item, in its latest state. Done and cancelled ones stay; replaced and withdrawn ones do not.';
