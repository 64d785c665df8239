"""Reads a backfill through a provider's message batches, at half the price and over hours if need be."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from retold.agents.extraction.hosted import HostedExtractor, Prepared
from retold.agents.extraction.window import Extractor
from retold.agents.models.interface import BatchModel, Reply
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import column, scalar
from retold.schemas.errors import Misconfigured
from retold.streams.runtime.store import Store
from retold.streams.stages.extraction import leases
from retold.streams.stages.extraction.budget import Budget, OverBudget
from retold.streams.stages.extraction.leases import ExtractionScope, Lease
from retold.streams.stages.extraction.queue import free_batched
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.extraction.results import Result
from retold.streams.stages.extraction.windows import Job, job_of, next_jobs, stored_messages

WINDOWS_A_BATCH = 500
_MAX_POLL = 60.0


def free_expired(store: Store, extractor: Extractor, chats: Collection[tuple[str, str]]) -> None:
    """For a reader that takes no batches: frees these chats from those whose results are gone."""
    if isinstance(extractor, HostedExtractor) and isinstance(extractor.hosted, BatchModel):
        with store.database.connection() as connection:
            sent = connection.execute("SELECT DISTINCT space, chat, batch_id FROM batched").fetchall()
        for batch_id in {batch_id for space, chat, batch_id in sent if (space, chat) in chats}:
            if extractor.hosted.results(batch_id) == {}:
                _free(store, batch_id)


def _free(store: Store, batch_id: str) -> None:
    with store.commit() as commit:
        commit.lock(column(commit.connection, "SELECT DISTINCT space FROM batched WHERE batch_id = %s", batch_id))
        free_batched(commit.connection, "batch_id = %s", batch_id)


class BatchReader(ChatReader):
    """All of a chat's windows are sent at once, so each sees only the memory from before the batch.

    What was sent is noted in Postgres, so that the same command, run again, collects it and pays for nothing twice.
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
            query = f"SELECT batch_id, sum(estimate) FROM batched l WHERE {self.scope.condition} GROUP BY batch_id"
            sent = dict[str, float](connection.execute(query, self.scope.parameters).fetchall())
        self._replies = {batch_id: replies for batch_id, replies in self._replies.items() if batch_id in sent}
        try:
            if not self.busy and self._submit(sum(sent.values())):
                return
        except OverBudget as error:
            if not sent:
                self._pause(error, 2)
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
        """Sends the next windows as one batch. A crash between sending and noting it costs that batch."""
        with self._store.database.connection() as connection:
            taken = self._turns.take(connection, WINDOWS_A_BATCH, 10**9)
        try:
            jobs = self._affordable(taken, committed)
            prepared = {job.id: self._hosted.prepare(job.window, self.memory_of(job)) for job, _ in jobs}
            batch_id = self._model.submit({key: each.request for key, each in prepared.items()}) if jobs else ""
            self._submitted.add(batch_id)
            with self._store.commit({lease.space for lease in taken}) as commit:
                for job, estimate in jobs:
                    space, run, chat, _ = job.lease
                    own = [each.source for each in job.stored]
                    commit.connection.execute(
                        """INSERT INTO batched
                               (space, window_id, run, chat, batch_id, sources, prepared, estimate, seen_seq)
                           SELECT %s, %s, %s, %s, %s, %s, %s, %s, %s WHERE NOT EXISTS (
                               SELECT FROM tombstones WHERE space = %s AND identity = ANY (%s))
                                   ON CONFLICT DO NOTHING""",
                        (
                            space,
                            job.id,
                            run,
                            chat,
                            batch_id,
                            own,
                            prepared[job.id].model_dump_json(),
                            estimate,
                            job.seen_seq,
                            space,
                            job.sources,
                        ),
                    )
                    commit.connection.execute(
                        """UPDATE queue q SET window_id = b.window_id FROM batched b WHERE b.space = %s
                            AND b.window_id = %s
                           AND q.space = b.space AND q.run = b.run AND q.source = ANY (b.sources)""",
                        (space, job.id),
                    )
            return bool(jobs)
        finally:
            self.release(taken)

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
                    estimate = self.afford(job, committed + sum(each for _, each in jobs), batched=True)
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
            firsts = connection.execute(
                f"""SELECT * FROM (SELECT DISTINCT ON (space, chat) space, run, chat, window_id, batch_id, n
                    FROM batched l
                                   WHERE {self.scope.condition} ORDER BY space, chat, n) first
                    WHERE batch_id = ANY (%(ended)s) ORDER BY n LIMIT %(count)s""",
                self.scope.parameters | {"ended": list(self._replies), "count": self.extractor.concurrency},
            ).fetchall()
            for space, run, chat, window_id, batch_id, _ in firsts:
                if free > 0 and (lease := leases.take_one(connection, space, run, chat)):
                    free -= 1
                    self._start_on(lease, window_id, self._replies[batch_id].get(window_id))

    def _start_on(self, lease: Lease, window_id: str, reply: Reply | None) -> None:
        with self._store.database.snapshot() as connection:
            noted = "FROM batched WHERE space = %s AND window_id = %s"
            sources = column(connection, f"SELECT unnest(sources) {noted}", lease.space, window_id)
            prepared = column(connection, f"SELECT prepared {noted}", lease.space, window_id)
            seen_seq = scalar(connection, f"SELECT seen_seq {noted}", lease.space, window_id)
            ontology, chain = settings_of(connection, [lease.space])[lease.space]
            stored = stored_messages(connection, lease.space, sources)
            job = job_of(connection, lease, lease.run or chain[0], stored, ontology) if stored else None
        if job is None:  # erased meanwhile
            self.release([lease])
            return
        try:
            estimate = 0 if reply else self.afford(job, sum(self._running.values()))
        except OverBudget as error:
            self._pause(error, 2)
            with self._store.commit([lease.space]) as commit:
                free_batched(commit.connection, "space = %s AND window_id = %s", lease.space, window_id)
                leases.release(commit.connection, [lease])
            return
        task = partial(self._continue, Prepared.model_validate_json(prepared[0]), reply)
        self.run(replace(job, batched=window_id, seen_seq=seen_seq or job.seen_seq), task, estimate)

    def _continue(self, prepared: Prepared, reply: Reply | None, result: Result) -> None:
        """A request that the batch failed on is made again as a plain call."""
        window, memory = result.job.window, self.memory_of(result.job)
        if window.messages:
            self._hosted.extract(window, memory, result.extraction, prepared if reply else None, reply)
