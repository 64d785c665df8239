"""What work memory still has to do in the background."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute("""
        -- Memories that wait to be linked to similar ones, and ended workflows that wait for their summary.
        CREATE TABLE retold_log.pending_work (
            space text, kind text, subject text COLLATE "C", noted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
            not_before timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (space, kind, subject)
        );
        CREATE INDEX ON retold_log.pending_work (kind, noted_at);
    """)
