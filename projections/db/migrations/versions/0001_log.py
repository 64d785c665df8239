"""The embedded log, the outbox, offsets, and extraction's work in progress."""

from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.execute("""
        CREATE EXTENSION IF NOT EXISTS vector SCHEMA public;

        CREATE TABLE retold_log.settings (key text PRIMARY KEY, value text NOT NULL);

        -- The last seq of each stream. With an empty stream: the embedded topic's last position.
        CREATE TABLE retold_log.streams (
            topic text COLLATE "C", stream text COLLATE "C", seq bigint NOT NULL,
            PRIMARY KEY (topic, stream)
        ) WITH (fillfactor = 70);

        CREATE TABLE retold_log.events (
            topic text COLLATE "C", position bigint, body bytea NOT NULL,
            PRIMARY KEY (topic, position)
        );

        CREATE SEQUENCE retold_log.commits;
        CREATE TABLE retold_log.outbox (
            commit_id bigint, n integer, topic text NOT NULL, stream text NOT NULL,
            event_id text NOT NULL, body bytea NOT NULL, due timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (commit_id, n)
        );

        CREATE TABLE retold_log.offsets (
            stage text, topic text, partition integer, next bigint NOT NULL DEFAULT 0,
            PRIMARY KEY (stage, topic, partition)
        ) WITH (fillfactor = 50);

        -- Messages that wait to be read. An empty run is whichever is live. With a window: in a batch.
        CREATE TABLE retold_log.queue (
            space text, run text, chat text, source text COLLATE "C", revision bigint NOT NULL,
            sent_at timestamptz NOT NULL, seq bigint NOT NULL, attempt integer NOT NULL DEFAULT 0,
            noted_at timestamptz NOT NULL DEFAULT now(), window_id text,
            PRIMARY KEY (space, source, run)
        );
        -- The condition keeps Postgres from scanning this index for a lookup by source.
        CREATE INDEX ON retold_log.queue (space, run, chat, sent_at, seq) WHERE chat IS NOT NULL;
        ALTER TABLE retold_log.queue ALTER space SET STATISTICS 0;

        -- A row for each chat in the queue, and who is reading it.
        CREATE TABLE retold_log.leases (
            space text, run text, chat text, live boolean NOT NULL, waiting integer NOT NULL,
            since timestamptz NOT NULL DEFAULT now(), served_at timestamptz,
            holder text, free_at timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (space, run, chat)
        );

        -- Chats that one import keeps for its own extractor, or for itself.
        CREATE TABLE retold_log.reservations (
            space text, chat text, extractor text NOT NULL, exclusive boolean NOT NULL,
            PRIMARY KEY (space, chat)
        );

        -- Entities and chats that consolidation should look at.
        CREATE TABLE retold_log.due (
            space text, kind text, subject text, since timestamptz NOT NULL,
            noted_at timestamptz NOT NULL DEFAULT clock_timestamp(), not_before timestamptz NOT NULL DEFAULT now(),
            PRIMARY KEY (space, kind, subject)
        );
        CREATE INDEX ON retold_log.due (not_before);

        -- Embeddings by model and text, which a rebuild need not compute again. A shelf is a hash of
        -- space, corpus and model. A large shelf is searched by the signs alone first, from the index.
        CREATE TABLE retold_log.vectors (
            shelf bigint, text_hash bigint, space text NOT NULL, corpus text NOT NULL,
            signs varbit NOT NULL, vector halfvec NOT NULL,
            PRIMARY KEY (shelf, text_hash) INCLUDE (signs)
        ) WITH (autovacuum_vacuum_insert_scale_factor = 0.02);
        ALTER TABLE retold_log.vectors ALTER vector SET STORAGE MAIN;
        CREATE INDEX ON retold_log.vectors (space, text_hash);

        -- Windows that a provider is working on in a batch.
        CREATE TABLE retold_log.batched (
            space text, window_id text, run text NOT NULL, chat text NOT NULL, batch_id text NOT NULL,
            sources text[] NOT NULL, prepared text NOT NULL, estimate double precision NOT NULL,
            n bigint GENERATED ALWAYS AS IDENTITY,
            PRIMARY KEY (space, window_id)
        );

        -- The events that a person's decision made, by the hash of its idempotency key.
        CREATE TABLE retold_log.answered (key text PRIMARY KEY, request text NOT NULL, event_ids text[] NOT NULL);

        -- The logins that `retold grant` has made, which a rebuild confines again.
        CREATE TABLE retold_log.analysts (name text PRIMARY KEY, spaces text[] NOT NULL, with_text boolean NOT NULL);

        -- Secrets stay out of the log. A null space means all of them.
        CREATE TABLE retold_log.api_keys (
            key_id text PRIMARY KEY, hash text NOT NULL UNIQUE, name text NOT NULL, space text, scope text NOT NULL,
            created_at timestamptz NOT NULL DEFAULT now(), revoked_at timestamptz
        );
    """)
