-- After loading ontology.toml, run: retold ingest examples/help_desk/tickets.jsonl --space desk

-- Overdue promises, by customer.
SELECT properties ->> 'to' AS customer, entity_name AS promised_by, text, date::date AS due
FROM retold.items
WHERE space = 'desk' AND predicate = 'commitment' AND overdue
ORDER BY customer, due;

-- What has happened to each order.
SELECT key AS "order", entity_name AS customer, status, valid_from::date AS since
FROM retold.item_history
WHERE space = 'desk' AND predicate = 'order_problem'
ORDER BY key, valid_from;
