"""A way to end analysts' sessions that hold up Retold's own."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.execute("""
        -- Ends those that hold or await a lock of this type, and returns how many. A dropped login's have no name.
        CREATE FUNCTION retold_log.evict_analysts(of_type text) RETURNS integer LANGUAGE plpgsql AS $$
        DECLARE
            backend integer;
            ended integer = 0;
        BEGIN
            PERFORM pg_stat_clear_snapshot();
            FOR backend IN
                SELECT a.pid FROM pg_stat_activity a
                WHERE datname = current_database() AND usesysid IS NOT NULL
                  AND (usename IS NULL OR usename IN (SELECT name FROM retold_log.analysts))
            LOOP
                IF EXISTS (SELECT FROM pg_locks WHERE pid = backend AND locktype = of_type) THEN
                    BEGIN
                        ended = ended + pg_terminate_backend(backend)::integer;
                    EXCEPTION WHEN insufficient_privilege THEN
                        NULL;
                    END;
                END IF;
            END LOOP;
            RETURN ended;
        END $$;
    """)
