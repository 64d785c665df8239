"""Appends inbound events, and waits until the views reflect them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from pydantic import Field

from retold.agents.extraction.window import Extractor
from retold.features.memory.consolidate import follow_up
from retold.importers.options import Tally
from retold.projections.db.database import scalar
from retold.schemas.base import Frozen
from retold.schemas.errors import Misconfigured
from retold.schemas.events.messages import MessageEvent
from retold.schemas.inbound import DEFAULT_SPACE
from retold.streams.runtime.presence import workers
from retold.streams.runtime.settle import Report, Settling, unreported
from retold.streams.runtime.store import Commit
from retold.streams.stages.extraction import leases, outcomes, promoted
from retold.streams.stages.extraction.batches import BatchReader, free_expired
from retold.streams.stages.extraction.leases import ExtractionScope
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.intake import Admission, Arrival, Intake, Status
from retold.system import System

_EVENTS_A_COMMIT, _BYTES_A_COMMIT = 2000, 8 * 1024 * 1024
_MAX_WARNINGS = 20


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
    failures: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def including(self, tally: Tally) -> "Ingested":
        """With what the importers settled before intake."""
        warnings = (*tally.warnings, *self.warnings)
        more = {"skipped": dict(tally.skipped), "failures": tuple(tally.failures), "warnings": warnings}
        return self.model_copy(update=more | {"duplicates": self.duplicates + tally.repeated})


def in_batches(arrivals: Iterable[Arrival]) -> Iterator[list[Arrival]]:
    batch: list[Arrival] = []
    size = 0
    for arrival in arrivals:
        batch.append(arrival)
        size += len(arrival.body)
        if len(batch) >= _EVENTS_A_COMMIT or size >= _BYTES_A_COMMIT:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def ingest(
    system: System,
    arrivals: Iterable[Arrival],
    options: IngestOptions,
    on_rejected: Callable[[str, str], None] = lambda location, reason: None,
    report: Report = unreported,
) -> Ingested:
    """Raises `NothingRead` if the extractor failed on every message."""
    store, name = system.store, options.extractor or system.settings.extractor
    exclusive = options.batch or options.max_cost is not None
    # What this command was told to do in its own way is kept from workers, and from other commands.
    reserving = exclusive or name != system.settings.extractor
    extractor = _extractor(system, name, options, needed=reserving)

    door, counts, chats = Intake(options.space, options.zone), Counter[Status](), set[tuple[str, str]]()
    sources: dict[str, set[str]] = defaultdict(set)
    warnings: dict[str, None] = {}

    def reserve(commit: Commit, admissions: list[Admission]) -> None:
        named = {(each.space, each.data.chat) for each in admissions if isinstance(each.data, MessageEvent)}
        leases.reserve(commit.connection, sorted(named), name if reserving else None, exclusive)
        chats.update(named)

    for batch in in_batches(arrivals):
        for arrival, admission in zip(batch, door.store(store, batch, reserve), strict=True):
            counts[admission.status] += 1
            if len(warnings) < _MAX_WARNINGS:
                warnings.update(dict.fromkeys(admission.warnings))
            if isinstance(admission.data, MessageEvent):
                sources[admission.space].add(admission.data.source)
            if admission.status is Status.REJECTED:
                on_rejected(arrival.location, admission.reason or "")
    store.log.flush()
    summary = Ingested(
        accepted=counts[Status.ACCEPTED],
        duplicates=counts[Status.DUPLICATE],
        rejected=counts[Status.REJECTED],
        erased=counts[Status.ERASED],
        warnings=tuple(warnings),
    )
    if not options.wait:
        return summary

    scope, budget = ExtractionScope(name, own=frozenset(chats) if reserving else None), system.budget(options.max_cost)
    if extractor and not options.batch:
        free_expired(store, extractor, chats)
    reader = (BatchReader if options.batch else ChatReader)(store, extractor, scope, budget) if extractor else None
    own = frozenset(chats) if counts else None  # with no input, it is asked to read whatever waits
    pause = Settling(store, scope, reader, system.settings.patience, report, own).run()
    follow_up(system, report)
    with store.database.connection() as connection:
        leases.unreserve_finished(connection, sorted(chats) if reserving else [])
        waiting = leases.waiting(connection, scope) if pause else 0
        stalled = promoted.stalled(connection, sources, also=name)
        unread = "SELECT count(*) FROM queue WHERE run = '' AND space = ANY (%s)"
        waiting += scalar(connection, unread, [each.space for each in stalled]) if stalled else 0
        outcome = outcomes.of_messages(connection, sources)
    paused = str(pause) if pause else stalled[0].cause if stalled else None
    summary = summary.model_copy(
        update={"failed": outcome.failed, "cost": round(budget.spent, 6), "waiting": waiting, "paused": paused}
    )
    if outcome.all_failed and not paused:
        raise outcomes.NothingRead(outcome.failed, summary)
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
