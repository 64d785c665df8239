CREATE OR REPLACE VIEW retold.relation_evidence AS
SELECT r.space, r.relation_id,
       c.chat, c.origin ->> 'message_id' AS message_id, c.item ->> 'quote' AS quote, c.run,
       c.origin ->> 'statement_id' AS statement_id, c.item ->> 'reading' AS reading,
       (c.origin ->> 'said_at')::timestamptz AS said_at, c.claim_id
FROM retold_state.relations r
JOIN retold_state.placements p ON p.space = r.space AND p.target_id = coalesce(r.fact_id, r.relation_id) AND p.live
JOIN retold_state.claims c ON c.space = p.space AND c.claim_id = p.claim_id
WHERE r.status = 'accepted';

COMMENT ON VIEW retold.relation_evidence IS
    'The claims behind each relation. An employment shares those of its company fact.';
