"""The item claims that an extractor may follow up. They come from the claims, which fusion may not have read yet."""

from collections.abc import Collection, Sequence
from datetime import datetime

from retold.agents.fusion.state import Entry
from retold.agents.memory import OPENINGS
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection, arrays
from retold.schemas.claims import ItemClaim
from retold.schemas.events.claims import Origin


def _runs(claim: str) -> str:
    """Those that count for it: a redacted or expired message is pinned to its own."""
    return f"coalesce((SELECT array_agg(r) FROM json_array_elements_text({claim}.origin -> 'pinned') r), %(runs)s)"


def _rank(claim: str) -> str:
    return f"""(({claim}.origin ->> 'revision')::bigint, -array_position({_runs(claim)}, {claim}.run),
                coalesce(({claim}.origin ->> 'reading')::bigint, {claim}.seq))"""


# A claim stands unless its source was withdrawn, erased or read again. A rejection leaves a verdict on its source.
STANDS = f"""(c.run IS NULL OR c.run = ANY ({_runs("c")}))
    AND NOT EXISTS (SELECT FROM tombstones WHERE space = c.space AND identity = c.source AND seq > c.seq OFFSET 0)
    AND NOT EXISTS (
        SELECT FROM claims o WHERE o.space = c.space AND o.source = c.source AND o.seq <> c.seq AND (
            o.type = 'withdrawal'
            OR o.type = 'rejection' AND o.item -> 'anchor' ->> 'topic' = c.item ->> 'predicate' AND coalesce(
                (SELECT NOT live FROM placements WHERE space = c.space AND claim_id = c.claim_id), false)
            OR o.run = ANY ({_runs("o")}) AND {_rank("o")} > {_rank("c")})
        OFFSET 0)"""
"""A condition on a row `c` of claims, given the `runs` that count."""

_OPENINGS = "SELECT item_group, opened_at FROM claims c WHERE space = %(space)s AND predicate = p.name"


def _latest(scope: str, period: str) -> str:
    """With some more from the same instant as the last, among which an `ItemBook` has an order of its own."""
    return f"""(SELECT * FROM ({_OPENINGS} AND {scope} AND opened_at {period} AND {STANDS}
                               ORDER BY opened_at DESC, seq DESC LIMIT {4 * OPENINGS}) latest
                ORDER BY opened_at DESC FETCH FIRST {OPENINGS} ROWS WITH TIES)"""


def _around_the_end(scope: str) -> str:
    return f"{_latest(scope, '<= %(until)s')} UNION ALL {_latest(scope, '> %(until)s')}"


def _through_the_period(scope: str) -> str:
    during = f"{_OPENINGS} AND {scope} AND opened_at BETWEEN %(since)s AND %(until)s"
    return f"{_latest(scope, '< %(since)s')} UNION ALL ({during})"


_OF_GROUPS = f"""
    SELECT c.claim_id, c.seq, c.origin::text, c.item::text
    FROM groups g, LATERAL (SELECT * FROM claims WHERE space = %(space)s AND item_group = g.item_group OFFSET 0) c
    WHERE {STANDS}"""
_FOR_A_WINDOW = f"""
    WITH identities (id) AS MATERIALIZED (
        SELECT identity.id FROM unnest(%(people)s::text[]) AS who (id), LATERAL (
            SELECT who.id UNION SELECT entity_id FROM entities WHERE space = %(space)s
            AND root_id = (SELECT root_id FROM entities WHERE space = %(space)s AND entity_id = who.id)) identity (id)
    ), groups AS (
        SELECT g.item_group FROM unnest(%(predicates)s::text[]) AS p (name), LATERAL (
            {_around_the_end("chat = %(chat)s AND predicate IS NOT NULL")}
            UNION ALL
            SELECT own.* FROM identities, LATERAL (
                {_around_the_end("holder = identities.id")}
                UNION ALL {_around_the_end("holder = identities.id AND chat = %(chat)s")}) own) g
        GROUP BY 1)
    {_OF_GROUPS} AND (c.chat IS NULL OR c.chat = %(chat)s OR EXISTS (
        SELECT FROM identities, LATERAL (
            SELECT FROM messages WHERE space = c.space AND chat = c.chat AND sender_id = identities.id
            LIMIT 1) wrote))"""
_FOR_A_PERIOD = f"""
    WITH writers (chat, id) AS (SELECT * FROM unnest(%(chats)b::text[], %(people)b::text[])), groups AS (
        SELECT g.item_group FROM unnest(%(predicates)s::text[]) AS p (name), LATERAL (
            SELECT o.* FROM (SELECT DISTINCT chat FROM writers) w,
                LATERAL ({_through_the_period("chat = w.chat AND predicate IS NOT NULL")}) o
            UNION ALL SELECT o.* FROM (SELECT DISTINCT id FROM writers) w,
                LATERAL ({_through_the_period("holder = w.id")}) o
            UNION ALL SELECT o.* FROM writers w,
                LATERAL {_latest("holder = w.id AND chat = w.chat", "< %(since)s")} o) g
        GROUP BY 1)
    {_OF_GROUPS}"""


def runs_behind(connection: Connection, space: str, run: str | None) -> list[str]:
    """Those whose claims a run builds on. With no `run`, or with the live one, all the runs that are live."""
    chain = settings_of(connection, [space])[space].chain
    return [run] if run and run != chain[0] else list(chain)


def item_claims(
    connection: Connection,
    space: str,
    run: str | None,
    chat: str,
    people: Sequence[str],
    predicates: Sequence[str],
    until: datetime,
) -> list[Entry]:
    asked = {"chat": chat, "people": list(people), "predicates": list(predicates), "until": until}
    return _entries(connection, _FOR_A_WINDOW, space=space, runs=runs_behind(connection, space, run), **asked)


def item_claims_during(
    connection: Connection,
    space: str,
    runs: Sequence[str],
    writers: Collection[tuple[str, str]],
    predicates: Sequence[str],
    period: tuple[datetime, datetime],
) -> list[Entry]:
    """All that are within reach of these writers, each a chat and a sender, at any time in the period."""
    (chats, people), (since, until) = arrays(writers), period
    asked = {"chats": chats, "people": people, "predicates": list(predicates), "since": since, "until": until}
    return _entries(connection, _FOR_A_PERIOD, space=space, runs=list(runs), **asked)


def _entries(connection: Connection, query: str, **asked: object) -> list[Entry]:
    return [
        Entry(claim_id, seq, Origin.model_validate_json(origin), ItemClaim.model_validate_json(claim))
        for claim_id, seq, origin, claim in connection.execute(query, asked)
    ]
