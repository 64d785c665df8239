"""Operations that add events, and read messages back."""

import secrets
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from threading import Lock
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, WrapValidator

from retold.features.arguments import Key
from retold.features.memory.ingest import IngestOptions, confined, ingest
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page, after, page
from retold.projections.messages import conversations
from retold.projections.messages.conversations import Chat, Message
from retold.projections.messages.receipts import MessageReceipt, any_queued, receipt
from retold.projections.queues.presence import workers
from retold.projections.queues.rechecks import spaces_outdated_by
from retold.projections.visible.bounds import visibility_of
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import Conflict, InvalidInput, NotFound, TooLarge, Unavailable
from retold.schemas.events.messages import MessageEvent
from retold.schemas.inbound import MAX_EVENT_BYTES, Leniency, Time, event_bytes
from retold.streams.runtime.settle import settle_decisions, why_unread
from retold.streams.runtime.stage import catch_up
from retold.streams.runtime.store import Store
from retold.streams.stages.extraction.queue import ENQUEUE
from retold.streams.stages.extraction.recheck import Rechecker
from retold.streams.stages.intake import Arrival, Intake, Status
from retold.streams.stages.projection import PROJECTION
from retold.system import System

MESSAGES = Part("Messages")
Wait = Annotated[bool, Field(description="Answer only once facts, relations and search reflect it")]
_EXAMPLE = {"chat": "team", "id": "1", "sender": "Ivan", "sent_at": "2025-03-04T10:15:00Z", "text": "I live in Riga"}
MAX_EVENTS = 1000
_TIME = TypeAdapter[datetime](Time)
_standing_in = Lock()  # with no worker, one caller of a process runs the stages at a time


class EventResult(Frozen):
    """A rejected event is kept as a dead letter. An erased one is left out for good."""

    status: Status
    space: str
    reason: str | None = None
    warnings: tuple[str, ...] = Field(default=(), description="What was assumed or ignored in reading it")


class Published(Frozen):
    """`results` is in the order sent. Unless `projected`, the views may not show the events yet."""

    accepted: int
    duplicates: int
    rejected: int
    erased: int
    projected: bool
    paused: str | None = Field(default=None, description="Why its messages cannot be read just now")
    results: list[EventResult]


@MESSAGES.route("POST /events", example={"events": [dict(_EXAMPLE)]})
def publish(call: Call, events: Sequence[Mapping[str, Any]], *, wait: Wait = False) -> Published:
    """Append inbound events, and get a result for each once they are in the log.

    A bad event is kept as a dead letter, and the others are stored. An event's own `space` wins.
    """
    return append(call, [event_bytes(event) for event in events], wait=wait)


def append(call: Call, bodies: Sequence[bytes], *, wait: bool) -> Published:
    """`publish`, for events that are JSON already."""
    system = call.system
    if len(bodies) > MAX_EVENTS:
        raise TooLarge(f"{len(bodies):,} events came at once; send at most {MAX_EVENTS:,}")
    given = (Arrival(f"events[{n}]", body, traceparent=call.traceparent) for n, body in enumerate(bodies))
    arrivals = list(confined(given, call.access.space))
    admissions = system.publishing.run(call.space, arrivals, partial(Intake(call.space).store, system.store))
    system.store.log.flush()
    counts = Counter(admission.status for admission in admissions)
    messages = [
        (admission.space, admission.data.source) for admission in admissions if isinstance(admission.data, MessageEvent)
    ]
    projected = wait and _projected(system, messages)
    return Published(
        accepted=counts[Status.ACCEPTED],
        duplicates=counts[Status.DUPLICATE],
        rejected=counts[Status.REJECTED],
        erased=counts[Status.ERASED],
        projected=projected,
        paused=_why_unread(system, messages) if wait and not projected else None,
        results=[EventResult.model_validate(admission._asdict()) for admission in admissions],
    )


def _why_unread(system: System, messages: Sequence[tuple[str, str]]) -> str | None:
    with suppress(Unavailable), system.database.connection() as connection:
        return why_unread(connection, {space for space, _ in messages})
    return None


def _projected(system: System, messages: Sequence[tuple[str, str]]) -> bool:
    """The events are in the log by now, so an outage is no error of the call."""
    try:
        with system.database.connection(routine=True) as connection:
            has_workers = workers(connection, [ENQUEUE.name])[ENQUEUE.name]
        read = not messages or _await_reading(system, messages, stands_in=not has_workers)
        _together(system, settle_decisions)
    except Unavailable:
        return False
    return read


def _together(system: System, step: Callable[[Store], None]) -> None:
    """Callers who each ran it would read the same records, and then wait for each other in Postgres."""

    def once(callers: Sequence[None]) -> Sequence[None]:
        step(system.store)
        return callers

    system.settling.run(step, [None], once)


def _enqueue(store: Store) -> None:
    catch_up(store, ENQUEUE)


