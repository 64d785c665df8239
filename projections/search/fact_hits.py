"""The facts that a search found, shown by what had been said within its filters."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from psycopg.types.json import Jsonb

from retold.agents.memory import Quote
from retold.agents.recall.hits import FactHit, Filters, MessageHit
from retold.agents.recall.terms import terms
from retold.projections.db.database import Connection, column
from retold.projections.facts.profiles import dates_of
from retold.projections.messages.rows import quote_of
from retold.projections.search.corpora import Corpus
from retold.schemas import ids
from retold.schemas.dates import is_date
from retold.schemas.rows import Period

QUOTES = 3
OWNER, EVIDENCE = 1.5, 1.0  # what a fact gains if the query names its subject, and if a best message is its evidence
COLUMNS = (
    *("fact_id", "entity_id", "entity_name", "predicate", "value", "confidence", "source"),
    *Period.model_fields,
)
_PAST = 0.5  # what a fact loses by no longer holding

_SAID = """CASE WHEN %({0}_is_date)s THEN (c.origin ->> 'said_at')::timestamp AT TIME ZONE 'UTC'
                ELSE (c.origin ->> 'said_at')::timestamptz END"""
_WITHIN = f"""p.live AND (%(chats)s::text[] IS NULL OR c.chat = ANY (%(chats)s))
    AND (%(since)s::timestamptz IS NULL OR {_SAID.format("since")} >= %(since)s::timestamptz)
    AND (%(before)s::timestamptz IS NULL OR {_SAID.format("before")} < %(before)s::timestamptz)
    AND (%(as_of)s::timestamptz IS NULL OR (c.origin ->> 'revision')::bigint <= %(revision)s)
    AND (%(metadata)s::jsonb IS NULL
         OR (SELECT metadata @> %(metadata)s::jsonb FROM messages WHERE space = c.space AND source = c.source))"""

# Each half of the condition on `run` lets Postgres find a chat's claims in one partial index.
SAID_WITHIN = f"""SELECT p.target_id FROM placements p JOIN claims c USING (space, claim_id)
                  WHERE space = %(space)s AND (c.run IS NULL OR c.run IS NOT NULL) AND {_WITHIN}"""


def parameters(space: str, filters: Filters) -> dict[str, object]:
    lists = {name: list(given) for name in ("chats", "identities") if (given := getattr(filters, name)) is not None}
    dates = {f"{name}_is_date": bool((at := getattr(filters, name)) and is_date(at)) for name in ("since", "before")}
    times = dates | {"before": filters.before, "metadata": Jsonb(filters.metadata) if filters.metadata else None}
    return vars(filters) | lists | times | {"space": space, "revision": ids.revision(filters.as_of)}


def read_from(connection: Connection, space: str, corpus: Corpus, messages: Sequence[MessageHit]) -> list[int]:
    """The index's numbers of the facts or the items that these messages are evidence for."""
    query = """SELECT d.n FROM unnest(%s::text[]) AS s (source),
                   LATERAL (SELECT * FROM claims WHERE space = %s AND source = s.source OFFSET 0) c,
                   LATERAL (SELECT * FROM placements WHERE space = c.space AND claim_id = c.claim_id
                       AND live OFFSET 0) p,
                   LATERAL (SELECT n FROM documents
                            WHERE space = p.space AND corpus = %s AND key = p.target_id OFFSET 0) d"""
    sources = [ids.message_source(space, hit.chat, hit.id) for hit in messages]
    return column(connection, query, sources, space, corpus.value)


def described(connection: Connection, space: str, scores: Mapping[int, float], filters: Filters) -> list[FactHit]:
    rows = connection.execute(
        f"""SELECT d.n, f.fact_id, f.entity_id, (SELECT name FROM entities WHERE space = f.space
            AND entity_id = f.entity_id),
                   f.predicate, f.value, f.confidence, f.source,
                   f.valid_from, f.from_precision, f.from_offset, f.valid_until, f.until_precision, f.until_offset,
                   e.item ->> 'value', e.item ->> 'quote', m.chat, m.message_id, m.sender ->> 'name',
                   m.sent_at, m.utc_offset
            FROM unnest(%(numbers)b::int[]) AS s (n),
                 LATERAL (SELECT * FROM documents WHERE space = %(space)s AND corpus = 'facts' AND n = s.n OFFSET 0) d,
                 LATERAL (SELECT * FROM facts WHERE space = d.space AND fact_id = d.key
                     AND status = 'accepted' OFFSET 0) f,
                 LATERAL (SELECT c.* FROM (SELECT * FROM placements WHERE space = f.space
                     AND target_id = f.fact_id OFFSET 0) p,
                              LATERAL (SELECT * FROM claims WHERE space = p.space AND claim_id = p.claim_id OFFSET 0) c
                          WHERE {_WITHIN} ORDER BY (c.origin ->> 'said_at')::timestamptz DESC LIMIT {QUOTES}) e
                 LEFT JOIN LATERAL (SELECT * FROM messages WHERE space = e.space
                     AND source = e.source OFFSET 0) m ON true""",
        parameters(space, filters) | {"numbers": list(scores)},
    )
    facts, said, quotes = {}, defaultdict[int, list[str]](list), defaultdict[int, list[Quote]](list)
    for n, *fact, value, quote, chat, message_id, sender, sent_at, offset in rows:
        facts[n] = fact
        said[n] += filter(None, [value])
        if quote and sent_at:
            quotes[n].append(quote_of(quote, chat, message_id, sender, sent_at, offset))
    return [hit_of(fact, said[n], quotes[n], scores[n], filters) for n, fact in facts.items()]


def hit_of(
    fact: Sequence[Any], said: Sequence[str], quotes: Sequence[Quote], score: float, filters: Filters
) -> FactHit:
    """`fact` has the values of `COLUMNS`, and `said` its wordings within the filters."""
    fact_id, entity_id, name, predicate, value, confidence, source, *dates = fact
    period = Period(**dict(zip(Period.model_fields, dates, strict=True)))
    at = filters.as_of or datetime.now(UTC)
    if filters.as_of:  # neither a fuller value nor an end that was only told later
        value = value if value in said else max(said, key=len, default=value)
        period = period if period.over_by(at) else period.model_copy(update={"valid_until": None})
    current = period.holds_at(at)
    return FactHit(
        fact_id=fact_id,
        entity_id=entity_id,
        entity_name=name or "",
        predicate=predicate,
        value=value,
        **dates_of(period),
        current=current,
        confidence=confidence,
        source=source,
        quotes=tuple(quotes),
        score=round(score - _PAST * (not current), 4),
    )


def in_order(hits: Sequence[FactHit], asked: Collection[str]) -> list[FactHit]:
    """A past value comes after the current one, unless the query's terms ask for it."""
    current = {(hit.entity_id, hit.predicate): hit.score for hit in sorted(hits, key=lambda h: h.score) if hit.current}

    def placed(hit: FactHit) -> FactHit:
        ceiling = current.get((hit.entity_id, hit.predicate))
        if hit.current or ceiling is None or any(term in asked for term in terms(hit.value)):
            return hit
        return hit.model_copy(update={"score": round(min(hit.score, ceiling - _PAST), 4)})

    return sorted(map(placed, hits), key=lambda hit: (-hit.score, hit.entity_name, hit.predicate, hit.value))
