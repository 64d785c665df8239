CREATE OR REPLACE VIEW retold.tool_calls AS
SELECT space, session, call_id, tool, arguments, result, error, called_at, returned_at
FROM retold_state.tool_calls;

COMMENT ON VIEW retold.tool_calls IS
    'Tool calls with their results: outside agents'', and the extraction agent''s.';
