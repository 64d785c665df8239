"""Finds all that an erasure must take."""

import json
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from retold.agents.erasure.names import words_in
from retold.agents.erasure.plan import Plan
from retold.projections.db.database import Connection, column, scalar
from retold.projections.work import erasure as work
from retold.projections.work.records import Reader
from retold.schemas import ids
from retold.schemas.work.record import Record

Kind = Literal["message", "messages", "text", "chat", "entity", "space", "record"]


@dataclass
class Scope:
    target: Kind
    identities: set[str] = field(default_factory=set)  # the sources, records, calls and summaries that go whole
    about: set[str] = field(default_factory=set)  # chats and entities: so does any event that names one as a subject
    barred: set[str] = field(default_factory=set)
    barred_until: datetime | None = None
    plan: Plan | None = None  # for an entity, what becomes of others' words
    expired: dict[str, int] = field(default_factory=dict)  # the messages that lose their text, each with its revision
    claims: dict[str, set[str]] = field(default_factory=dict)  # by source, the claims that go while it stays
    found: bool = False  # whether anything of it is or was known


def message_scope(connection: Connection, space: str, chat: str, message_id: str) -> Scope:
    scope = Scope("message", {ids.message_source(space, chat, message_id)})
    return _widened(connection, space, scope, marks=[[chat, message_id]])


def before_scope(connection: Connection, space: str, before: datetime, chat: str | None) -> Scope:
    query = "SELECT source FROM messages WHERE space = %s AND sent_at < %s AND chat = coalesce(%s, chat)"
    return _widened(connection, space, Scope("messages", set(column(connection, query, space, before, chat))))


def chat_scope(connection: Connection, space: str, chat: str) -> Scope:
    """What its senders wrote there until then stays out, also under ids that were never seen."""
    query = """SELECT source FROM messages WHERE space = %(space)s AND chat = %(chat)s
               UNION ALL SELECT identity FROM tool_calls WHERE space = %(space)s AND session = %(chat)s"""
    asked = {"space": space, "chat": chat}
    scope = Scope("chat", {identity for (identity,) in connection.execute(query, asked)}, {ids.chat_id(space, chat)})
    query = "SELECT DISTINCT coalesce(sender ->> 'id', '') FROM messages WHERE space = %s AND chat = %s"
    scope.barred = {ids.seat(space, chat, sender) for sender in ("", *column(connection, query, space, chat))}
    scope.barred_until = _last_time(connection, space, scope.identities)
    return _widened(connection, space, scope, marks=[[chat]])


def entity_scope(connection: Connection, space: str, plan: Plan) -> Scope:
    target = plan.target
    scope = Scope("entity", set(plan.erased), set(target.identities), plan=plan, claims=plan.claims, found=True)
    # A sender who has only a first name for an id is someone else in another chat.
    local = {key for key in target.producer_ids if key in target.names and key.isalpha() and target.is_person}
    scope.barred = set(target.identities) - {ids.entity_id(space, key) for key in local}
    scope.barred |= {ids.seat(space, chat, key) for key in local for chat in target.chats}
    shared = {words_in(name) for other in target.namesakes.values() for name in other.names}
    whole_names = {name for name in target.names if len(words_in(name)) > 1 and words_in(name) not in shared}
    scope.barred |= {ids.author(space, key) for key in (target.producer_ids - local) | whole_names}
    scope.barred_until = _last_time(connection, space, {*plan.erased, *plan.claims})
    scope.identities |= work.answers_showing(connection, space, plan.records)
    scope.identities |= _found(connection, space, _CALLING, named=plan.records)
    return _widened(connection, space, scope, cut=plan.redacted.keys() - plan.records)


def expiry_scope(connection: Connection, space: str, expired: dict[str, int], claims: dict[str, set[str]]) -> Scope:
    """With the text go the summaries, calls, steps and dead letters that repeat it. Work memory is what was learned."""
    repeating = _found(connection, space, " UNION ".join((_CALLING, _FAILING, _WRITTEN_FROM, _SHOWN)), named=expired)
    if claims:
        repeating |= _found(connection, space, f"{_CITING} AND type = 'item'", sources=claims)
        repeating |= _found(connection, space, _SUMMARISING, claims=[one for own in claims.values() for one in own])
    return Scope("text", repeating, expired=expired, claims=claims, found=True)


def space_scope(connection: Connection, space: str) -> Scope:
    query = "SELECT identity FROM receipts WHERE space = %s UNION SELECT source FROM messages WHERE space = %s"
    scope = Scope("space", set(column(connection, query, space, space)))
    known = "SELECT EXISTS (SELECT FROM fused WHERE space = %s)"
    scope.found = bool(scope.identities) or scalar(connection, known, space) or work.any_in(connection, space)
    return scope


def record_scope(connection: Connection, space: str, kind: type[Record], record_id: str) -> Scope:
    """A record of work memory, and the stream that it heads, if any."""
    Reader(connection, space).get(kind, record_id)
    return _widened(connection, space, Scope("record", {record_id}, found=True))


