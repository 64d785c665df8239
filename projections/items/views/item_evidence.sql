CREATE OR REPLACE VIEW retold.item_evidence AS
SELECT i.space, i.item_id,
       c.chat, c.origin ->> 'message_id' AS message_id, c.item ->> 'quote' AS quote, c.run,
       c.origin ->> 'statement_id' AS statement_id, (c.origin ->> 'said_at')::timestamptz AS said_at, c.claim_id
FROM retold_state.item_states i,
     LATERAL (SELECT claim_id FROM retold_state.placements
              WHERE space = i.space AND target_id = i.item_id AND live OFFSET 0) p,
     LATERAL (SELECT * FROM retold_state.claims WHERE space = i.space AND claim_id = p.claim_id OFFSET 0) c
WHERE i.number = 0 AND NOT i.retracted;

COMMENT ON VIEW retold.item_evidence IS
    'The claims that opened each item and followed it up. A stated or manual one has no message and no quote.';
