-- Questions that people ask of the views. Each finds rows after `retold demo`.

-- Whose birthday is next?
SELECT name, next_birthday FROM retold.people WHERE next_birthday IS NOT NULL ORDER BY next_birthday LIMIT 10;

-- Who has changed jobs, and when?
SELECT was.entity_name, was.value AS left_company, new.value AS joined, was.valid_until::date AS changed_on
FROM retold.fact_history was
JOIN retold.fact_history new USING (space, entity_id, predicate)
WHERE predicate = 'company' AND new.valid_from = was.valid_until
ORDER BY changed_on DESC;

-- What must not be on the menu, and who said so?
SELECT f.entity_name, f.value, e.quote, m.sender_name, m.sent_at
FROM retold.current_facts f
JOIN retold.fact_evidence e USING (space, fact_id)
JOIN retold.messages m USING (space, chat, message_id)
WHERE f.predicate IN ('allergy', 'diet');

-- Who is related to whom today?
SELECT r.relation_type, string_agg(e.name || ' (' || m.role || ')', ', ' ORDER BY e.name) AS members
FROM retold.entity_relations r
JOIN retold.entity_relation_members m USING (space, relation_id)
JOIN retold.entities e USING (space, entity_id)
WHERE m.valid_until IS NULL
GROUP BY space, relation_id, r.relation_type
HAVING count(*) > 1;

-- Where did everyone live in the summer of 2023?
SELECT entity_name, value FROM retold.facts_as_of('2023-07-01', now()) WHERE predicate = 'city';

-- Whom have I not heard from for three months?
SELECT name, last_contact_at FROM retold.people WHERE last_contact_at < now() - interval '3 months' ORDER BY 2;

-- What was promised, to whom, and is late?
SELECT entity_name, properties ->> 'to' AS promised_to, text, date::date AS due FROM retold.items WHERE overdue;
