"""Reads many chats at once, so that one slow chat holds up no other."""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from threading import Thread

from retold.agents.extraction.hosted import HostedExtractor
from retold.agents.extraction.window import Extraction, Extractor
from retold.agents.memory import Memory
from retold.projections.facts.memory import RecentProfiles, StoredMemory
from retold.projections.queues import batches, leases
from retold.projections.queues.leases import LEASE_SECONDS, ExtractionScope, Lease, Scheduler
from retold.projections.queues.message_queue import LIVE
from retold.projections.queues.pauses import PauseNote
from retold.projections.queues.windows import Job, next_jobs
from retold.schemas.errors import RetoldError, Unavailable
from retold.streams.runtime.isolation import is_data_error, isolate, reason_for
from retold.streams.runtime.store import Store
from retold.streams.stages.extraction.budget import Budget, OverBudget
from retold.streams.stages.extraction.failures import Backoff, extract_isolating, probing
from retold.streams.stages.extraction.results import Result, record

log = logging.getLogger(__name__)

_LOCAL_CHATS = 64  # a local extractor is handed many short chats at once, to share a commit
_UNSTORABLE_DELAY = 600.0

Reading = Callable[[Result], None]


class ChatReader:
    """`step` does all the bookkeeping, on one thread. Other threads only run the extractor."""

    def __init__(
        self, store: Store, extractor: Extractor, scope: ExtractionScope, budget: Budget, wait: float = 0
    ) -> None:
        self.scope, self.budget, self.extractor = scope, budget, extractor
        self._store, self._scheduler = store, Scheduler(scope, extractor.window_size, wait)
        # A command that reads only its own messages tells its caller, and its trouble is nobody else's.
        shared = scope.run == LIVE and scope.own is None
        self._backoff = Backoff(PauseNote(store.database, "extraction") if shared else None)
        self._running: dict[Lease, float] = {}  # with the estimate of its cost
        self._tasks: SimpleQueue[tuple[Reading, Result] | None] = SimpleQueue()
        self._done: SimpleQueue[Result] = SimpleQueue()
        self._unrecorded: dict[Lease, Result] = {}
        self._profiles = RecentProfiles()
        self._threads = 0
        self._unread_since: float | None = None  # of the first window that was started since one was last read
        self._renewed_at = self._free_expired_at = 0.0

    @property
    def trouble(self) -> RetoldError | None:
        return self._backoff.cause

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def waited(self) -> float:
        """Seconds for which it has tried to read, and finished no window. A spent budget is no fault."""
        since = self._unread_since
        return 0 if since is None or isinstance(self.trouble, OverBudget) else time.monotonic() - since

    def step(self, *, start: bool = True) -> bool:
        """Logs finished windows and starts new ones. False if there was nothing to do."""
        retrying = bool(self._unrecorded)
        self._collect()
        if start and not retrying and self._may_start_first():
            self._start()
        self._record()
        if start and time.monotonic() >= self._backoff.paused_until:
            self._start()
        if time.monotonic() > self._free_expired_at:
            with self._store.database.connection() as connection:
                batches.free_expired(connection)
            self._free_expired_at = time.monotonic() + 600
        if self._running and time.monotonic() > self._renewed_at + LEASE_SECONDS / 4:
            with self._store.database.connection() as connection:
                leases.renew(connection, self._running)
            self._renewed_at = time.monotonic()
        return self.busy

    def _may_start_first(self) -> bool:
        """While chats wait for the model, a place that has come free need not stay empty until the commit."""
        full = bool(self.extractor.model) and len(self._running) >= self.extractor.concurrency
        smooth = not (self.trouble or any(result.error for result in self._unrecorded.values()))
        return full and smooth and not self.budget.binds

    def _collect(self) -> None:
        """Waits a moment for a window, and a moment more for others to share its commit."""
        deadline = time.monotonic() + 0.1
        with suppress(Empty):
            while len(self._unrecorded) < len(self._running):
                result = self._done.get(timeout=max(0, deadline - time.monotonic()))
                if result.error:
                    result.delay = self._backoff.delay_after(result.job.lease, result.error)
                self._unrecorded[result.job.lease] = result
                deadline = min(deadline, time.monotonic() + (0.005 if self.extractor.model else 0.1))

    def _record(self) -> None:
        if results := list(self._unrecorded.values()):
            isolate(results, self._commit, self._salvage)  # after an outage, the rest are kept for the next step
            self._backoff.pause_or_resume([result.error for result in results if result.error])

    def _commit(self, results: Sequence[Result], *, vet: bool = False) -> None:
        prices = self.budget.prices
        with self._store.commit(routine=True) as commit:
            record(commit, results, self.extractor, prices, vet=vet)
        for result in results:
            lease, calls = result.job.lease, result.extraction.model_calls
            del self._unrecorded[lease]
            paid = sum(prices.of(call.model).cost(call.usage, batched=call.batched) for call in calls)
            estimate = self._running.pop(lease)
            self.budget.pay(paid, estimate if calls else 0)
            self._backoff.count(result)
            if not result.error:
                self._unread_since = time.monotonic() if self._running else None

    def _salvage(self, result: Result, error: Exception) -> None:
        """Logs as much of a window as can be stored. If nothing can, its chat waits."""
        try:
            self._commit([result], vet=True)
        except Exception as second:
            if not is_data_error(second):
                raise
            result.error = Unavailable(f"a window cannot be stored: {reason_for(error, 'extraction')}")
            result.extraction, result.delay = Extraction(model_calls=result.extraction.model_calls), _UNSTORABLE_DELAY
            self._commit([result], vet=True)

    def take_promoted_only(self, only: bool) -> None:
        self._scheduler.scope = replace(self.scope, promoted_only=only)

    def _start(self) -> None:
        extractor, size = self.extractor, self.extractor.window_size
        if extractor.model:
            chats = extractor.concurrency - len(self._running) + len(self._unrecorded)
            messages = chats * size
        else:
            free = extractor.concurrency - len(self._running)
            chats, messages = _LOCAL_CHATS * (free > 0), free * size
        if chats <= 0:
            return
        with self._store.database.connection(routine=True) as connection:
            taken = self._scheduler.take(connection, chats, messages)
            if self._unread_since and not (taken or self._running or leases.waiting(connection, self.scope)):
                self._unread_since = None  # another has read what this one failed on
        if taken:
            self.release(self._dispatch(taken))

    def release(self, unused: Collection[Lease], delay: float = 0) -> None:
        if unused:
            with self._store.commit({lease.space for lease in unused}) as commit:
                leases.release(commit.connection, unused, delay)

    def _dispatch(self, taken: list[Lease]) -> list[Lease]:
        jobs: list[Job] = []

        def load(some: Sequence[Lease]) -> None:
            with self._store.database.snapshot(routine=True) as connection:
                jobs.extend(list(next_jobs(connection, some, self.extractor.window_size)))

        def give_up(lease: Lease, error: Exception) -> None:
            self.release([lease], _UNSTORABLE_DELAY)
            self._backoff.pause(Unavailable(f"a chat cannot be loaded: {reason_for(error, 'extraction')}"), 0)

        isolate(taken, load, give_up)
        try:
            for job in jobs:
                self.run(job, self._extract, self.afford(job, sum(self._running.values())))
        except OverBudget as error:
            if not self._running:  # otherwise, what is under way may turn out cheaper than expected
                self._backoff.pause(error, 2)
        return [lease for lease in taken if lease not in self._running]

    def afford(self, job: Job, committed: float, *, batched: bool = False) -> float:
        """The job's estimated cost. Raises `OverBudget` if it cannot be paid beside what is committed."""
        extractor = self.extractor
        if not (self.budget.binds and isinstance(extractor, HostedExtractor)):
            return 0
        try:
            calls = extractor.estimate(job.window, self.memory_of(job))
        except Exception as error:
            if not is_data_error(error):
                raise
            calls = []  # reading it will break in the same way, and find the message
        estimate = sum(self.budget.prices.of(extractor.model or "").cost(usage, batched=batched) for usage in calls)
        with self._store.database.connection() as connection:
            self.budget.check(connection, committed + estimate)
        return estimate

    def memory_of(self, job: Job) -> Memory:
        return StoredMemory(self._store.database, job.lease.space, self._profiles, job.run)

    def run(self, job: Job, task: Reading, estimate: float = 0) -> None:
        if isinstance(self.trouble, OverBudget):
            self._backoff.cause = None
        self._running[job.lease] = estimate
        self._unread_since = self._unread_since or time.monotonic()
        self._tasks.put((task, Result(job)))
        if self._threads < min(len(self._running), self.extractor.concurrency):
            self._threads += 1
            # A daemon, so that stopping never waits for a slow model.
            Thread(target=self._serve, name="extractor", daemon=True).start()

    def _serve(self) -> None:
        while work := self._tasks.get():
            task, result = work
            try:
                task(result)
            except RetoldError as error:
                result.error = error
            except Exception as error:
                log.exception("Extraction failed outside the extractor")
                result.error = Unavailable(f"extraction failed with {type(error).__name__}")
            self._done.put(result)

    def _extract(self, result: Result) -> None:
        extractor, job = self.extractor, result.job
        if isinstance(extractor, HostedExtractor) and self._backoff.keeps_failing(job.lease):
            extractor = probing(extractor, result)
        if job.window.messages:
            extract_isolating(extractor, job.window, self.memory_of(job), result.extraction)

    def close(self, patience: float = 0) -> None:
        """Logs the windows that finish in time, and frees the chats of the others."""
        deadline = time.monotonic() + patience
        with suppress(RetoldError):
            while self._running and time.monotonic() < deadline:
                self._collect()
                self._record()
        with suppress(RetoldError):
            self.release(self._running)
        for _ in range(self._threads):
            self._tasks.put(None)
