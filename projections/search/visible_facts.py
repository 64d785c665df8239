"""The facts that a search finds for one person, in the form that they have in what that person may see."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from retold.agents.fusion.state import Entry, Subject
from retold.agents.recall.hits import FactHit, Filters, MessageHit
from retold.agents.recall.metadata import short_hash
from retold.agents.recall.terms import terms
from retold.agents.recall.texts import Texts
from retold.projections.facts.claims import quotes_of_claims
from retold.projections.search import fact_hits, hit_rows
from retold.projections.search.corpora import Corpus, predicate_words
from retold.projections.visible.bounds import OWN_UNSHARED
from retold.projections.visible.memory import VisibleMemory
from retold.schemas import ids
from retold.schemas.dates import on_clock_of
from retold.schemas.rows import FactRow

_BEST_KEYWORDS = 2  # as in `Ranking.match`


class QuerySignals(NamedTuple):
    """What scores a fact that the index holds in another form, or not at all."""

    terms: Collection[str]
    named: Collection[str]  # roots
    messages: Sequence[MessageHit]


def visible_texts(memory: VisibleMemory, corpus: Corpus, texts: Texts) -> Texts:
    """Of facts or items with evidence in the person's chats, of stated facts, and of their own stated items."""
    types = "'item'" if corpus is Corpus.ITEMS else "'fact', 'relation'"
    query = f"""SELECT d.n FROM (
                    SELECT c.claim_id FROM unnest(%(shared)s::text[]) AS s (chat), LATERAL (
                        SELECT claim_id FROM claims WHERE space = %(space)s AND chat = s.chat AND run IS NOT NULL
                        AND type IN ({types}) OFFSET 0) c
                    UNION ALL SELECT c.claim_id FROM {OWN_UNSHARED} own, LATERAL (
                        SELECT claim_id FROM claims WHERE space = own.space AND source = own.source OFFSET 0) c) c,
                LATERAL (SELECT * FROM placements
                         WHERE space = %(space)s AND claim_id = c.claim_id AND live OFFSET 0) p,
                LATERAL (SELECT n FROM documents
                         WHERE space = p.space AND corpus = '{corpus}' AND key = p.target_id OFFSET 0) d"""
    numbers = [n for (n,) in memory.connection.execute(query, memory.visibility.parameters)]
    stated = texts["chat"] != short_hash("extracted")
    if corpus is Corpus.ITEMS:
        stated &= texts.having("owner", list(map(short_hash, memory.visibility.identities)))
    return texts.only(stated | texts.numbered(numbers))


def described(
    memory: VisibleMemory, scores: Mapping[int, float], filters: Filters, signals: QuerySignals
) -> list[FactHit]:
    connection, space = memory.connection, memory.visibility.space
    query = """SELECT s.n, f.entity_id, f.predicate, f.value FROM unnest(%b::int[]) AS s (n),
               LATERAL (SELECT * FROM documents WHERE space = %s AND corpus = 'facts' AND n = s.n OFFSET 0) d,
               LATERAL (SELECT * FROM facts WHERE space = d.space AND fact_id = d.key OFFSET 0) f"""
    indexed = connection.execute(query, (list(scores), space)).fetchall() if scores else []
    sources = {ids.message_source(space, hit.chat, hit.id) for hit in signals.messages}
    timelines = {(root, predicate) for _, root, predicate, _ in indexed}
    differing = memory.differing({*timelines, *_read_from(memory, sources), *memory.topics(signals.named)})

    unchanged = {n: scores[n] for n, root, predicate, _ in indexed if (root, predicate) not in differing}
    hits = fact_hits.described(connection, space, unchanged, filters) if unchanged else []
    differing_facts = memory.facts(differing)
    tagged = hit_rows.sources_with(
        connection, space, filters, {e.origin.source for row in differing_facts for e in memory.evidence[row.fact_id]}
    )
    known = {(root, predicate, value): scores[n] for n, root, predicate, value in indexed}
    found = []
    for row in differing_facts:
        evidence = [e for e in memory.evidence[row.fact_id] if _is_within(e, filters) and e.origin.source in tagged]
        score = known.get((row.entity_id, row.predicate, row.value)) or _score(row, evidence, sources, signals)
        if score and evidence and (filters.identities is None or row.entity_id in filters.identities):
            found.append((row, evidence[::-1][: fact_hits.QUOTES], score))
    quotes = quotes_of_claims(connection, space, [entry.claim_id for _, evidence, _ in found for entry in evidence])
    for row, evidence, score in found:
        said = [value for entry in evidence if (value := getattr(entry.claim, "value", None))]
        quoted = [quotes[entry.claim_id] for entry in evidence if entry.claim_id in quotes]
        hits.append(fact_hits.hit_of([vars(row).get(name) for name in fact_hits.COLUMNS], said, quoted, score, filters))
    entities = memory.entities(hit.entity_id for hit in hits)
    return [
        hit.model_copy(update={"entity_name": entities[hit.entity_id].entity.name})
        for hit in hits
        if hit.entity_id in entities
    ]


def _read_from(memory: VisibleMemory, sources: Collection[str]) -> list[Subject]:
    """The timelines that these messages speak of."""
    query = """SELECT e.root_id, p.topic FROM unnest(%s::text[]) AS s (source),
               LATERAL (SELECT * FROM claims WHERE space = %s AND source = s.source AND type = 'fact' OFFSET 0) c,
               LATERAL (SELECT * FROM placements WHERE space = c.space AND claim_id = c.claim_id AND live OFFSET 0) p,
               LATERAL (SELECT * FROM entities WHERE space = p.space AND entity_id = p.entities[1] OFFSET 0) e"""
    return memory.connection.execute(query, (list(sources), memory.visibility.space)).fetchall() if sources else []


def _is_within(entry: Entry, filters: Filters) -> bool:
    origin = entry.origin
    return (
        (filters.chats is None or origin.chat in filters.chats)
        and (filters.since is None or on_clock_of(origin.said_at, filters.since) >= filters.since)
        and (filters.before is None or on_clock_of(origin.said_at, filters.before) < filters.before)
        and (filters.as_of is None or origin.revision <= ids.revision(filters.as_of))
    )


def _score(row: FactRow, evidence: Sequence[Entry], sources: Collection[str], signals: QuerySignals) -> float:
    own = terms(f"{row.predicate.replace('_', ' ')} {row.value} {predicate_words(row.predicate)}")
    matched = len(set(own).intersection(signals.terms)) / max(len(signals.terms), 1)
    is_quoted = any(entry.origin.source in sources for entry in evidence)
    return (
        _BEST_KEYWORDS * matched + fact_hits.OWNER * (row.entity_id in signals.named) + fact_hits.EVIDENCE * is_quoted
    )
