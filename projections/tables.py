"""The private tables behind the views. Each is a function of the log, whatever order it is read in."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, JSON, JSONB
from sqlalchemy.types import TypeEngine

from retold.projections.work.columns import columns_of
from retold.schemas.work.kinds import KINDS
from retold.schemas.work.record import Record

VERSION = "4"
"""Raise it with any change to these tables, the views or the projectors: the next start then rebuilds."""

metadata = MetaData()

_HASH, _TEXT, _TIME = Text(collation="C"), Text(), DateTime(timezone=True)
_HASHES = _TEXTS = ARRAY(Text)
_INT, _BIG, _REAL, _FLAG = Integer(), BigInteger(), Double[float](), Boolean()


@dataclass(frozen=True)
class Wins:
    """When two rows share a key, `columns` come from the one whose `by` is highest. None: all the others."""

    by: str
    columns: tuple[str, ...] | None = None
    lowest: bool = False


def _table(name: str, key: str, /, *wins: Wins, **columns: TypeEngine[Any]) -> Table:
    """Every key starts with the space. With no `wins`, the first row stays."""
    primary = ["space", *key.split()]
    ordered = {"space": _TEXT} | {name: columns[name] for name in primary[1:]} | columns
    made = (Column(n, kind, primary_key=n in primary, autoincrement=False) for n, kind in ordered.items())
    return Table(name, metadata, *made, info={"wins": wins})


def _index(table: Table, columns: str, where: str | None = None) -> None:
    """It is partial, so that Postgres can't take it for another index and scan the space, as it would in a small table.

    One that starts with a time is whole, since it also serves to order a space's rows.
    """
    names = columns.split()
    where = where or (None if isinstance(table.c[names[0]].type, DateTime) else f"{names[0]} IS NOT NULL")
    condition = text(where) if where else None
    Index("_".join([table.name, *names]), table.c.space, *(table.c[n] for n in names), postgresql_where=condition)


_NEWEST = Wins("version")

# Intake

receipts = _table("receipts", "identity key", identity=_HASH, key=_HASH, content=_TEXT, recorded_at=_TIME)

_HEADER = ("sender_id", "sender", "sighting", "sent_at", "utc_offset", "reply_to", "mentions", "forwarded_from")
messages = _table(
    "messages",
    "source",
    Wins("header_revision", (*_HEADER, "metadata")),
    Wins("revision", ("text", "edited_at")),
    Wins("deleted_at", ()),
    Wins("seq", (), lowest=True),
    source=_HASH,
    chat=_TEXT,
    message_id=_TEXT,
    seq=_BIG,
    header_revision=_BIG,  # null until the post arrives
    sender_id=_HASH,
    sender=JSONB(),
    sighting=_HASH,
    sent_at=_TIME,
    utc_offset=_INT,
    reply_to=_TEXT,
    mentions=JSONB(),
    forwarded_from=JSONB(),
    metadata=JSONB(),
    revision=_BIG,
    text=_TEXT,
    edited_at=_TIME,
    deleted_at=_TIME,
)
_index(messages, "chat sent_at seq")
_index(messages, "sender_id sent_at")
_index(messages, "sender_id chat")
_index(messages, "reply_to chat", "reply_to IS NOT NULL")

chat_senders = _table(
    "chat_senders",
    "sighting",
    Wins("first_sent_at", (), lowest=True),
    Wins("first_seq", (), lowest=True),
    sighting=_HASH,
    chat=_TEXT,
    sender=JSONB(),
    first_sent_at=_TIME,
    first_seq=_BIG,
)
_index(chat_senders, "chat")

# Extraction

readings = _table(
    "readings",
    "source run revision",
    Wins("seq", ("failed", "seen_seq")),
    Wins("read_seq", ("extractor", "model")),
    source=_HASH,
    run=_TEXT,
    revision=_BIG,
    failed=_FLAG,
    seq=_BIG,
    seen_seq=_BIG,
    read_seq=_BIG,  # of the last reading that did not fail
    extractor=_TEXT,
    model=_TEXT,
)
_index(readings, "run", "failed")
windows = _table(
    "windows", "window_id", window_id=_HASH, run=_TEXT, extractor=_TEXT, model=_TEXT, messages=_INT, recorded_at=_TIME
)
claims = _table(
    "claims",
    "claim_id",
    claim_id=_HASH,
    source=_HASH,
    seq=_BIG,
    type=_TEXT,
    run=_TEXT,
    chat=_TEXT,
    sighting=_HASH,
    origin=JSON(),
    item=JSON(),
)
_index(claims, "source")
_index(claims, "chat seq", "run IS NOT NULL")
_index(claims, "sighting", "sighting IS NOT NULL")

runs = _table(
    "runs", "run", run=_TEXT, seq=_BIG, extractor=_TEXT, model=_TEXT, chain=_TEXTS, body=JSON(), recorded_at=_TIME
)
promotions = _table("promotions", "seq", seq=_BIG, chain=_TEXTS, recorded_at=_TIME)
ontologies = _table("ontologies", "seq", seq=_BIG, inherited=_FLAG, body=JSON())

# Fusion

fused = _table("fused", "", Wins("through_seq"), through_seq=_BIG, version=_BIG)

placements = _table(
    "placements",
    "claim_id",
    _NEWEST,
    claim_id=_HASH,
    version=_BIG,
    topic=_TEXT,
    entities=_HASHES,
    live=_FLAG,
    target_id=_HASH,
    former=_HASHES,
    strand=_HASH,
)
_index(placements, "target_id")

entities = _table(
    "entities",
    "entity_id",
    _NEWEST,
    entity_id=_HASH,
    version=_BIG,
    root_id=_HASH,
    merged_into=_HASH,
    name=_TEXT,
    name_rank=_TEXT,
    kind=_TEXT,
    status=_TEXT,
    gender=_TEXT,
    producer_id=_TEXT,
    handles=_TEXTS,
    aliases=_TEXTS,
    scopes=_HASHES,
    distinct_from=_HASHES,
)
_index(entities, "root_id")
_index(entities, "merged_into", "merged_into IS NOT NULL")

_FACT: dict[str, TypeEngine[Any]] = {
    "fact_id": _HASH,
    "version": _BIG,
    "entity_id": _HASH,
    "predicate": _TEXT,
    "value": _TEXT,
    "value_entity_id": _HASH,
    "valid_from": _TIME,
    "from_precision": _TEXT,
    "valid_until": _TIME,
    "until_precision": _TEXT,
    "confidence": _REAL,
    "source": _TEXT,
    "evidence_count": _INT,
    "last_confirmed_at": _TIME,
    "recorded_at": _TIME,
    "status": _TEXT,
}
facts = _table("facts", "fact_id", _NEWEST, **_FACT)
_index(facts, "entity_id predicate")
_index(facts, "predicate value", "predicate IN ('phone', 'email', 'birthday') AND length(value) < 200")
fact_versions = _table("fact_versions", "fact_id version", **_FACT, known_from=_TIME)
_index(fact_versions, "entity_id")

_RELATION: dict[str, TypeEngine[Any]] = {
    "relation_id": _HASH,
    "version": _BIG,
    "relation_type": _TEXT,
    "members": JSONB(),
    "source": _TEXT,
    "confidence": _REAL,
    "metadata": JSONB(),
    "fact_id": _HASH,
    "status": _TEXT,
}
relations = _table("relations", "relation_id", _NEWEST, **_RELATION)
relation_versions = _table("relation_versions", "relation_id version", **_RELATION, known_from=_TIME)

reviews = _table(
    "reviews",
    "review_id",
    _NEWEST,
    review_id=_HASH,
    version=_BIG,
    kind=_TEXT,
    status=_TEXT,
    entity_id=_HASH,
    predicate=_TEXT,
    fact_ids=_HASHES,
    candidate_ids=_HASHES,
    claim_id=_HASH,
    opened_at=_TIME,
)
_index(reviews, "entity_id")

# These three only grow, so a reader checks what they lead to.
entity_keys = _table("entity_keys", "key entity_id", key=_HASH, entity_id=_HASH)
mentions = _table(
    "mentions", "entity_id topic strand claim_id", entity_id=_HASH, topic=_TEXT, strand=_HASH, claim_id=_HASH
)
seats = _table("seats", "entity_id relation_id", entity_id=_HASH, relation_id=_HASH)
_index(seats, "relation_id")

# Erasure

erasures = _table(
    "erasures",
    "erasure_id",
    Wins("seq", ("target", "requested_at")),
    Wins("version", ()),
    Wins("completed_at", ("overwritten",)),
    erasure_id=_HASH,
    seq=_BIG,
    target=_TEXT,
    requested_at=_TIME,
    version=_BIG,  # set once fusion has dropped a whole space's rows up to here
    completed_at=_TIME,
    overwritten=_INT,
)
tombstones = _table("tombstones", "identity erasure_id", identity=_HASH, erasure_id=_HASH)
bars = _table("bars", "identity", Wins("until"), identity=_HASH, until=_TIME)
erased_rows = _table("erased_rows", "erasure_id row_id", _NEWEST, erasure_id=_HASH, row_id=_HASH, version=_BIG)

# Accounts and audit

model_calls = _table(
    "model_calls",
    "call_id",
    call_id=_HASH,
    stage=_TEXT,
    run=_TEXT,
    provider=_TEXT,
    model=_TEXT,
    stop_reason=_TEXT,
    batched=_FLAG,
    input_tokens=_BIG,
    output_tokens=_BIG,
    cache_read_tokens=_BIG,
    cache_write_tokens=_BIG,
    cost=_REAL,
    recorded_at=_TIME,
)
Index("model_calls_recorded_at", model_calls.c.recorded_at)

decisions = _table(
    "decisions",
    "decision_id",
    decision_id=_HASH,
    seq=_BIG,
    version=_BIG,
    kind=_TEXT,
    entity_id=_HASH,
    predicate=_TEXT,
    fact_id=_HASH,
    relation_id=_HASH,
    claim_id=_HASH,
    reason=_TEXT,
    decided_at=_TIME,
)
_index(decisions, "fact_id")
_index(decisions, "entity_id")
_index(decisions, "relation_id", "relation_id IS NOT NULL")

tool_calls = _table(
    "tool_calls",
    "identity",
    Wins("called_at", ("tool", "arguments", "identities")),
    Wins("returned_at", ("result", "error")),
    Wins("recorded_at", (), lowest=True),
    identity=_HASH,
    session=_TEXT,
    call_id=_TEXT,
    tool=_TEXT,
    arguments=JSONB(),
    identities=_HASHES,
    called_at=_TIME,
    result=JSONB(),
    error=_TEXT,
    returned_at=_TIME,
    recorded_at=_TIME,
)
_index(tool_calls, "session")

_LETTER = ("stage", "reason", "location", "payload", "original", "zone", "run", "identities")
dead_letters = _table(
    "dead_letters",
    "dead_letter_id",
    Wins("recorded_at", _LETTER),
    Wins("closed_at", ()),
    dead_letter_id=_HASH,
    stage=_TEXT,
    reason=_TEXT,
    location=_TEXT,
    payload=_TEXT,
    original=_TEXT,
    zone=_TEXT,
    run=_TEXT,
    identities=_HASHES,
    recorded_at=_TIME,
    closed_at=_TIME,
)

# Consolidation

summaries = _table(
    "summaries",
    "summary_id",
    summary_id=_HASH,
    seq=_BIG,
    kind=_TEXT,
    subject=_TEXT,
    text=_TEXT,
    method=_TEXT,
    model=_TEXT,
    first_at=_TIME,
    last_at=_TIME,
    sources=JSONB(),
    recorded_at=_TIME,
)
_index(summaries, "kind subject first_at seq")

# Work memory


def _record_table(kind: type[Record]) -> Table:
    columns = columns_of(kind)
    versioned = tuple(name for name in columns if name not in (kind.KEY, "version", *kind.TALLY))
    tally = [Wins(kind.TALLY[0], kind.TALLY[1:])] if kind.TALLY else []
    table = _table(kind.TABLE, kind.KEY, Wins("version", versioned), *tally, **columns)
    for index in kind.INDEXES:
        _index(table, *index.split(" WHERE "))
    return table


records = {kind: _record_table(kind) for kind in KINDS}

# Search. These follow `messages` and `facts`, and number their texts in the order in which they meet them.

shelves = _table("shelves", "corpus", corpus=_TEXT, next_n=_INT)
documents = _table("documents", "key corpus", corpus=_TEXT, key=_HASH, n=_INT, mark=_TEXT, terms=_TEXTS, text_hash=_BIG)
_index(documents, "corpus n", "n IS NOT NULL")
_index(documents, "text_hash")
postings = _table("postings", "corpus term block", corpus=_TEXT, term=_HASH, block=_INT, packed=LargeBinary())
embedded = _table("embedded", "corpus model", Wins("next_n"), corpus=_TEXT, model=_TEXT, next_n=_INT)

SEARCH = ("shelves", "documents", "postings", "embedded")