def _await_reading(system: System, messages: Sequence[tuple[str, str]], *, stands_in: bool) -> bool:
    """Waits for these alone, not for an import that is under way beside them."""
    if not stands_in:
        _together(system, _enqueue)
    began = time.monotonic()
    while True:
        if stands_in:
            with _standing_in:
                if ingest(system, (), IngestOptions()).paused:
                    return False
        with system.database.connection(routine=True) as connection:
            is_read = not any_queued(connection, messages)
            outdated = spaces_outdated_by(connection, messages) if is_read else set()
        if outdated:
            Rechecker(system.store).finish(outdated, system.settings.patience)
        if is_read:
            return True
        if (waited := time.monotonic() - began) >= system.settings.patience or _why_unread(system, messages):
            return False
        time.sleep(min(0.01 + waited / 10, 0.25))


def _without_assumed_offset(given: object, check: Callable[[object], datetime]) -> datetime:
    """A time that came with no offset goes on without one, so that intake warns of what it assumes."""
    checked, leniency = check(given), Leniency()
    _TIME.validate_python(given, context=leniency)
    return checked.replace(tzinfo=None) if leniency.assumed_utc else checked


@MESSAGES.route("POST /messages", example={"text": "I moved to Lisbon in May", "sender": "Ivan"})
def add_message(
    call: Call,
    text: Annotated[str, Field(max_length=MAX_EVENT_BYTES)],
    sender: Annotated[Key, Field(description="The sender's name, which is also their id unless `sender_id` is given")],
    *,
    chat: Key = "default",
    id: Annotated[Key | None, Field(description="Give one to make a retry safe. By default, a new one")] = None,
    sender_id: Key | None = None,
    role: Literal["user", "assistant", "system"] = "user",
    sent_at: Annotated[Time, WrapValidator(_without_assumed_offset)] | None = None,
    reply_to: Key | None = None,
    wait: Wait = True,
) -> MessageReceipt:
    """Add one message, and get the facts that it gave."""
    id = id or secrets.token_hex(12)
    said_by = {"id": sender_id or sender, "name": sender, "role": role}
    event = {"chat": chat, "id": id, "sender": said_by, "text": text, "reply_to": reply_to}
    published = publish.function(call, [event | {"sent_at": sent_at or datetime.now(UTC)}], wait=wait)
    [result] = published.results
    if result.status is Status.REJECTED:
        raise InvalidInput(f"{result.reason}. It is kept as a dead letter")
    if result.status is Status.ERASED:
        raise Conflict("this message, or its chat or sender at that time, has been erased, so it is not stored")
    [found] = receipts_of(call, chat, [id], published.projected)
    return found.model_copy(update={"warnings": result.warnings})


def receipts_of(
    call: Call, chat: str, message_ids: Sequence[str], projected: bool, *, as_said: bool = False
) -> list[MessageReceipt]:
    """A message that was `projected` is read again if a late one has come before it since, and is then waited for."""
    system, space = call.system, call.space
    deadline = time.monotonic() + system.settings.patience
    while True:
        with system.database.snapshot() as connection:
            found = [receipt(connection, space, chat, message_id, as_said=as_said) for message_id in message_ids]
        pending = [(space, ids.message_source(space, chat, one.id)) for one in found if one.status == "pending"]
        if not (projected and pending and time.monotonic() < deadline):
            return found
        projected = _projected(system, pending)


@MESSAGES.route("GET /messages/receipt", example={"chat": "team", "id": "1"})
def get_receipt(call: Call, chat: Key, id: Key) -> MessageReceipt:
    """Tell what became of a message: pending, which facts, none, or failed and why."""
    with suppress(NotFound), call.system.database.snapshot() as connection:
        return receipt(connection, call.space, chat, id)
    catch_up(call.system.store, PROJECTION)  # for the dead letter of one that was rejected a moment ago
    with call.system.database.snapshot() as connection:
        return receipt(connection, call.space, chat, id)


@MESSAGES.route("GET /messages", example={"chat": "team"})
def list_messages(call: Call, chat: Key, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[Message]:
    """List a chat's messages, oldest first."""
    with call.system.database.connection() as connection:
        found = conversations.messages(connection, call.space, chat, after(cursor, 2), limit + 1)
    return page(found, limit, lambda message: (message.sent_at, message.seq))


@MESSAGES.route("GET /messages/around", example={"chat": "team", "id": "1"})
def get_conversation(
    call: Call, chat: Key, id: Key, *, reach: Annotated[int, Field(ge=0, le=100)] = 5
) -> Page[Message]:
    """Get a message with up to `reach` before it and after it."""
    with call.system.database.snapshot() as connection:
        visibility = visibility_of(connection, call.space, call.viewer) if call.viewer else None
        return Page(items=conversations.around(connection, call.space, chat, id, reach, visibility))


@MESSAGES.route("GET /chats")
def list_chats(
    call: Call,
    search: Annotated[str | None, Field(max_length=1000, description="A part of a title, an id or a name")] = None,
    *,
    chats: Annotated[Sequence[Key], Field(max_length=100, description="Only those with these ids")] = (),
    cursor: Cursor | None = None,
    limit: Limit = 100,
) -> Page[Chat]:
    """List the chats that have been read, with their titles."""
    with call.system.database.connection() as connection:
        found = conversations.chats(connection, call.space, (after(cursor, 1) or [""])[0], limit + 1, search, chats)
    return page(found, limit, lambda chat: [chat.chat])
