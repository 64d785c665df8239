CREATE OR REPLACE VIEW retold.people AS
SELECT e.space, e.entity_id, e.name, known.company, known.position, known.city,
       (SELECT min(day)
        FROM generate_series(0, 1) AS ahead,
             -- 29 February falls on 1 March in other years.
             LATERAL (SELECT make_date(extract(year FROM current_date)::int + ahead, left(known.born, 2)::int, 1)
                             + right(known.born, 2)::int - 1) AS candidate (day)
        WHERE day >= current_date) AS next_birthday,
       (SELECT max(last.sent_at)
        FROM retold_state.entities same,
             LATERAL (SELECT max(sent_at) AS sent_at FROM retold_state.messages
                      WHERE space = same.space AND sender_id = same.entity_id) last
        WHERE same.space = e.space AND same.root_id = e.entity_id) AS last_contact_at,
       e.status
FROM retold.entities e,
     LATERAL (SELECT string_agg(value, ', ' ORDER BY valid_from, value) FILTER (WHERE predicate = 'company') AS company,
                     string_agg(value, ', ' ORDER BY valid_from, value) FILTER (WHERE predicate = 'position') AS position,
                     string_agg(value, ', ' ORDER BY valid_from, value) FILTER (WHERE predicate = 'city') AS city,
                     min(substring(value FROM '-((?:0[1-9]|1[0-2])-[0-3][0-9])$'))
                         FILTER (WHERE predicate = 'birthday') AS born
              FROM retold.current_facts f
              WHERE f.space = e.space AND f.entity_id = e.entity_id
                AND predicate IN ('company', 'position', 'city', 'birthday')) known
WHERE e.kind = 'person';

COMMENT ON VIEW retold.people IS
    'One row a person. Several current values are joined with commas.';
