"""The item claims that an extractor may follow up. They come from the claims, which fusion may not have read yet."""

from collections.abc import Sequence

from retold.agents.fusion.state import Entry
from retold.agents.memory import OPENINGS
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection
from retold.schemas.claims import ItemClaim
from retold.schemas.events.claims import Origin


def _runs(claim: str) -> str:
    """Those that count for it: a redacted or expired message is pinned to its own."""
    return f"coalesce((SELECT array_agg(r) FROM json_array_elements_text({claim}.origin -> 'pinned') r), %(runs)s)"


def _rank(claim: str) -> str:
    return f"""(({claim}.origin ->> 'revision')::bigint, -array_position({_runs(claim)}, {claim}.run),
                coalesce(({claim}.origin ->> 'reading')::bigint, {claim}.seq))"""


_OF_THE_RUN = f"(c.run IS NULL OR c.run = ANY ({_runs('c')}))"
_LATEST = f"""SELECT item_group FROM claims c WHERE space = %(space)s AND predicate = p.name AND {_OF_THE_RUN}
              AND {{}} ORDER BY seq DESC LIMIT {OPENINGS}"""
# A claim stands unless its source was withdrawn, erased or read again. A rejection leaves a verdict on its source.
_QUERY = f"""
    WITH identities (id) AS MATERIALIZED (
        SELECT identity.id FROM unnest(%(people)s::text[]) AS who (id), LATERAL (
            SELECT who.id UNION SELECT entity_id FROM entities WHERE space = %(space)s
            AND root_id = (SELECT root_id FROM entities WHERE space = %(space)s AND entity_id = who.id)) identity (id)
    ), groups AS (
        SELECT g.item_group FROM unnest(%(predicates)s::text[]) AS p (name), LATERAL (
            ({_LATEST.format("chat = %(chat)s AND predicate IS NOT NULL")})
            UNION ALL
            SELECT own.item_group FROM identities, LATERAL (
                ({_LATEST.format("holder = identities.id")})
                UNION ALL ({_LATEST.format("holder = identities.id AND chat = %(chat)s")})) own) g
        GROUP BY 1)
    SELECT c.claim_id, c.seq, c.origin::text, c.item::text
    FROM groups g, LATERAL (SELECT * FROM claims WHERE space = %(space)s AND item_group = g.item_group OFFSET 0) c
    WHERE {_OF_THE_RUN}
      AND (c.chat IS NULL OR c.chat = %(chat)s OR EXISTS (
          SELECT FROM identities, LATERAL (
              SELECT FROM messages WHERE space = c.space AND chat = c.chat AND sender_id = identities.id
              LIMIT 1) wrote))
      AND NOT EXISTS (SELECT FROM tombstones WHERE space = c.space AND identity = c.source AND seq > c.seq OFFSET 0)
      AND NOT EXISTS (
          SELECT FROM claims o WHERE o.space = c.space AND o.source = c.source AND (
              o.type = 'withdrawal'
              OR o.type = 'rejection' AND o.item -> 'anchor' ->> 'topic' = c.item ->> 'predicate' AND coalesce(
                  (SELECT NOT live FROM placements WHERE space = c.space AND claim_id = c.claim_id), false)
              OR o.run = ANY ({_runs("o")}) AND {_rank("o")} > {_rank("c")})
          OFFSET 0)"""


def item_claims(
    connection: Connection, space: str, run: str | None, chat: str, people: Sequence[str], predicates: Sequence[str]
) -> list[Entry]:
    """With no `run`, or with the live one, the claims of all the runs that are live."""
    chain = settings_of(connection, [space])[space].chain
    runs = [run] if run and run != chain[0] else list(chain)
    asked = {"space": space, "runs": runs, "chat": chat, "people": list(people), "predicates": list(predicates)}
    return [
        Entry(claim_id, seq, Origin.model_validate_json(origin), ItemClaim.model_validate_json(claim))
        for claim_id, seq, origin, claim in connection.execute(_QUERY, asked)
    ]
