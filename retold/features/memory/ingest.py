"""Appends inbound events, and waits until the views reflect them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from math import ceil
from tempfile import SpooledTemporaryFile
from typing import IO, Any
from zoneinfo import ZoneInfo

import orjson
from pydantic import Field

from retold.agents.extraction.window import Extractor
from retold.agents.intake import read_event
from retold.features.memory.consolidate import follow_up
from retold.importers.options import Tally
from retold.projections.claims.readings import any_failed
from retold.projections.db.database import Connection, pages
from retold.projections.queues import leases, outcomes, promoted
from retold.projections.queues.leases import ExtractionScope
from retold.projections.queues.message_queue import unread_messages
from retold.projections.queues.outcomes import Outcome
from retold.projections.queues.presence import workers
from retold.schemas.base import Frozen
from retold.schemas.errors import Forbidden, InvalidInput, Misconfigured, RetoldError
from retold.schemas.events.messages import MessageEvent
from retold.schemas.inbound import DEFAULT_SPACE
from retold.streams.runtime.settle import CatchUp, Report, unreported
from retold.streams.runtime.store import Commit
from retold.streams.stages.extraction.batches import BatchReader, free_expired
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.intake import Admission, Arrival, Intake, Status
from retold.system import System

_EVENTS_A_COMMIT, _BYTES_A_COMMIT = 2000, 8 * 1024 * 1024
_MAX_WARNINGS = 20
_SOURCES_IN_MEMORY = 200_000


@dataclass(frozen=True)
class IngestOptions:
    space: str = DEFAULT_SPACE
    zone: ZoneInfo | None = None
    extractor: str | None = None
    wait: bool = True
    max_cost: float | None = None
    batch: bool = False


class Ingested(Frozen):
    accepted: int
    duplicates: int
    rejected: int
    erased: int
    failed: int = Field(default=0, description="Messages that the extractor could not read. They are dead letters")
    cost: float = 0
    waiting: int | None = None
    paused: str | None = None
    skipped: dict[str, int] = Field(default_factory=dict)
    other_spaces: dict[str, int] = Field(default_factory=dict, description="The events that named another space")
    failures: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def including(self, tally: Tally) -> "Ingested":
        """With what the importers settled before intake."""
        warnings = (*tally.warnings, *self.warnings)
        more = {"skipped": dict(tally.skipped), "failures": tuple(tally.failures), "warnings": warnings}
        counts = {"duplicates": self.duplicates + tally.repeated, "erased": self.erased + tally.erased}
        return self.model_copy(update=more | counts)


class NothingRead(RetoldError):
    """The extractor failed on every message. `summary` is what the operation would have returned."""

    def __init__(self, failed: int, summary: Any) -> None:
        super().__init__(
            f"the extractor could read none of the messages; {failed:,} are kept as dead letters, with the reasons: "
            "see `retold dead-letters` or list_dead_letters"
        )
        self.summary = summary


class _Sources:
    """The sources of an import's messages. They go to a file, so that memory does not grow with the import."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._count = file, 0
        self.spaces: set[str] = set()

    def add(self, space: str, source: str) -> None:
        self._file.write(orjson.dumps((space, source), option=orjson.OPT_APPEND_NEWLINE))
        self._count += 1
        self.spaces.add(space)

    def outcome(self, connection: Connection) -> Outcome:
        """Counts a part at a time. The parts go by hash, so that a message that came twice counts once."""
        parts = ceil(self._count / _SOURCES_IN_MEMORY) if any_failed(connection, self.spaces) else 0
        failed = tried = 0
        for part in range(parts):
            self._file.seek(0)
            sources: dict[str, set[str]] = defaultdict(set)
            for space, source in (orjson.loads(line) for line in self._file if hash(line) % parts == part):
                sources[space].add(source)
            found = outcomes.of_messages(connection, sources)
            failed, tried = failed + found.failed, tried + found.tried
        return Outcome(failed, tried)


def in_batches(arrivals: Iterable[Arrival]) -> Iterator[list[Arrival]]:
    left = iter(arrivals)

    def run(first: Arrival) -> Iterator[Arrival]:
        for arrival in chain([first], left):
            yield arrival
            if arrival.ends_batch:
                return

    for first in left:
        yield from pages(run(first), lambda arrival: len(arrival.body), _EVENTS_A_COMMIT, _BYTES_A_COMMIT)