_SOURCES, _NAMED = "(SELECT unnest(%(sources)b::text[]))", "(SELECT unnest(%(named)b::text[]))"
_CALLING = f"SELECT identity FROM tool_calls, unnest(identities) one WHERE space = %(space)s AND one IN {_NAMED}"
_FAILING = f"SELECT identities[1] FROM dead_letters, unnest(identities) one WHERE space = %(space)s AND one IN {_NAMED}"
_SHOWN = f"SELECT turn_id FROM chat_turns, unnest(erased_with) one WHERE space = %(space)s AND one IN {_NAMED}"
_CITING = f"""SELECT source FROM claims, json_array_elements_text(origin -> 'cites') cited
              WHERE space = %(space)s AND run IS NULL AND cited IN {_SOURCES}"""
_REPEATING = f"""{_CITING}
    -- That a sender was seen in a chat under some name, unless a surviving message shows it too.
    UNION SELECT source FROM claims c WHERE space = %(space)s AND sighting IS NOT NULL
        AND (chat, origin ->> 'speaker_id') IN (
            SELECT chat, sender_id FROM messages WHERE space = %(space)s AND source IN {_SOURCES})
        AND NOT EXISTS (SELECT FROM messages m WHERE m.space = %(space)s AND m.sighting = c.sighting
                        AND NOT EXISTS (SELECT FROM {_SOURCES} erased (source) WHERE erased.source = m.source))
    UNION {_CALLING} UNION {_FAILING}"""

# Every summary, standing or not, that was written from these messages, or names an entity that these claims speak of.
_LISTING = "SELECT summary_id FROM summaries, jsonb_to_recordset(sources) AS listed (id text) WHERE space = %(space)s"
_WRITTEN_FROM = f"{_LISTING} AND listed.id IN {_NAMED}"
_SUMMARISING = f"""{_WRITTEN_FROM} UNION {_LISTING} AND listed.id IN (
    SELECT unnest(p.entities || p.former || p.target_id::text) FROM claims c JOIN placements p USING (space, claim_id)
    WHERE space = %(space)s AND (c.source IN {_SOURCES} OR claim_id IN (SELECT unnest(%(claims)b::text[]))))"""

_MARKED = """SELECT identities[1] FROM dead_letters WHERE space = %s AND cardinality(identities) = 1 AND NOT EXISTS (
             SELECT FROM unnest(%s::text[]) mark WHERE strpos(lower(payload), lower(mark)) = 0)"""
_KNOWN = f"""SELECT source FROM messages WHERE space = %(space)s AND source IN {_SOURCES}
             UNION ALL SELECT identity FROM tombstones WHERE space = %(space)s AND identity IN {_NAMED}
             UNION ALL SELECT identity FROM blocklist WHERE space = %(space)s AND identity IN {_NAMED} LIMIT 1"""


def _found(connection: Connection, space: str, query: str, **lists: Collection[str]) -> set[str]:
    asked = {name: list(lists.get(name, ())) for name in ("sources", "named", "claims")}
    return {identity for (identity,) in connection.execute(query, {"space": space, **asked})}


def _last_time(connection: Connection, space: str, sources: Collection[str]) -> datetime | None:
    """A date in the future is a mistake, and must not keep out all that is written until then."""
    query = f"""SELECT max(time) FROM (
                    SELECT unnest(ARRAY[sent_at, edited_at]) FROM messages
                    WHERE space = %(space)s AND source IN {_SOURCES}
                    UNION ALL SELECT (origin ->> 'said_at')::timestamptz FROM claims
                    WHERE space = %(space)s AND source IN {_SOURCES} AND origin ->> 'statement_id' IS NOT NULL
                ) said (time) WHERE time <= clock_timestamp()"""
    time: datetime | None = connection.execute(query, {"space": space, "sources": list(sources)}).fetchall()[0][0]
    return time


def _widened(
    connection: Connection, space: str, scope: Scope, marks: Collection[list[str]] = (), cut: Collection[str] = ()
) -> Scope:
    """Adds what repeats the words of the sources in scope, or of those that are only `cut`.

    That includes an unreadable dead letter with all of one list of `marks`.
    """

    def found_by(query: str) -> set[str]:
        named, claims = [*scope.identities, *scope.about, *cut], [one for own in scope.claims.values() for one in own]
        return _found(connection, space, query, sources=scope.identities, named=named, claims=claims)

    def take_records() -> None:
        taken, fresh = set[str](), {*scope.identities, *scope.about, *cut}
        while fresh := work.following(connection, space, fresh) - taken:
            taken |= fresh
        scope.identities |= taken
        scope.identities |= found_by(_CALLING)

    given = len(scope.identities) if scope.target == "message" else 0
    for words in marks:
        for spelling in {tuple(json.dumps(word, ensure_ascii=escaped) for word in words) for escaped in (True, False)}:
            scope.identities.update(column(connection, _MARKED, space, list(spelling)))
    while more := found_by(_REPEATING) - scope.identities:  # a verdict may repeat another verdict's words
        scope.identities |= more
    scope.found |= len(scope.identities) > given or bool(found_by(_KNOWN))
    take_records()  # a chat's replies, for their summaries
    scope.identities |= found_by(_SUMMARISING)
    take_records()
    return scope
