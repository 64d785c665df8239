CREATE OR REPLACE VIEW retold.fact_evidence AS
SELECT f.space, f.fact_id,
       c.chat, c.origin ->> 'message_id' AS message_id, c.item ->> 'quote' AS quote, c.run,
       c.origin ->> 'statement_id' AS statement_id, c.item ->> 'reading' AS reading,
       (c.origin ->> 'said_at')::timestamptz AS said_at, c.claim_id,
       (SELECT extractor FROM retold_state.readings g WHERE g.space = c.space AND g.source = c.source
           AND g.run = c.run AND g.revision = (c.origin ->> 'revision')::bigint) AS extractor,
       (SELECT model FROM retold_state.readings g WHERE g.space = c.space AND g.source = c.source
           AND g.run = c.run AND g.revision = (c.origin ->> 'revision')::bigint) AS model
FROM retold_state.facts f,
     LATERAL (SELECT claim_id FROM retold_state.placements
              WHERE space = f.space AND target_id = f.fact_id AND live OFFSET 0) p,
     LATERAL (SELECT * FROM retold_state.claims WHERE space = f.space AND claim_id = p.claim_id OFFSET 0) c
WHERE f.status <> 'retracted';

COMMENT ON VIEW retold.fact_evidence IS
    'The claims behind each fact. A stated or manual one has no message and no quote.';
