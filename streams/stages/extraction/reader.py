"""Reads many chats at once, so that one slow chat holds up no other."""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from queue import Empty, SimpleQueue
from threading import Thread

from retold.agents.extraction.hosted import HostedExtractor
from retold.agents.extraction.window import LOOKBACK, Extraction, Extractor, Window
from retold.agents.memory import Memory
from retold.projections.facts.memory import RecentProfiles, StoredMemory
from retold.schemas.errors import Misconfigured, RetoldError, Unavailable
from retold.schemas.usage import Usage
from retold.streams.runtime.isolation import is_data_error, isolate, reason_for
from retold.streams.runtime.pauses import MAX_WAIT, PauseNote, wait_after
from retold.streams.runtime.store import Store
from retold.streams.stages.extraction import leases
from retold.streams.stages.extraction.budget import Budget, OverBudget
from retold.streams.stages.extraction.leases import LEASE_SECONDS, ExtractionScope, Lease
from retold.streams.stages.extraction.queue import LIVE, free_batched
from retold.streams.stages.extraction.results import Result, record
from retold.streams.stages.extraction.turns import Turns
from retold.streams.stages.extraction.windows import Job, next_jobs

log = logging.getLogger(__name__)

_LOCAL_CHATS = 64  # a local extractor is handed many short chats at once, to share a commit
_UNSTORABLE_REST = 600.0
_EXPIRED = "sent_at < now() - interval '30 days'"  # Anthropic keeps a batch's results for 29

Reading = Callable[[Result], None]


