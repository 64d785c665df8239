CREATE OR REPLACE VIEW retold.fact_evidence_history AS
SELECT f.space, f.fact_id,
       c.chat, c.origin ->> 'message_id' AS message_id,
       (SELECT c.item ->> 'quote' FROM retold_state.messages m
        WHERE m.space = c.space AND m.source = c.source AND m.deleted_at IS NULL) AS quote,
       c.run, c.origin ->> 'statement_id' AS statement_id, c.item ->> 'reading' AS reading,
       (c.origin ->> 'said_at')::timestamptz AS said_at, c.claim_id, v.known_from,
       (SELECT later.known_from FROM retold_state.evidence_versions later
        WHERE later.space = v.space AND later.claim_id = v.claim_id AND later.version > v.version
        ORDER BY later.version LIMIT 1) AS known_until
FROM retold_state.facts f,
     LATERAL (SELECT * FROM retold_state.evidence_versions WHERE space = f.space AND target_id = f.fact_id OFFSET 0) v,
     LATERAL (SELECT * FROM retold_state.claims WHERE space = v.space AND claim_id = v.claim_id OFFSET 0) c;

COMMENT ON VIEW retold.fact_evidence_history IS
    'Which claim supported which fact when, under every run that was live. A deleted message has no quote.';
