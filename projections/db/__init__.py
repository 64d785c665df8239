"""Postgres itself: connections, the embedded server, migrations, and how tables are made and written."""
