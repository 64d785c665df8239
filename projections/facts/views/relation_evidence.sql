CREATE OR REPLACE VIEW retold.relation_evidence AS
SELECT r.space, r.relation_id,
       c.chat, c.origin ->> 'message_id' AS message_id, c.item ->> 'quote' AS quote, c.run,
       c.origin ->> 'statement_id' AS statement_id, c.item ->> 'reading' AS reading,
       (c.origin ->> 'said_at')::timestamptz AS said_at, c.claim_id,
       (SELECT extractor FROM retold_state.readings g WHERE g.space = c.space AND g.source = c.source
           AND g.run = c.run AND g.revision = (c.origin ->> 'revision')::bigint) AS extractor,
       (SELECT model FROM retold_state.readings g WHERE g.space = c.space AND g.source = c.source
           AND g.run = c.run AND g.revision = (c.origin ->> 'revision')::bigint) AS model
FROM retold_state.relations r,
     -- Under row-level security, Postgres uses no index for a condition that holds coalesce().
     LATERAL (SELECT claim_id FROM retold_state.placements
              WHERE space = r.space AND target_id = CASE WHEN r.fact_id IS NULL THEN r.relation_id ELSE r.fact_id END
                AND live OFFSET 0) p,
     LATERAL (SELECT * FROM retold_state.claims WHERE space = r.space AND claim_id = p.claim_id OFFSET 0) c
WHERE r.status = 'accepted';

COMMENT ON VIEW retold.relation_evidence IS
    'The claims behind each relation. An employment shares those of its company fact.';
