"""Why background work waits, and what extraction needs to read messages again after a late one."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.execute("""
        -- The last failure of each task that calls a model, until it next succeeds.
        CREATE TABLE retold_log.pauses (
            task text PRIMARY KEY, cause text NOT NULL, needs_operator boolean NOT NULL, noted_at timestamptz NOT NULL
        );

        -- The seq of a message that came late, and that the reading of this one must have seen.
        ALTER TABLE retold_log.queue ADD late_seq bigint NOT NULL DEFAULT 0;

        ALTER TABLE retold_log.batched ADD seen_seq bigint, ADD sent_at timestamptz NOT NULL DEFAULT now();
    """)