class ChatReader:
    """`step` does all the bookkeeping, on one thread. Other threads only run the extractor."""

    def __init__(
        self, store: Store, extractor: Extractor, scope: ExtractionScope, budget: Budget, wait: float = 0
    ) -> None:
        self.scope, self.budget, self.extractor = scope, budget, extractor
        self.trouble: RetoldError | None = None  # why it cannot go on just now
        self._store, self._turns = store, Turns(scope, extractor.window_size, wait)
        self._running: dict[Lease, float] = {}  # with the estimate of its cost
        self._tasks: SimpleQueue[tuple[Reading, Result] | None] = SimpleQueue()
        self._done: SimpleQueue[Result] = SimpleQueue()
        self._unrecorded: list[Result] = []
        self._profiles = RecentProfiles()
        self._threads = 0
        self._renewed_at = self._paused_until = self._failed_at = self._free_expired_at = 0.0
        self._failures: dict[tuple[str, ...], int] = {}  # in a row, of each chat
        self._streak: set[tuple[str, ...]] = set()  # the chats that have failed since any succeeded
        # A command that reads only its own messages tells its caller, and its trouble is nobody else's.
        self._note = PauseNote(store.database, "extraction") if scope.run == LIVE and scope.own is None else None

    @property
    def busy(self) -> bool:
        return bool(self._running)

    def step(self, *, start: bool = True) -> bool:
        """Logs finished windows and starts new ones. False if there was nothing to do."""
        owed = bool(self._unrecorded)
        self._collect()
        if start and not owed and self._may_start_first():
            self._start()
        self._record()
        if start and time.monotonic() >= self._paused_until:
            self._start()
        if time.monotonic() > self._free_expired_at:
            with self._store.database.connection() as connection:
                free_batched(connection, _EXPIRED)
            self._free_expired_at = time.monotonic() + 600
        if self._running and time.monotonic() > self._renewed_at + LEASE_SECONDS / 4:
            with self._store.database.connection() as connection:
                leases.renew(connection, self._running)
            self._renewed_at = time.monotonic()
        return self.busy

    def _may_start_first(self) -> bool:
        """While chats wait for the model, a place that has come free need not stay empty until the commit."""
        full = bool(self.extractor.model) and len(self._running) >= self.extractor.concurrency
        smooth = not (self.trouble or any(each.error for each in self._unrecorded))
        return full and smooth and not self.budget.binds

    def _collect(self) -> None:
        """Waits a moment for a window, and a moment more for others to share its commit."""
        deadline = time.monotonic() + 0.1
        with suppress(Empty):
            while len(self._unrecorded) < len(self._running):
                self._unrecorded.append(self._done.get(timeout=max(0, deadline - time.monotonic())))
                deadline = min(deadline, time.monotonic() + (0.005 if self.extractor.model else 0.1))

    def _record(self) -> None:
        if not (results := list(self._unrecorded)):
            return
        for result in results:
            if result.error:
                asked = getattr(result.error, "retry_after", None)
                result.rest = asked or wait_after(self._failures.get(result.job.lease[:3], 0) + 1)
        isolate(results, self._commit, self._salvage)  # after an outage, the rest are kept for the next step
        errors = [result.error for result in results if result.error]
        if errors:
            # A chat that keeps failing rests alone. The more that fail with no success between, the longer all wait.
            asked = max(getattr(error, "retry_after", None) or 0 for error in errors)
            self._pause(errors[0], asked or (wait_after(len(self._streak) - 1) if len(self._streak) > 1 else 0))
        elif not isinstance(self.trouble, OverBudget):
            self.trouble = None
            if self._note and time.monotonic() > self._failed_at + 2 * MAX_WAIT:
                self._failures.clear()  # those chats have not failed again, so another reader has read them
            if self._note and not self._failures:
                self._note.clear()

    def _commit(self, results: Sequence[Result], *, vet: bool = False) -> None:
        prices = self.budget.prices
        with self._store.commit() as commit:
            record(commit, results, self.extractor, prices, vet=vet)
        for result in results:
            lease, calls = result.job.lease, result.extraction.model_calls
            self._unrecorded = [each for each in self._unrecorded if each.job.lease != lease]
            paid = sum(prices.of(call.model).cost(call.usage, batched=call.batched) for call in calls)
            estimate = self._running.pop(lease)
            self.budget.pay(paid, estimate if calls else 0)
            if result.error:
                self._failures[lease[:3]] = self._failures.get(lease[:3], 0) + 1
                self._streak.add(lease[:3])
                self._failed_at = time.monotonic()
            else:
                self._failures.pop(lease[:3], None)
                self._streak.clear()

    def _salvage(self, result: Result, error: Exception) -> None:
        """Logs as much of a window as can be stored. If nothing can, its chat rests."""
        try:
            self._commit([result], vet=True)
        except Exception as second:
            if not is_data_error(second):
                raise
            result.error = Unavailable(f"a window cannot be stored: {reason_for(error, 'extraction')}")
            result.extraction, result.rest = Extraction(model_calls=result.extraction.model_calls), _UNSTORABLE_REST
            self._commit([result], vet=True)

    def _pause(self, trouble: RetoldError, seconds: float) -> None:
        if type(trouble) is not type(self.trouble):
            log.warning("Extraction pauses: %s", trouble)
        self.trouble, self._paused_until = trouble, time.monotonic() + seconds
        if self._note:
            self._note.write(trouble)

    def take_promoted_only(self, only: bool) -> None:
        self._turns.scope = replace(self.scope, promoted_only=only)

    def _start(self) -> None:
        extractor, size = self.extractor, self.extractor.window_size
        if extractor.model:
            chats = extractor.concurrency - len(self._running) + len(self._unrecorded)
            messages = chats * size
        else:
            chats, messages = 0 if self._running else _LOCAL_CHATS, size
        if chats <= 0:
            return
        with self._store.database.connection() as connection:
            taken = self._turns.take(connection, chats, messages)
        if taken:
            self.release(self._dispatch(taken))

    def release(self, unused: Collection[Lease], rest: float = 0) -> None:
        if unused:
            with self._store.commit({lease.space for lease in unused}) as commit:
                leases.release(commit.connection, unused, rest)

    def _dispatch(self, taken: list[Lease]) -> list[Lease]:
        jobs: list[Job] = []

        def load(some: Sequence[Lease]) -> None:
            with self._store.database.snapshot() as connection:
                jobs.extend(list(next_jobs(connection, some, self.extractor.window_size)))

        def give_up(lease: Lease, error: Exception) -> None:
            self.release([lease], _UNSTORABLE_REST)
            self._pause(Unavailable(f"a chat cannot be loaded: {reason_for(error, 'extraction')}"), 0)

        isolate(taken, load, give_up)
        try:
            for job in jobs:
                self.run(job, self._extract, self.afford(job, sum(self._running.values())))
        except OverBudget as error:
            if not self._running:  # otherwise, what is under way may turn out cheaper than expected
                self._pause(error, 2)
        return [lease for lease in taken if lease not in self._running]

    def afford(self, job: Job, committed: float, *, batched: bool = False) -> float:
        """The job's estimated cost. Raises `OverBudget` if it cannot be paid beside what is committed."""
        extractor = self.extractor
        if not (self.budget.binds and isinstance(extractor, HostedExtractor)):
            return 0
        try:
            usage = extractor.estimate(job.window, self.memory_of(job))
        except Exception as error:
            if not is_data_error(error):
                raise
            usage = Usage()  # reading it will break in the same way, and find the message
        estimate = self.budget.prices.of(extractor.model or "").cost(usage, batched=batched)
        with self._store.database.connection() as connection:
            self.budget.check(connection, committed + estimate)
        return estimate

    def memory_of(self, job: Job) -> Memory:
        return StoredMemory(self._store.database, job.lease.space, self._profiles)

    def run(self, job: Job, task: Reading, estimate: float = 0) -> None:
        if isinstance(self.trouble, OverBudget):
            self.trouble = None
        self._running[job.lease] = estimate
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
        if result.job.window.messages:
            _survive(self.extractor, result.job.window, self.memory_of(result.job), result.extraction)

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


def _survive(extractor: Extractor, window: Window, memory: Memory, into: Extraction) -> None:
    """Extracts. A message that the extractor breaks on becomes a dead letter, and the others are read."""
    try:
        extractor.extract(window, memory, into)
    except (Unavailable, Misconfigured):
        raise
    except Exception as error:
        messages = window.messages
        if len(messages) == 1:
            log.error("The extractor failed on message %r", messages[0].id, exc_info=error)
            into.failures[messages[0].id] = f"the extractor failed with {type(error).__name__}"
            return
        for message in messages:
            into.claims.pop(message.id, None)
        first, second = messages[: len(messages) // 2], messages[len(messages) // 2 :]
        _survive(extractor, replace(window, messages=first), memory, into)
        earlier = (*window.earlier, *first)[-LOOKBACK:]
        roster = tuple({each.id: each for each in (*window.roster, *(m.sender for m in first))}.values())
        replied_to = {message.id: message for message in (*window.earlier, *first)} | dict(window.replied_to)
        _survive(
            extractor,
            replace(window, messages=second, earlier=earlier, roster=roster, replied_to=replied_to),
            memory,
            into,
        )
