"""Waits until the views reflect what has been logged, and meanwhile runs the stages that have no worker."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from math import inf
from threading import Event

from retold.projections.db.database import Connection
from retold.projections.queues import leases, pauses, promoted
from retold.projections.queues.leases import ExtractionScope
from retold.projections.queues.message_queue import LIVE
from retold.projections.queues.presence import workers
from retold.schemas.errors import Misconfigured, RetoldError, Unavailable
from retold.streams.runtime.stage import BATCH, Stage, backlog, catch_up
from retold.streams.runtime.store import Store
from retold.streams.runtime.supervisor import Supervisor
from retold.streams.stages import custom
from retold.streams.stages.consolidation.due import CONSOLIDATION
from retold.streams.stages.extraction.batches import BatchReader
from retold.streams.stages.extraction.budget import OverBudget
from retold.streams.stages.extraction.queue import ENQUEUE
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.extraction.recheck import Rechecker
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
    pause = pauses.noted(connection, "extraction")
    return pause.cause if pause and pause.needs_operator and pause.recent else None


@dataclass
class CatchUp:
    """Waits for what was logged before it began, so that live traffic cannot keep it waiting."""

    store: Store
    scope: ExtractionScope
    reader: ChatReader | None  # None leaves all the reading to workers
    patience: float
    report: Report = unreported
    chats: frozenset[tuple[str, str]] | None = None  # the caller's: others are waited for only while nothing fails
    _asked: tuple[float, frozenset[str]] = (-inf, frozenset())

    def run(self) -> OverBudget | None:
        """Returns why it left messages unread, if it did."""
        store = self.store
        with Supervisor(store.database) as supervisor:
            projected = self._follow(supervisor, PROJECTION)  # it can index the messages meanwhile
            catch_up(store, ENQUEUE)  # all of it first, so that windows are full
            with store.database.connection(routine=True) as connection:
                began = pauses.clock(connection)
            fused = self._follow(supervisor, FUSION)
            over_budget = self._read(supervisor, began)
            Rechecker(store).finish(self._spaces, self.patience)
            self._await(supervisor, FUSION, fused)
            self._await(supervisor, PROJECTION, projected)
        catch_up(store, CONSOLIDATION)
        custom.catch_up_all(store)
        return over_budget

    @property
    def _alone(self) -> bool:
        """Whether no worker would read these messages."""
        return self.scope.own is not None or self.scope.run != LIVE

    @property
    def _spaces(self) -> Collection[str] | None:
        """The caller's. None stands for all."""
        return {space for space, _ in self.chats or self.scope.own or ()} or self.scope.spaces or None

    def _workers(self) -> frozenset[str]:
        """The stages that have a worker, and the extractors with which workers read, as of the last second."""
        if time.monotonic() > self._asked[0] + 1:
            with self.store.database.connection(routine=True) as connection:
                stages = [name for name, count in workers(connection, [FUSION.name, PROJECTION.name]).items() if count]
                self._asked = time.monotonic(), promoted.at_work(connection).union(stages)
        return self._asked[1]

    def _extractors(self) -> frozenset[str]:
        return self._workers().intersection(promoted.EXTRACTORS)

    def _follow(self, supervisor: Supervisor, stage: Stage) -> Event:
        """Runs the stage unless it has a worker, and not on each commit: few large steps cost less than many small."""
        task, stepped = supervisor.task_of(self.store, stage, least=BATCH), Event()

        def unless_a_worker_does() -> bool:
            if stage.name in self._workers():
                return False
            more = task()
            stepped.set()
            return more

        supervisor.add(stage.name, unless_a_worker_does, poll=_PACE)
        return stepped

    def _await(self, supervisor: Supervisor, stage: Stage, stepped: Event) -> None:
        self.store.log.flush()
        ends = self.store.log.ends(stage.topics)
        while left := sum(count for _, count in backlog(self.store, stage, ends).values()):
            self.report(stage.name, left)
            supervisor.check(self.patience)
            stepped.clear()
            supervisor.wake(stage.name)
            stepped.wait(0.02 if stage.name in self._workers() else 0.25)
        self.report(stage.name, 0)

    def _read(self, supervisor: Supervisor, began: datetime) -> OverBudget | None:
        """Waits for the messages that were queued before `began`, and reads those that no worker would."""
        reader, idle, stuck = self.reader, Event(), list[Misconfigured]()

        def read(reader: ChatReader) -> bool:
            was_busy, others = reader.busy, frozenset() if self._alone else self._extractors()
            reader.take_promoted_only(bool(others))
            more = reader.step(start=self.scope.extractor not in others)
            if was_busy and not more:
                idle.set()
            if isinstance(reader.trouble, Misconfigured) and not more:
                stuck.append(reader.trouble)
            return more

        with Supervisor(self.store.database) as reading:
            if reader:
                reading.resources.callback(reader.close, patience=2)
                reading.add("extraction", partial(read, reader), poll=0.05)
            progress_at, last = time.monotonic(), -1
            while True:
                asked_at, trouble = time.monotonic(), reader.trouble if reader else None
                # A space that waits for an extractor which nobody runs is not waited for.
                awaited = replace(self.scope, others=self._extractors())
                with self.store.database.connection(routine=True) as connection:
                    self.report("extraction", left := leases.waiting(connection, awaited, began))
                    if left and isinstance(trouble, OverBudget):
                        return trouble
                    if not left or self._only_others_fail(connection, awaited, trouble, began):
                        return None
                    if stuck:
                        raise stuck[0]
                    if left != last:
                        progress_at, last = time.monotonic(), left
                    if (waited := time.monotonic() - progress_at) > min(self.patience, _PACE):
                        self._give_up_if_stuck(connection, awaited, trouble, began, left, waited)
                supervisor.check(self.patience)
                reading.check(self.patience)
                idle.wait(0.05 + min(left / 5000, 0.1 + 50 * (time.monotonic() - asked_at)))
                idle.clear()

    def _only_others_fail(
        self, connection: Connection, awaited: ExtractionScope, trouble: RetoldError | None, began: datetime
    ) -> bool:
        if self.chats is None or not (trouble or pauses.noted(connection, "extraction")):
            return False
        return not leases.waiting(connection, replace(awaited, own=self.chats), began)

    def _give_up_if_stuck(
        self,
        connection: Connection,
        awaited: ExtractionScope,
        trouble: RetoldError | None,
        began: datetime,
        left: int,
        waited: float,
    ) -> None:
        """Waits on as long as someone is reading, however slow their model is."""
        idle = not leases.any_held(connection, awaited)
        pause = None if self._alone else pauses.noted(connection, "extraction")
        kept, cause = f"{left} messages are kept, and wait to be read", trouble and str(trouble)
        if pause and pause.noted_at > began and idle and not trouble:  # a worker has tried them
            if pause.needs_operator:
                raise Misconfigured(f"{kept}: {pause.cause}")
            cause = pause.cause
        if cause and waited > self.patience:
            raise Unavailable(f"{kept}: {cause}")
        if idle and not isinstance(self.reader, BatchReader) and waited > max(self.patience, _LEAST_PATIENCE):
            nobody = "nobody is reading them: see `retold status`, or finish the import with --batch"
            raise Unavailable(f"{kept}: {pause.cause if pause else nobody}")
