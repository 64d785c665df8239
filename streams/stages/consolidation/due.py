"""The consolidation stage only marks what is due, so that its offset moves on however slow the writing is."""

from collections.abc import Callable, Sequence
from datetime import datetime

import orjson

from retold.projections.claims.run_plans import chats_with_ids
from retold.projections.db.database import Connection
from retold.projections.queues import due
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


def _mark(commit: Commit, records: Sequence[Record]) -> None:
    sources: set[tuple[str, str]] = set()
    entities: set[tuple[str, str]] = set()
    for event in events_in(records, "consolidation", commit):
        if isinstance(event.data, MessageEvent):
            sources.add((event.space, event.data.source))
        elif isinstance(event.data, DecisionMade):
            rows = event.data.rows
            members = (member.entity_id for row in rows.relations if not row.fact_id for member in row.members)
            owners = (*(row.entity_id for row in rows.facts), *(row.entity_id for row in rows.items))
            entities.update((event.space, key) for key in (*owners, *members))
    commit.lock(space for space, _ in sources)  # a chat's name must not be stored after its erasure
    due.mark_changed(commit.connection, sources, entities)


CONSOLIDATION = Stage("consolidation", (Topic.MESSAGES, Topic.DECISIONS), _mark)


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
        subjects = chats_with_ids(connection, space, subjects)
    due.mark_again(connection, space, kind, subjects)
