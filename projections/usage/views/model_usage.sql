CREATE OR REPLACE VIEW retold.model_usage AS
SELECT space, model, stage, provider, run, (recorded_at AT TIME ZONE 'UTC')::date AS day,
       count(*) AS calls,
       sum(input_tokens)::bigint AS input_tokens,
       sum(output_tokens)::bigint AS output_tokens,
       sum(cache_read_tokens)::bigint AS cache_read_tokens,
       sum(cache_write_tokens)::bigint AS cache_write_tokens,
       round(sum(cost::numeric), 6) AS cost
FROM retold_state.model_calls
GROUP BY space, model, stage, provider, run, day;

COMMENT ON VIEW retold.model_usage IS
    'Calls, tokens and cost, by day, model, stage and run.';
