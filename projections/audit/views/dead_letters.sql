CREATE OR REPLACE VIEW retold.dead_letters AS
SELECT space, dead_letter_id, stage, reason, payload, recorded_at AS failed_at, location
FROM retold_state.dead_letters
WHERE recorded_at IS NOT NULL AND closed_at IS NULL;

COMMENT ON VIEW retold.dead_letters IS
    'What failed and has been neither retried with success nor discarded.';
