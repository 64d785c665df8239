CREATE OR REPLACE VIEW retold.runs AS
SELECT space, run,
       coalesce(w.extractor, r.extractor) AS extractor,
       coalesce(w.model, r.model) AS model,
       CASE WHEN run = coalesce((SELECT chain[1] FROM retold_state.promotions p
                                 WHERE p.space = coalesce(r.space, w.space) ORDER BY seq DESC LIMIT 1), 'initial')
            THEN 'live' ELSE 'standby' END AS status,
       coalesce(w.messages, 0) AS messages,
       coalesce(r.recorded_at, w.first_at) AS started_at,
       w.last_at AS last_read_at,
       r.chain[2] AS base_run,
       n.name,
       (SELECT count(*) FROM retold_state.readings f
        WHERE f.space = coalesce(r.space, w.space) AND f.run = coalesce(r.run, w.run) AND f.failed) AS failed
FROM retold_state.runs r
FULL JOIN (SELECT space, run, sum(messages) AS messages, min(recorded_at) AS first_at, max(recorded_at) AS last_at,
                  string_agg(DISTINCT extractor, ', ') AS extractor, string_agg(DISTINCT model, ', ') AS model
           FROM retold_state.windows GROUP BY space, run) w USING (space, run)
LEFT JOIN retold_state.run_names n USING (space, run)
LEFT JOIN retold_state.deleted_runs d USING (space, run)
WHERE d.seq IS NULL;

COMMENT ON VIEW retold.runs IS
    'Each extraction run that has not been deleted. The first one of a space is called initial.';
