"""Finds all that an erasure must take, and reads back what earlier ones took."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from retold.agents.redaction import Redaction, Wipe
from retold.projections.db.database import Connection, column, scalar
from retold.projections.facts.entities import the_one
from retold.projections.work import erasure as work
from retold.projections.work.records import Reader
from retold.schemas import ids
from retold.schemas.errors import Ambiguous, NotFound
from retold.schemas.work.record import Record

Target = Literal["message", "chat", "entity", "space", "record"]


@dataclass
class Scope:
    target: Target
    identities: set[str] = field(default_factory=set)
    barred: set[str] = field(default_factory=set)
    barred_until: datetime | None = None
    names: set[str] = field(default_factory=set)  # the records and tool calls that hold one go too
    messages: int = 0
    found: bool = False  # whether anything of it is or was known


def message_scope(connection: Connection, space: str, chat: str, message_id: str) -> Scope:
    scope = Scope("message", {ids.message_source(space, chat, message_id)})
    return _widened(connection, space, scope, marks=[[chat, message_id]])


def chat_scope(connection: Connection, space: str, chat: str) -> Scope:
    scope = Scope("chat", barred={ids.chat_id(space, chat)})
    scope.identities.update(
        column(connection, "SELECT source FROM messages WHERE space = %s AND chat = %s", space, chat)
    )
    calls = "SELECT identity FROM tool_calls WHERE space = %s AND session = %s"
    scope.identities.update(column(connection, calls, space, chat))
    last = "SELECT max(greatest(sent_at, edited_at)) FROM messages WHERE space = %s AND chat = %s"
    scope.barred_until = scalar(connection, last, space, chat)
    return _widened(connection, space, scope, marks=[[chat]])


def entity_scope(connection: Connection, space: str, name: str) -> Scope:
    root = _entity_called(connection, space, name)
    query = "SELECT entity_id, producer_id, aliases, kind FROM entities WHERE space = %s AND root_id = %s"
    rows = connection.execute(query, (space, root)).fetchall()
    cluster = sorted({root, *(row[0] for row in rows)})
    query = """SELECT DISTINCT sender ->> 'id', sender ->> 'name' FROM messages
               WHERE space = %s AND sender_id = ANY (%s)"""
    senders = connection.execute(query, (space, cluster)).fetchall()
    producer_ids = {row[1] for row in rows if row[1]} | {sender_id for sender_id, _ in senders}
    names = {alias for row in rows for alias in row[2]} | {sender_name for _, sender_name in senders}
    # A first name alone may be someone else's.
    is_person = all(row[3] == "person" for row in rows)
    full_names = {name for name in names if " " in name or not is_person}
    telling = [*cluster, *(f'"id":{_quoted(producer_id)}' for producer_id in producer_ids), *map(_quoted, full_names)]
    parameters = {
        "space": space,
        "cluster": cluster,
        "producer_ids": sorted(producer_ids),
        "telling": telling,
        "names": [*telling, *map(_quoted, names - full_names)],
    }
    said = connection.execute(_OF_ENTITY, parameters).fetchall()
    scope = Scope("entity", {source for source, _ in said}, set(cluster), max((time for _, time in said), default=None))
    scope.names = full_names
    return _widened(connection, space, scope, marks=[[producer_id] for producer_id in producer_ids], names=full_names)


_OF_ENTITY = """
    WITH sent AS (
        SELECT source, chat, sent_at FROM messages WHERE space = %(space)s
        AND (sender_id = ANY (%(cluster)s) OR forwarded_from ->> 'id' = ANY (%(producer_ids)s))
    ), filed AS (
        SELECT c.source, c.chat, (c.origin ->> 'said_at')::timestamptz AS said_at, lower(c.item::text) AS item,
               coalesce(p.live, false) AS live, coalesce(p.entities && %(cluster)s, false) AS placed_on_it
        FROM claims c LEFT JOIN placements p USING (space, claim_id) WHERE c.space = %(space)s
    ), known AS (
        SELECT * FROM sent UNION ALL SELECT source, chat, said_at FROM filed WHERE placed_on_it
    ), naming AS (
        SELECT f.*, name FROM filed f, unnest(%(names)s::text[]) name WHERE strpos(item, lower(name)) > 0
    )
    SELECT source, sent_at FROM known
    UNION ALL
    -- Fusion may not have placed claims that don't stand. The name decides, unless one that does knows better.
    SELECT source, said_at FROM naming n
    WHERE NOT live AND (name = ANY (%(telling)s) OR chat IN (SELECT DISTINCT chat FROM known))
      AND NOT EXISTS (SELECT FROM naming other WHERE other.live AND (other.source, other.name) = (n.source, n.name))"""


def _entity_called(connection: Connection, space: str, name: str) -> str:
    """Also one that no view shows: all that mentioned it was deleted, or its messages are still unread."""
    try:
        return the_one(connection, space, name).entity_id
    except NotFound:
        given = ids.entity_id(space, name)
        hidden = connection.execute(
            """SELECT root_id FROM entities WHERE space = %(space)s AND (entity_id IN (%(name)s, %(given)s)
                   OR lower(%(name)s) IN (SELECT lower(alias) FROM unnest(aliases) alias))
               UNION SELECT coalesce(root_id, sender_id)
               FROM messages m LEFT JOIN entities e ON (e.space, e.entity_id) = (m.space, m.sender_id)
               WHERE m.space = %(space)s
                 AND (sender_id IN (%(name)s, %(given)s) OR lower(sender ->> 'name') = lower(%(name)s))
               UNION SELECT identity FROM blocklist WHERE space = %(space)s AND identity IN (%(name)s, %(given)s)""",
            {"space": space, "name": name, "given": given},
        ).fetchall()
        if not hidden:
            raise
    if len(hidden) > 1:
        listed = ", ".join(sorted(entity_id for (entity_id,) in hidden))
        raise Ambiguous(f"{name!r} fits several entities that no view shows; give one of these ids: {listed}")
    return str(hidden[0][0])


def space_scope(connection: Connection, space: str) -> Scope:
    query = """SELECT identity FROM receipts WHERE space = %(space)s
               UNION SELECT source FROM messages WHERE space = %(space)s"""
    scope = Scope("space", {identity for (identity,) in connection.execute(query, {"space": space})})
    scope.messages = scalar(connection, "SELECT count(*) FROM messages WHERE space = %s", space)
    known = "SELECT EXISTS (SELECT FROM fused WHERE space = %s)"
    scope.found = bool(scope.identities) or scalar(connection, known, space) or work.any_in(connection, space)
    return scope


def record_scope(connection: Connection, space: str, kind: type[Record], record_id: str) -> Scope:
    """A record of work memory, and the stream that it heads, if any."""
    Reader(connection, space).get(kind, record_id)
    return _widened(connection, space, Scope("record", {record_id}), marks=[])


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


_SOURCES, _NAMED = "(SELECT unnest(%(sources)b::text[]))", "(SELECT unnest(%(named)b::text[]))"
_CALLING = f"SELECT identity FROM tool_calls, unnest(identities) one WHERE space = %(space)s AND one IN {_NAMED}"
_REPEATING = f"""
    SELECT source FROM claims, json_array_elements_text(origin -> 'cites') cited
    WHERE space = %(space)s AND run IS NULL AND cited IN {_SOURCES}
    -- That a sender was seen in a chat under some name, unless a surviving message shows it too.
    UNION SELECT source FROM claims c WHERE space = %(space)s AND sighting IS NOT NULL
        AND (chat, origin ->> 'speaker_id') IN (
            SELECT chat, sender_id FROM messages WHERE space = %(space)s AND source IN {_SOURCES})
        AND NOT EXISTS (SELECT FROM messages m WHERE m.space = %(space)s AND m.sighting = c.sighting
                        AND NOT EXISTS (SELECT FROM {_SOURCES} erased (source) WHERE erased.source = m.source))
    UNION {_CALLING}
    UNION SELECT identities[1] FROM dead_letters, unnest(identities) one WHERE space = %(space)s AND one IN {_NAMED}"""

# Every summary, standing or not, that was written from these messages, or names an entity that they speak of.
_SUMMARISING = f"""
    SELECT summary_id FROM summaries, jsonb_to_recordset(sources) AS listed (id text)
    WHERE space = %(space)s AND listed.id IN (
        SELECT * FROM {_NAMED} named
        UNION ALL SELECT unnest(p.entities || p.former || p.target_id::text)
        FROM claims c JOIN placements p USING (space, claim_id) WHERE space = %(space)s AND c.source IN {_SOURCES})"""

_MARKED = """
    SELECT identities[1] FROM dead_letters WHERE space = %s AND (cardinality(identities) = 1 OR %s) AND NOT EXISTS (
        SELECT FROM unnest(%s::text[]) mark WHERE strpos(lower(payload), lower(mark)) = 0)"""


def _widened(
    connection: Connection, space: str, scope: Scope, marks: Collection[list[str]], names: Collection[str] = ()
) -> Scope:
    """Adds what repeats the words of the sources in scope.

    That includes any dead letter with one of the `names`, and an unreadable one with all of one list of `marks`.
    """

    def found_by(query: str) -> set[str]:
        named = {"sources": list(scope.identities), "named": [*scope.identities, *scope.barred]}
        return {identity for (identity,) in connection.execute(query, {"space": space, **named})}

    scope.messages = len(found_by(f"SELECT source FROM messages WHERE space = %(space)s AND source IN {_SOURCES}"))
    before = found_by(
        f"""SELECT identity FROM tombstones WHERE space = %(space)s AND identity IN {_NAMED}
            UNION ALL SELECT identity FROM blocklist WHERE space = %(space)s AND identity IN {_NAMED}"""
    )
    known = len(scope.identities) if scope.target == "message" else 0
    for words, readable_too in [*((mark, False) for mark in marks), *(([name], True) for name in names)]:
        for spelling in {tuple(map(_quoted, words)), tuple(map(json.dumps, words))}:
            scope.identities.update(column(connection, _MARKED, space, readable_too, list(spelling)))
    while more := found_by(_REPEATING) - scope.identities:  # a verdict may repeat another verdict's words
        scope.identities |= more
    scope.found = bool(scope.messages or before or len(scope.identities) > known or scope.target == "entity")
    take_records(connection, space, scope, scope.identities | scope.barred)  # a chat's replies, for their summaries
    scope.identities |= found_by(_SUMMARISING)
    take_records(connection, space, scope, scope.identities | scope.barred)
    return scope


def take_records(connection: Connection, space: str, scope: Scope, fresh: set[str]) -> None:
    """Adds the records of work memory that go with these ids, and the tool calls that hold their words."""
    taken = set(fresh)
    while fresh := work.following(connection, space, fresh) - taken:
        taken |= fresh
    calls = connection.execute(_CALLING, {"space": space, "named": list(taken)})
    scope.identities |= (taken - scope.barred) | {identity for (identity,) in calls}


def redactions(connection: Connection, spaces: Collection[str] | None = None) -> dict[str, Redaction]:
    """Of those of the spaces, or of all, that have had an erasure."""
    query = "SELECT DISTINCT space FROM erasures WHERE coalesce(space = ANY (%s::text[]), true)"
    erased = column(connection, query, None if spaces is None else list(spaces))
    return {space: redaction_of(connection, space) for space in erased}


def redaction_of(connection: Connection, space: str) -> Redaction:
    """Of the erasures that fusion has applied: until then it needs the claims, to find what they support."""
    fused = "erasures e JOIN fused f USING (space) WHERE space = %s AND e.seq <= f.through_seq"
    tombstones = f"SELECT identity FROM tombstones WHERE space = %s AND erasure_id IN (SELECT erasure_id FROM {fused})"
    rows = connection.execute("SELECT row_id, max(version) FROM erased_rows WHERE space = %s GROUP BY row_id", (space,))
    erased = dict[str, int](rows.fetchall())
    last = f"SELECT e.seq, e.version, requested_at FROM {fused} AND target = 'space' ORDER BY e.seq DESC LIMIT 1"
    wipe = connection.execute(last, (space,)).fetchone()
    restated = "SELECT entity_id FROM entities WHERE space = %s AND entity_id = ANY (%b::text[])"
    surviving = frozenset(column(connection, restated, space, list(erased)))
    return Redaction(
        frozenset(column(connection, tombstones, space, space)), erased, Wipe(*wipe) if wipe else None, surviving
    )
