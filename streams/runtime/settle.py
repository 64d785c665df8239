"""Waits until the views reflect what has been logged, and meanwhile runs the stages that have no worker."""

import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime
from math import inf
from threading import Event

from retold.projections.db.database import Connection, scalar
from retold.schemas.errors import Misconfigured, RetoldError, Unavailable
from retold.streams.runtime import pauses
from retold.streams.runtime.presence import workers
from retold.streams.runtime.stage import BATCH, Stage, backlog, catch_up
from retold.streams.runtime.store import Store
from retold.streams.runtime.supervisor import Supervisor
from retold.streams.stages import custom
from retold.streams.stages.consolidation.due import CONSOLIDATION
from retold.streams.stages.extraction import leases, promoted
from retold.streams.stages.extraction.batches import BatchReader
from retold.streams.stages.extraction.budget import OverBudget
from retold.streams.stages.extraction.leases import ExtractionScope
from retold.streams.stages.extraction.queue import ENQUEUE, LIVE
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.fusion import FUSION
from retold.streams.stages.projection import PROJECTION

_PACE = 0.5  # seconds
_LEAST_PATIENCE = 10  # a reader needs a moment to start, and a dead one's leases to run out

Report = Callable[[str, int], None]
"""Is told a stage's name and how much it has left."""


def unreported(stage: str, left: int) -> None:
    """For a caller that shows no progress."""


def settle_decisions(store: Store) -> None:
    """For a command, so that its caller reads its own write."""
    catch_up(store, FUSION)
    catch_up(store, PROJECTION)
    catch_up(store, CONSOLIDATION)


def why_unread(connection: Connection, spaces: Collection[str]) -> str | None:
    """For a caller whose messages are queued: why they will stay so until an operator acts, if they will."""
    if stalled := promoted.stalled(connection, spaces):
        return stalled[0].cause
    noted, now = pauses.noted(connection, "extraction"), scalar(connection, "SELECT now()")
    lasting = noted and noted.needs_operator and (now - noted.noted_at).total_seconds() < pauses.MAX_WAIT
    return noted.cause if noted and lasting else None


