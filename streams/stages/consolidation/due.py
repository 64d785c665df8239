"""The entities and chats to look at. Noting them lets the offset move on, however slow the writing is."""

from collections.abc import Callable, Sequence
from datetime import datetime

import orjson

from retold.projections.db.database import Connection, column
from retold.projections.work import pending
from retold.schemas import ids
from retold.schemas.errors import Conflict, NotFound
from retold.schemas.events.dead_letters import DeadLetterRecorded
from retold.schemas.events.decisions import DecisionMade
from retold.schemas.events.envelope import Draft
from retold.schemas.events.messages import MessageEvent
from retold.schemas.topics import Topic
from retold.streams.log.interface import Record
from retold.streams.runtime.dead_letters import dead_letter
from retold.streams.runtime.isolation import isolate, reason_for
from retold.streams.runtime.stage import Stage, events_in
from retold.streams.runtime.store import Commit, Store

SUMMARIES = "summaries"
"""The stage of a dead letter about an entity, a chat, a workflow or a memory that could not be consolidated."""

_EVER = datetime.fromisoformat("0001-01-02T00:00Z")

_NOTE = """INSERT INTO due AS d (space, kind, subject, since) {} ORDER BY 1, 2, 3 ON CONFLICT (space, kind, subject)
           DO UPDATE SET since = least(d.since, excluded.since), noted_at = excluded.noted_at,
                         not_before = CASE WHEN d.kind = 'chat' AND excluded.since > now() - interval '1 hour'
                                           THEN d.not_before ELSE least(d.not_before, now()) END"""


def _note(commit: Commit, records: Sequence[Record]) -> None:
    sources: set[tuple[str, str]] = set()
    entities: set[tuple[str, str]] = set()
    for event in events_in(records, "consolidation", commit):
        if isinstance(event.data, MessageEvent):
            sources.add((event.space, event.data.source))
        elif isinstance(event.data, DecisionMade):
            rows = event.data.rows
            seated = (member.entity_id for row in rows.relations if not row.fact_id for member in row.members)
            entities.update((event.space, each) for each in (*(row.entity_id for row in rows.facts), *seated))
    commit.lock(space for space, _ in sources)  # a chat's name must not be noted after its erasure
    found = """SELECT m.space, 'chat', m.chat, min(m.sent_at) FROM unnest(%b::text[], %b::text[]) AS s (space, source),
                   LATERAL (SELECT * FROM messages WHERE space = s.space AND source = s.source OFFSET 0) m
               WHERE m.sent_at IS NOT NULL GROUP BY m.space, m.chat
               UNION ALL SELECT space, 'entity', id, now() FROM unnest(%b::text[], %b::text[]) AS s (space, id)"""
    columns = [[pair[side] for pair in pairs] for pairs in (sources, entities) for side in (0, 1)]
    commit.connection.execute(_NOTE.format(found), columns)


CONSOLIDATION = Stage("consolidation", (Topic.MESSAGES, Topic.DECISIONS), _note)


def note_space(connection: Connection, space: str) -> None:
    """After an erasure: forgets what is gone, and has the summaries that went with it written again."""
    connection.execute("DELETE FROM due WHERE space = %s", (space,))
    found = """SELECT DISTINCT space, 'chat', chat, %(ever)s FROM chat_senders WHERE space = %(space)s
               UNION SELECT space, 'entity', entity_id, now() FROM facts WHERE space = %(space)s"""
    connection.execute(_NOTE.format(found), {"space": space, "ever": _EVER})


def failed_subject(space: str, kind: str, subject: str, noted_at: datetime, error: Exception) -> Draft:
    """It holds no text, and a chat only as its hash, so an erasure has nothing to find in it."""
    key = ids.chat_id(space, subject) if kind == "chat" else subject
    body, location = orjson.dumps({"kind": kind, "id": key}), f"{kind} {key} as of {noted_at.isoformat()}"
    return dead_letter(space, SUMMARIES, location, reason_for(error, "consolidation"), body, [key])


def attempt_pending(store: Store, work: pending.Pending, attempt: Callable[[], object]) -> None:
    """A workflow or a memory that the attempt breaks on becomes a dead letter."""

    def give_up(_: object, error: Exception) -> None:
        with store.commit() as commit:
            commit.emit(failed_subject(*work, error))

    try:
        isolate([work], lambda _: attempt(), give_up)
    except Conflict as error:
        give_up(work, error)
    except NotFound:
        pass  # it, or a source, was erased meanwhile


def note_again(connection: Connection, space: str, letter: DeadLetterRecorded) -> None:
    """Retries a dead letter of `failed_subject`."""
    failed = orjson.loads(letter.payload)
    kind, subjects = failed["kind"], [failed["id"]]
    if kind in ("workflow", "memory"):
        pending.note(connection, space, kind, subjects)
        return
    if kind == "chat":
        chats = column(connection, "SELECT DISTINCT chat FROM chat_senders WHERE space = %s", space)
        subjects = [chat for chat in chats if ids.chat_id(space, chat) == failed["id"]]
    connection.execute(_NOTE.format("SELECT %s, %s, unnest(%s::text[]), %s"), (space, kind, subjects, _EVER))
