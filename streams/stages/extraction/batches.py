"""Reads a backfill through a provider's message batches, at half the price and over hours if need be."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from pydantic import TypeAdapter

from retold.agents.extraction.hosted import HostedExtractor, Prepared
from retold.agents.extraction.window import Extractor
from retold.agents.models.interface import BatchModel, Reply
from retold.projections.queues import batches, leases
from retold.projections.queues.leases import ExtractionScope, Lease
from retold.projections.queues.windows import Job, job_of, next_jobs
from retold.schemas.errors import Misconfigured
from retold.streams.runtime.store import Store
from retold.streams.stages.extraction.budget import Budget, OverBudget
from retold.streams.stages.extraction.failures import probing
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.extraction.results import Result

WINDOWS_A_BATCH = 500
_MAX_POLL = 60.0
_REQUESTS = TypeAdapter(list[Prepared])


def free_expired(store: Store, extractor: Extractor, chats: Collection[tuple[str, str]]) -> None:
    """For a reader that takes no batches: frees these chats from those whose results are gone."""
    if isinstance(extractor, HostedExtractor) and isinstance(extractor.hosted, BatchModel):
        with store.database.connection() as connection:
            sent = batches.of_chats(connection, chats)
        for batch_id in sent:
            if extractor.hosted.results(batch_id) == {}:
                _free(store, batch_id)


def _key(window_id: str, number: int) -> str:
    return f"{window_id}-{number}" if number else window_id


def _free(store: Store, batch_id: str) -> None:
    with store.commit() as commit:
        commit.lock(batches.spaces_in(commit.connection, batch_id))
        batches.free_batch(commit.connection, batch_id)


class BatchReader(ChatReader):
    """All of a chat's windows are sent at once, so each sees only the memory from before the batch.

    What was sent is recorded in Postgres, so that the same command, run again, collects it and pays for nothing twice.
    """

    def __init__(self, store: Store, extractor: Extractor, scope: ExtractionScope, budget: Budget) -> None:
        super().__init__(store, extractor, scope, budget)
        if not (isinstance(extractor, HostedExtractor) and isinstance(extractor.hosted, BatchModel)):
            raise Misconfigured("this extractor has no batches")
        self._hosted, self._model = extractor, extractor.hosted
        self._replies: dict[str, dict[str, Reply | None]] = {}  # of the batches that have ended
        self._poll, self._poll_at = 0.2, 0.0
        self._submitted: set[str] = set()

    def _may_start_first(self) -> bool:
        return False

    def _start(self) -> None:
        with self._store.database.connection() as connection:
            sent = batches.estimates(connection, self.scope)
        self._replies = {batch_id: replies for batch_id, replies in self._replies.items() if batch_id in sent}
        try:
            if not self.busy and self._submit(sum(sent.values())):
                return
        except OverBudget as error:
            if not sent:
                self._backoff.pause(error, 2)
        if time.monotonic() >= self._poll_at:
            for batch_id in sent.keys() - self._replies.keys():
                replies = self._model.results(batch_id)
                if replies == {} and batch_id not in self._submitted:
                    _free(self._store, batch_id)  # to be sent anew, once: a server may lose every batch
                elif replies is not None:
                    self._replies[batch_id] = replies
            self._poll = min(_MAX_POLL, self._poll * 1.3)
            self._poll_at = time.monotonic() + self._poll
        if self._replies:
            self._collect_replies()

    def _submit(self, committed: float) -> bool:
        """Sends the next windows as one batch. A crash between sending and recording it costs that batch."""
        with self._store.database.connection() as connection:
            taken = self._scheduler.take(connection, WINDOWS_A_BATCH, 10**9)
        try:
            jobs = self._affordable(taken, committed)
            prepared = {job.id: self._hosted.prepare(job.window, self.memory_of(job)) for job, _ in jobs}
            requests = {_key(job, n): one.request for job, own in prepared.items() for n, one in enumerate(own)}
            if not requests:  # all is chatter, which is finished without a call
                for job in {job.lease: job for job, _ in reversed(jobs)}.values():
                    self.run(job, self._extract)
                return bool(jobs)
            batch_id = self._model.submit(requests)
            self._submitted.add(batch_id)
            with self._store.commit({lease.space for lease in taken}) as commit:
                for job, estimate in jobs:
                    batches.add(
                        commit.connection, job, batch_id, _REQUESTS.dump_json(prepared[job.id]).decode(), estimate
                    )
            return True
        finally:
            self.release([lease for lease in taken if lease not in self._running])

    def _affordable(self, taken: Sequence[Lease], committed: float) -> list[tuple[Job, float]]:
        jobs: list[tuple[Job, float]] = []
        for lease in taken:
            after = None
            while len(jobs) < WINDOWS_A_BATCH:
                with self._store.database.snapshot() as connection:
                    job = next(next_jobs(connection, [lease], self.extractor.window_size, after), None)
                if job is None:
                    break
                try:
                    estimate = self.afford(job, committed + sum(cost for _, cost in jobs), batched=True)
                except OverBudget:
                    if jobs:
                        return jobs
                    raise
                jobs.append((job, estimate))
                after = job.stored[-1]
        return jobs

    def _collect_replies(self) -> None:
        """Starts on the first unread window of each chat whose batch has ended."""
        free = self.extractor.concurrency - len(self._running)
        with self._store.database.connection() as connection:
            for sent in batches.first_windows(connection, self.scope, [*self._replies], self.extractor.concurrency):
                if free > 0 and (lease := leases.take_one(connection, sent.space, sent.run, sent.chat)):
                    free -= 1
                    self._start_on(lease, sent)

    def _start_on(self, lease: Lease, sent: batches.SentWindow) -> None:
        with self._store.database.snapshot() as connection:
            sources, prepared, seen_seq = batches.contents(connection, sent)
            job = job_of(connection, lease, sources)
        if job is None:  # erased meanwhile
            self.release([lease])
            return
        # Release 0.1.0 stored one request, for tools that are gone. Its reply is logged, and the window is read anew.
        requests = _REQUESTS.validate_json(prepared) if prepared.startswith("[") else []
        replies = [self._replies[sent.batch_id].get(_key(sent.window_id, n)) for n in range(len(requests) or 1)]
        try:
            estimate = 0 if requests and all(replies) else self.afford(job, sum(self._running.values()))
        except OverBudget as error:
            self._backoff.pause(error, 2)
            with self._store.commit([lease.space]) as commit:
                batches.free_window(commit.connection, lease.space, sent.window_id)
                leases.release(commit.connection, [lease])
            return
        task = partial(self._continue, requests, replies)
        self.run(replace(job, batched=sent.window_id, seen_seq=seen_seq or job.seen_seq), task, estimate)

    def _continue(self, prepared: Sequence[Prepared], replies: Sequence[Reply | None], result: Result) -> None:
        """A request that the batch failed on is made again as a plain call."""
        window, memory = result.job.window, self.memory_of(result.job)
        if window.messages:
            extractor = probing(self._hosted, result) if self._backoff.keeps_failing(result.job.lease) else self._hosted
            extractor.extract(window, memory, result.extraction, prepared, replies)
