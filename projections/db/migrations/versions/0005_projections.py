"""What Postgres holds of each projection, in place of one version for all."""

from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.execute("""
        -- A user's projection has a row for each schema that holds its tables: the live ones, and those being built.
        CREATE TABLE retold_log.projections (
            name text, schema text, version integer NOT NULL, custom boolean NOT NULL,
            tables text[] NOT NULL, views text[] NOT NULL, topics text[] NOT NULL,
            PRIMARY KEY (name, schema)
        );
        DELETE FROM retold_log.settings WHERE key = 'read_models';
    """)
