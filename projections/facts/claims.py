"""Claims by id or by what they support, and their quotes."""

from collections.abc import Sequence
from dataclasses import replace

from retold.agents.fusion.state import StoredClaim
from retold.agents.memory import Quote
from retold.projections.claims.space_settings import LATEST
from retold.projections.db.database import Connection, column
from retold.projections.facts.fusion_state import StoredState, positions
from retold.projections.messages.rows import HEADER, quote_of


def latest_state(connection: Connection, space: str) -> StoredState:
    return StoredState(connection, replace(positions(connection, [space])[space], through_seq=LATEST))


def stored_claims(connection: Connection, space: str, claim_ids: Sequence[str]) -> list[StoredClaim]:
    return latest_state(connection, space).claims(claim_ids) if claim_ids else []


def supporting(connection: Connection, space: str, target_id: str) -> list[str]:
    """The ids of the live claims behind a fact or a relation."""
    query = "SELECT claim_id FROM placements WHERE space = %s AND target_id = %s AND live"
    return column(connection, query, space, target_id)


def quotes_of_claims(connection: Connection, space: str, claim_ids: Sequence[str]) -> dict[str, Quote]:
    """In the order said. A stated or manual claim has none."""
    query = f"""
        SELECT c.claim_id, c.item ->> 'quote', {HEADER}
        FROM unnest(%b::text[]) AS s (id),
             LATERAL (SELECT * FROM claims WHERE space = %s AND claim_id = s.id OFFSET 0) c,
             LATERAL (SELECT * FROM messages WHERE space = c.space AND source = c.source OFFSET 0) m
        WHERE c.item ->> 'quote' IS NOT NULL ORDER BY m.sent_at, m.seq, c.claim_id"""
    rows = connection.execute(query, (list(claim_ids), space)) if claim_ids else ()
    return {claim_id: quote_of(*said) for claim_id, *said in rows}
