"""The two logs: Kafka, and a table in Postgres."""
