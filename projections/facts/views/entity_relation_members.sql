CREATE OR REPLACE VIEW retold.entity_relation_members AS
SELECT s.space, s.relation_id, s.entity_id, m.role, m.label, coalesce(m.properties, '{}') AS properties,
       m.valid_from, m.valid_until, m.from_precision, m.until_precision
FROM retold_state.memberships s,
     LATERAL (SELECT jsonb_path_query_array(members, '$[*] ? (@.entity_id == $id)',
                                            jsonb_build_object('id', s.entity_id)) AS stints
              FROM retold_state.relations
              WHERE space = s.space AND relation_id = s.relation_id AND status = 'accepted' OFFSET 0) r,
     jsonb_to_recordset(r.stints) AS m (
         role text, label text, properties jsonb,
         valid_from timestamptz, from_precision text, valid_until timestamptz, until_precision text);

COMMENT ON VIEW retold.entity_relation_members IS
    'Who is or was in each relation. A member who left and came back has two rows.';