@dataclass
class Settling:
    """Waits for what was logged before it began, so that live traffic cannot keep it waiting."""

    store: Store
    scope: ExtractionScope
    reader: ChatReader | None  # None leaves all the reading to workers
    patience: float
    report: Report = unreported
    chats: frozenset[tuple[str, str]] | None = None  # the caller's: others are waited for only while nothing fails
    _staffing: dict[str, tuple[float, bool]] = field(default_factory=dict)
    _at_work: tuple[float, frozenset[str]] = (-inf, frozenset())
    _stepped: dict[str, Event] = field(default_factory=lambda: {FUSION.name: Event(), PROJECTION.name: Event()})

    def run(self) -> OverBudget | None:
        """Returns why it left messages unread, if it did."""
        store = self.store
        with Supervisor(store.database) as supervisor:
            self._follow(supervisor, PROJECTION)  # it can index the messages meanwhile
            catch_up(store, ENQUEUE)  # all of it first, so that windows are full
            with store.database.connection() as connection:
                began = scalar(connection, "SELECT clock_timestamp()")
            self._follow(supervisor, FUSION)
            pause = self._read(supervisor, began)
            for stage in (FUSION, PROJECTION):
                self._await(supervisor, stage)
        catch_up(store, CONSOLIDATION)
        custom.catch_up_all(store)
        return pause

    def _staffed(self, stage: str) -> bool:
        asked_at, staffed = self._staffing.get(stage, (-inf, False))
        if time.monotonic() > asked_at + 1:
            with self.store.database.connection() as connection:
                staffed = bool(workers(connection, [stage])[stage])
            self._staffing[stage] = time.monotonic(), staffed
        return staffed

    def _follow(self, supervisor: Supervisor, stage: Stage) -> None:
        """Runs the stage unless it has a worker, and not on each commit: few large steps cost less than many small."""
        task = supervisor.task_of(self.store, stage, least=BATCH)

        def unless_staffed() -> bool:
            if self._staffed(stage.name):
                return False
            more = task()
            self._stepped[stage.name].set()
            return more

        supervisor.add(stage.name, unless_staffed, poll=_PACE)

    def _readers(self) -> frozenset[str]:
        """The extractors with which workers read."""
        asked_at, found = self._at_work
        if time.monotonic() > asked_at + 1:
            with self.store.database.connection() as connection:
                self._at_work = time.monotonic(), (found := promoted.at_work(connection))
        return found

    def _read(self, supervisor: Supervisor, began: datetime) -> OverBudget | None:
        reader, scope = self.reader, self.scope
        ours, idle, stuck = scope.own is not None or scope.run != LIVE, Event(), list[Misconfigured]()

        def read() -> bool:
            assert reader
            was_busy, others = reader.busy, frozenset() if ours else self._readers()
            reader.take_promoted_only(bool(others))
            more = reader.step(start=scope.extractor not in others)
            if was_busy and not more:
                idle.set()
            if isinstance(reader.trouble, Misconfigured) and not more:
                stuck.append(reader.trouble)
            return more

        with ExitStack() as stack:
            if reader:
                stack.callback(reader.close, patience=2)
            reading = stack.enter_context(Supervisor(self.store.database))
            if reader:
                reading.add("extraction", read, poll=0.05)
            progress_at, last = time.monotonic(), -1
            while True:
                asked_at, trouble = time.monotonic(), reader.trouble if reader else None
                # A space that waits for an extractor which nobody runs is not waited for.
                awaited = scope if scope.run != LIVE else replace(scope, others=self._readers())
                with self.store.database.connection() as connection:
                    left = leases.waiting(connection, awaited, began)
                self.report("extraction", left)
                if not left:
                    return None
                if isinstance(trouble, OverBudget):
                    return trouble
                if self._only_others_fail(awaited, trouble, began):
                    return None
                if stuck:
                    raise stuck[0]
                if left != last:
                    progress_at, last = time.monotonic(), left
                if (waited := time.monotonic() - progress_at) > min(self.patience, _PACE):
                    self._give_up_if_stuck(awaited, trouble, left, waited, None if ours else began)
                supervisor.check(self.patience)
                reading.check(self.patience)
                idle.wait(0.05 + min(left / 5000, 0.1 + 50 * (time.monotonic() - asked_at)))
                idle.clear()

    def _only_others_fail(self, awaited: ExtractionScope, trouble: RetoldError | None, began: datetime) -> bool:
        with self.store.database.connection() as connection:
            if self.chats is None or not (trouble or pauses.noted(connection, "extraction")):
                return False
            return not leases.waiting(connection, replace(awaited, own=self.chats), began)

    def _give_up_if_stuck(
        self, awaited: ExtractionScope, trouble: RetoldError | None, left: int, waited: float, began: datetime | None
    ) -> None:
        """Waits on as long as someone is reading, however slow their model is. With `began`, workers may be."""
        with self.store.database.connection() as connection:
            idle, noted = not leases.any_held(connection, awaited), pauses.noted(connection, "extraction")
        kept, theirs = f"{left} messages are kept, and wait to be read", None
        if noted and began and noted.noted_at > began and idle and not trouble:
            if noted.needs_operator:
                raise Misconfigured(f"{kept}: {noted.cause}")
            theirs = noted.cause
        if (cause := trouble or theirs) and waited > self.patience:
            raise Unavailable(f"{kept}: {cause}")
        if idle and not isinstance(self.reader, BatchReader) and waited > max(self.patience, _LEAST_PATIENCE):
            nobody = "nobody is reading them: see `retold status`, or finish the import with --batch"
            raise Unavailable(f"{kept}: {noted.cause if noted and began else nobody}")

    def _await(self, supervisor: Supervisor, stage: Stage) -> None:
        self.store.log.flush()
        ends, stepped = self.store.log.ends(stage.topics), self._stepped[stage.name]
        while left := sum(count for _, count in backlog(self.store, stage, ends).values()):
            self.report(stage.name, left)
            supervisor.check(self.patience)
            stepped.clear()
            supervisor.wake(stage.name)
            stepped.wait(0.02 if self._staffed(stage.name) else 0.25)
        self.report(stage.name, 0)