def ingest(
    system: System,
    arrivals: Iterable[Arrival],
    options: IngestOptions,
    on_rejected: Callable[[str, str], None] = lambda location, reason: None,
    report: Report = unreported,
) -> Ingested:
    """Raises `NothingRead` if the extractor failed on every message."""
    with SpooledTemporaryFile(max_size=1024 * 1024) as file:
        return _ingest(system, arrivals, options, on_rejected, report, _Sources(file))


def _ingest(
    system: System,
    arrivals: Iterable[Arrival],
    options: IngestOptions,
    on_rejected: Callable[[str, str], None],
    report: Report,
    sources: _Sources,
) -> Ingested:
    store, name = system.store, options.extractor or system.settings.extractor
    exclusive = options.batch or options.max_cost is not None
    # What this command was told to do in its own way is kept from workers, and from other commands.
    reserving = exclusive or name != system.settings.extractor
    extractor = _extractor(system, name, options, needed=reserving)

    intake, counts, chats = Intake(options.space, options.zone), Counter[Status](), set[tuple[str, str]]()
    warnings: dict[str, None] = {}
    spaces = Counter[str]()

    def reserve(commit: Commit, admissions: list[Admission]) -> None:
        named = {
            (admission.space, admission.data.chat)
            for admission in admissions
            if isinstance(admission.data, MessageEvent)
        }
        leases.reserve(commit.connection, sorted(named), name if reserving else None, exclusive)
        chats.update(named)

    for batch in in_batches(arrivals):
        for arrival, admission in zip(batch, intake.store(store, batch, reserve), strict=True):
            counts[admission.status] += 1
            spaces[admission.space] += 1
            if len(warnings) < _MAX_WARNINGS:
                warnings.update(dict.fromkeys(admission.warnings))
            if isinstance(admission.data, MessageEvent):
                sources.add(admission.space, admission.data.source)
            if admission.status is Status.REJECTED:
                on_rejected(arrival.location, admission.reason or "")
    store.log.flush()
    summary = Ingested(
        accepted=counts[Status.ACCEPTED],
        duplicates=counts[Status.DUPLICATE],
        rejected=counts[Status.REJECTED],
        erased=counts[Status.ERASED],
        other_spaces={space: count for space, count in spaces.items() if space != options.space},
        warnings=tuple(warnings),
    )
    if not options.wait:
        return summary

    scope, budget = ExtractionScope(name, own=frozenset(chats) if reserving else None), system.budget(options.max_cost)
    if extractor and not options.batch:
        free_expired(store, extractor, chats)
    reader = (BatchReader if options.batch else ChatReader)(store, extractor, scope, budget) if extractor else None
    own = frozenset(chats) if counts else None  # with no input, it is asked to read whatever waits
    pause = CatchUp(store, scope, reader, system.settings.patience, report, own).run()
    follow_up(system, report)
    with store.database.connection() as connection:
        leases.unreserve_finished(connection, sorted(chats) if reserving else [])
        waiting = leases.waiting(connection, scope) if pause else 0
        stalled = promoted.stalled(connection, sources.spaces, also=name)
        waiting += sum(unread_messages(connection, stall.space) for stall in stalled)
        outcome = sources.outcome(connection)
    paused = str(pause) if pause else stalled[0].cause if stalled else None
    summary = summary.model_copy(
        update={"failed": outcome.failed, "cost": round(budget.spent, 6), "waiting": waiting, "paused": paused}
    )
    if outcome.all_failed and not paused:
        raise NothingRead(outcome.failed, summary)
    return summary


def _extractor(system: System, name: str, options: IngestOptions, *, needed: bool) -> Extractor | None:
    """Opened before anything is stored, so that a missing key stops the command at once."""
    if options.batch and name != "claude":
        raise Misconfigured("--batch uses Anthropic's Message Batches; add --extractor claude")
    try:
        return system.extractor(name) if options.wait else None
    except Misconfigured:
        with system.database.connection() as connection:
            if needed or not workers(connection, ["extraction"])["extraction"]:
                raise
        return None  # the workers have the key


def confined(arrivals: Iterable[Arrival], space: str | None) -> Iterator[Arrival]:
    """Stops at an event that names another space: not even its dead letter may go there."""
    for arrival in arrivals:
        if space is not None:
            with suppress(InvalidInput):  # what cannot be read stays in the caller's space
                if (named := read_event(arrival.body).get("space")) is not None and str(named) != space:
                    raise Forbidden(f"{arrival.location} is for another space, and this key is for {space!r} alone")
        yield arrival
