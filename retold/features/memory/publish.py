"""Appends a few inbound events for a program, and tells what became of each."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from threading import Lock

from pydantic import Field

from retold.agents.intake import read_json
from retold.features.memory.ingest import IngestOptions, ingest
from retold.projections.db.database import arrays
from retold.schemas.base import Frozen
from retold.schemas.errors import Forbidden, InvalidInput, TooLarge, Unavailable
from retold.schemas.events.messages import MessageEvent
from retold.streams.runtime.presence import workers
from retold.streams.runtime.settle import settle_decisions, why_unread
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.extraction.queue import ENQUEUE
from retold.streams.stages.intake import Arrival, Intake, Status
from retold.system import System

MAX_EVENTS = 1000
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


def confined(arrivals: Iterable[Arrival], space: str | None) -> Iterator[Arrival]:
    """Stops at an event that names another space: not even its dead letter may go there."""
    for arrival in arrivals:
        if space is not None:
            with suppress(InvalidInput):  # what cannot be read stays in the caller's space
                if (named := read_json(arrival.body).get("space")) is not None and str(named) != space:
                    raise Forbidden(f"{arrival.location} is for another space, and this key is for {space!r} alone")
        yield arrival


def publish(system: System, space: str, bodies: Sequence[bytes], *, wait: bool, only: str | None = None) -> Published:
    """`only` is the one space that the events may name."""
    if len(bodies) > MAX_EVENTS:
        raise TooLarge(f"{len(bodies):,} events came at once; send at most {MAX_EVENTS:,}")
    arrivals = list(confined((Arrival(f"events[{n}]", body) for n, body in enumerate(bodies)), only))
    admissions = Intake(space).store(system.store, arrivals)
    system.store.log.flush()
    counts = Counter(each.status for each in admissions)
    messages = [(each.space, each.data.source) for each in admissions if isinstance(each.data, MessageEvent)]
    projected = wait and _projected(system, messages)
    return Published(
        accepted=counts[Status.ACCEPTED],
        duplicates=counts[Status.DUPLICATE],
        rejected=counts[Status.REJECTED],
        erased=counts[Status.ERASED],
        projected=projected,
        paused=_why_unread(system, messages) if wait and not projected else None,
        results=[EventResult.model_validate(each._asdict()) for each in admissions],
    )


def _why_unread(system: System, messages: Sequence[tuple[str, str]]) -> str | None:
    with suppress(Unavailable), system.database.connection() as connection:
        return why_unread(connection, {space for space, _ in messages})
    return None


def _projected(system: System, messages: Sequence[tuple[str, str]]) -> bool:
    """The events are in the log by now, so an outage is no error of the call."""
    try:
        with system.database.connection() as connection:
            staffed = workers(connection, [ENQUEUE.name])[ENQUEUE.name]
        if messages and not staffed:
            with _standing_in:
                return not ingest(system, (), IngestOptions()).paused and _await_reading(system, messages)
        read = not messages or _await_reading(system, messages)
        settle_decisions(system.store)
    except Unavailable:
        return False
    return read


def _await_reading(system: System, messages: Sequence[tuple[str, str]]) -> bool:
    """Waits for these alone, not for an import that is under way beside them."""
    catch_up(system.store, ENQUEUE)
    query = """SELECT FROM unnest(%b::text[], %b::text[]) AS s (space, source), LATERAL (
               SELECT FROM queue WHERE space = s.space AND source = s.source AND run = '' OFFSET 0) q LIMIT 1"""
    began = time.monotonic()
    while True:
        with system.database.connection() as connection:
            if not connection.execute(query, arrays(messages)).rowcount:
                return True
        if (waited := time.monotonic() - began) >= system.settings.patience or _why_unread(system, messages):
            return False
        time.sleep(min(0.01 + waited / 10, 0.25))
