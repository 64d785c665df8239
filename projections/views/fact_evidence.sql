CREATE OR REPLACE VIEW retold.fact_evidence AS
SELECT f.space, f.fact_id,
       c.chat, c.origin ->> 'message_id' AS message_id, c.item ->> 'quote' AS quote, c.run,
       c.origin ->> 'statement_id' AS statement_id, c.item ->> 'reading' AS reading,
       (c.origin ->> 'said_at')::timestamptz AS said_at, c.claim_id
FROM retold_state.facts f
JOIN retold_state.placements p ON p.space = f.space AND p.target_id = f.fact_id AND p.live
JOIN retold_state.claims c ON c.space = p.space AND c.claim_id = p.claim_id
WHERE f.status <> 'retracted';

COMMENT ON VIEW retold.fact_evidence IS
    'The claims behind each fact. A stated or manual one has no message and no quote.';
