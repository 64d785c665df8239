CREATE OR REPLACE VIEW retold.reviews AS
SELECT space, review_id, kind, status, entity_id, predicate, fact_ids, candidate_ids, claim_id, opened_at
FROM retold_state.reviews;

COMMENT ON VIEW retold.reviews IS
    'What rules could not settle, and a person should.';
