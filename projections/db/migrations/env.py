"""Alembic's entry point. It runs inside the transaction that `migrate` opens."""

from alembic import context

from retold.projections.db.database import LOG

context.configure(connection=context.config.attributes["connection"], version_table_schema=LOG)
context.run_migrations()
