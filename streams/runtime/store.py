"""The database and the log together, and the one commit through which everything is written."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from retold.projections import commits, registry
from retold.projections.db.database import (
    Connection,
    Database,
    clock,
    lock_spaces,
    plan_afresh,
)
from retold.schemas.errors import TooLarge
from retold.schemas.events.claims import ErasureRequested
from retold.schemas.events.decisions import RowsErased
from retold.schemas.events.envelope import MAX_STORED_BYTES, Draft, Event, encode
from retold.streams.log import sequences
from retold.streams.log.interface import Log
from retold.streams.runtime import recent

if TYPE_CHECKING:
    from retold.agents.sources.mapping import Mapper


class Input(NamedTuple):
    """What metrics and traces are told of something that a commit has applied."""

    since: float | None  # Unix seconds: from when it was there for the stage to take
    traceparent: str | None


@dataclass
class Commit:
    connection: Connection
    drafts: list[Draft] = field(default_factory=list)
    audited: bool = False
    """Set it for a caller who reads its own tool calls back. They are otherwise left to the projection stage."""
    stage: str | None = None
    inputs: list[Input] = field(default_factory=list)
    began: float = field(default_factory=time.time)

    def lock(self, spaces: Iterable[str]) -> None:
        """Comes before anything else that the commit reads of these spaces."""
        lock_spaces(self.connection, spaces)

    def take_time(self) -> None:
        """For work that may compute for long between two statements."""
        commits.allow_long_pauses(self.connection)

    @cached_property
    def now(self) -> datetime:
        """The database's clock, so that all processes stamp by one."""
        return clock(self.connection)

    def emit(self, *drafts: Draft) -> None:
        self.drafts += drafts

    def emit_once(self, *letters: Draft) -> None:
        """For dead letters that several stages, or a replay, may each come upon."""
        if letters:
            self.lock(letter.space for letter in letters)
            self.emit(*commits.unrecorded(self.connection, [letter for letter in letters if letter not in self.drafts]))


@dataclass(frozen=True)
class Store:
    database: Database
    log: Log
    custom: registry.CustomProjections = field(default_factory=registry.CustomProjections)
    sources: "Callable[[], Mapping[str, Mapper]]" = dict
    """By name, as their file defines them now."""
    observers: Sequence[Callable[[Commit], None]] = ()
    """Each is shown every commit that has taken effect."""

    @contextmanager
    def commit(
        self, spaces: Collection[str] = (), *, holds_barrier: bool = False, routine: bool = False
    ) -> Iterator[Commit]:
        """One transaction for the caller's own rows and offsets, the new events, and the state that they set.

        `holds_barrier` is for the one who holds the write barrier.
        """
        while True:
            with self.database.transaction(routine=routine) as connection:
                if holds_barrier or commits.pass_barrier(connection):
                    commit = Commit(connection)
                    commit.lock(spaces)
                    yield commit
                    self._store(commit)
                    break
            from retold.streams.runtime.opening import catch_up_with_log  # a rebuild, which commits in its turn

            catch_up_with_log(self)
        for observe in self.observers:
            observe(commit)

    def _store(self, commit: Commit) -> None:
        connection = commit.connection
        if events := _numbered(commit):
            encoded = [(event, fitting(event)) for event in events]
            registry.project(
                connection, (*registry.INLINE, registry.AUDIT) if commit.audited else registry.INLINE, events
            )
            for space, erasure_id in _erasures_in(events):
                plan_afresh(connection)
                registry.erase(connection, space, [erasure_id])
            self.log.append(connection, encoded)
            self.database.logged += len(events)
            recent.keep(encoded)

    def close(self) -> None:
        self.log.close()
        self.database.close()


def fitting(event: Event) -> bytes:
    if len(body := encode(event)) > MAX_STORED_BYTES:
        size = f"{len(body):,} bytes, and the log takes {MAX_STORED_BYTES:,}"
        raise TooLarge(f"stored as {event.data.NAME} it would take {size}; split or shorten it")
    return body


def _numbered(commit: Commit) -> list[Event]:
    streams = [(draft.data.TOPIC, draft.stream) for draft in commit.drafts]
    last = sequences.reserve(commit.connection, Counter(streams)) if streams else {}
    events = []
    for draft, stream in zip(commit.drafts, streams, strict=True):
        last[stream] += 1
        at = draft.time or commit.now
        events.append(Event(draft.space, draft.id, *stream, last[stream], at, draft.data, draft.traceparent))
    return events


def _erasures_in(events: Sequence[Event]) -> Iterable[tuple[str, str]]:
    return dict.fromkeys(
        (e.space, e.data.erasure_id) for e in events if isinstance(e.data, ErasureRequested | RowsErased)
    )
