"""Postgres: tables, migrations, projectors and queries."""
