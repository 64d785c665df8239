"""Finds all that an erasure must take, and reads back what earlier ones took."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import orjson

from retold.agents.redaction import Redaction, Wipe
from retold.projections.database import Connection, column, scalar
from retold.schemas import ids

Target = Literal["message", "chat", "entity", "space"]


@dataclass
class Scope:
    target: Target
    identities: set[str] = field(default_factory=set)
    barred: set[str] = field(default_factory=set)
    barred_until: datetime | None = None
    messages: int = 0
    found: bool = False  # whether anything of it is or was known


def message_scope(connection: Connection, space: str, chat: str, message_id: str) -> Scope:
    scope = Scope("message", {ids.message_source(space, chat, message_id)})
    return _widened(connection, space, scope, marks=[[_quoted(chat), _quoted(message_id)]])


def chat_scope(connection: Connection, space: str, chat: str) -> Scope:
    scope = Scope("chat", barred={ids.chat_id(space, chat)})
    scope.identities.update(
        column(connection, "SELECT source FROM messages WHERE space = %s AND chat = %s", space, chat)
    )
    calls = "SELECT identity FROM tool_calls WHERE space = %s AND session = %s"
    scope.identities.update(column(connection, calls, space, chat))
    last = "SELECT max(greatest(sent_at, edited_at)) FROM messages WHERE space = %s AND chat = %s"
    scope.barred_until = scalar(connection, last, space, chat)
    return _widened(connection, space, scope, marks=[[_quoted(chat)]])


def entity_scope(connection: Connection, space: str, entity_id: str) -> Scope:
    rows = connection.execute(
        "SELECT entity_id, producer_id, aliases FROM entities WHERE space = %s AND root_id = %s", (space, entity_id)
    ).fetchall()
    cluster = [row[0] for row in rows]
    names = sorted({name for _, producer_id, aliases in rows for name in (producer_id, *aliases) if name})
    # A first name alone would match other people's words.
    marks = [_quoted(name) for name in names if " " in name or any(name == row[1] for row in rows)]
    scope = Scope("entity", barred=set(cluster))
    said = connection.execute(
        """SELECT source, sent_at FROM messages WHERE space = %(space)s AND sender_id = ANY (%(cluster)s)
           UNION ALL
           SELECT c.source, (c.origin ->> 'said_at')::timestamptz
           FROM claims c LEFT JOIN placements p USING (space, claim_id)
           WHERE c.space = %(space)s AND CASE
               WHEN p.claim_id IS NOT NULL THEN p.entities && %(cluster)s
               -- A run that was never promoted has claims that fusion has not placed.
               ELSE c.run IS NOT NULL AND EXISTS (
                   SELECT FROM unnest(%(names)s::text[]) name WHERE strpos(c.item::text, name) > 0) END""",
        {"space": space, "cluster": cluster, "names": [*map(_quoted, names), *cluster]},
    ).fetchall()
    scope.identities.update(source for source, _ in said)
    scope.barred_until = max((time for _, time in said), default=None)
    return _widened(connection, space, scope, marks=[[each] for each in marks])


def space_scope(connection: Connection, space: str) -> Scope:
    query = """SELECT identity FROM receipts WHERE space = %(space)s
               UNION SELECT source FROM messages WHERE space = %(space)s"""
    scope = Scope("space", {identity for (identity,) in connection.execute(query, {"space": space})})
    scope.messages = scalar(connection, "SELECT count(*) FROM messages WHERE space = %s", space)
    known = "SELECT EXISTS (SELECT FROM fused WHERE space = %s)"
    scope.found = bool(scope.identities) or scalar(connection, known, space)
    return scope


def _quoted(text: str) -> str:
    return orjson.dumps(text).decode()


def _widened(connection: Connection, space: str, scope: Scope, marks: Collection[list[str]]) -> Scope:
    """Adds what repeats the words of the sources in scope. A dead letter that has all of one list of `marks` is one."""
    parameters = {"space": space, "sources": list(scope.identities), "named": [*scope.identities, *scope.barred]}
    sources, named = "(SELECT unnest(%(sources)b::text[]))", "(SELECT unnest(%(named)b::text[]))"
    messages = f"SELECT count(*) FROM messages WHERE space = %(space)s AND source IN {sources}"
    scope.messages = connection.execute(messages, parameters).fetchall()[0][0]
    more = connection.execute(
        f"""SELECT source FROM claims c WHERE space = %(space)s AND run IS NULL AND EXISTS (
                SELECT FROM json_array_elements_text(origin -> 'cites') cited WHERE cited IN {sources})
            UNION SELECT source FROM claims WHERE space = %(space)s AND sighting IN (
                SELECT sighting FROM messages WHERE space = %(space)s
                GROUP BY sighting HAVING bool_and(source IN {sources}))
            UNION SELECT identity FROM tool_calls, unnest(identities) one WHERE space = %(space)s AND one IN {named}
            UNION SELECT identities[1] FROM dead_letters, unnest(identities) one
                  WHERE space = %(space)s AND one IN {named}""",
        parameters,
    ).fetchall()
    unreadable = """SELECT identities[1] FROM dead_letters WHERE space = %s AND cardinality(identities) = 1
                    AND NOT EXISTS (SELECT FROM unnest(%s::text[]) mark WHERE strpos(payload, mark) = 0)"""
    more += [row for each in marks for row in connection.execute(unreadable, (space, each))]
    before = f"""SELECT FROM tombstones WHERE space = %(space)s AND identity IN {named}
                 UNION ALL SELECT FROM bars WHERE space = %(space)s AND identity IN {named}"""
    scope.found = bool(
        scope.messages or more or scope.target == "entity" or connection.execute(before, parameters).rowcount
    )
    scope.found |= scope.target == "chat" and bool(scope.identities)
    scope.identities.update(identity for (identity,) in more)
    return scope


def redaction_of(connection: Connection, space: str) -> Redaction:
    """Of the erasures that fusion has applied: until then it needs the claims, to find what they support."""
    fused = "erasures e JOIN fused f USING (space) WHERE space = %s AND e.seq <= f.through_seq"
    tombstones = f"SELECT identity FROM tombstones WHERE space = %s AND erasure_id IN (SELECT erasure_id FROM {fused})"
    rows = connection.execute("SELECT row_id, max(version) FROM erased_rows WHERE space = %s GROUP BY row_id", (space,))
    erased = dict[str, int](rows.fetchall())
    last = f"SELECT e.seq, e.version, requested_at FROM {fused} AND target = 'space' ORDER BY e.seq DESC LIMIT 1"
    wipe = connection.execute(last, (space,)).fetchone()
    return Redaction(frozenset(column(connection, tombstones, space, space)), erased, Wipe(*wipe) if wipe else None)
