-- For single-user mode, where a semicolon and an empty line end a statement.
-- The planner's statistics hold sample values, and ANALYZE keeps those of a table that is now empty.
DELETE FROM pg_statistic;

VACUUM FULL;

ANALYZE;

-- Recycled WAL segments still hold their old bytes. Moving past them all lets the checkpoint remove them.
DO $$ BEGIN
    FOR segment IN 0..(SELECT count(*) FROM pg_ls_waldir()) LOOP
        PERFORM pg_logical_emit_message(false, 'retold', ''), pg_switch_wal();
    END LOOP;
END $$;

CHECKPOINT;
