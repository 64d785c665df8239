CREATE OR REPLACE VIEW retold.entity_relation_members AS
SELECT r.space, r.relation_id, s.entity_id, m.role, m.label, coalesce(m.properties, '{}') AS properties,
       m.valid_from, m.valid_until, m.from_precision, m.until_precision
FROM retold_state.seats s
JOIN retold_state.relations r ON r.space = s.space AND r.relation_id = s.relation_id,
     jsonb_to_recordset(r.members) AS m (
         entity_id text, role text, label text, properties jsonb,
         valid_from timestamptz, from_precision text, valid_until timestamptz, until_precision text)
WHERE r.status = 'accepted' AND m.entity_id = s.entity_id;

COMMENT ON VIEW retold.entity_relation_members IS
    'Who is or was in each relation. A member who left and came back has two rows.';
