"""Runs a stage as a Faust agent. Kafka's consumer group shares out the partitions; Postgres has the offsets."""

import asyncio
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from tempfile import TemporaryDirectory
from threading import Event, Thread

import faust
from faust.contrib.asgi import faust_app_running
from faust.types import StreamT

from retold.schemas.topics import Topic
from retold.streams.log.interface import MAX_READ_BYTES, Partition, Positions, Record, Slice
from retold.streams.log.kafka.cluster import Cluster
from retold.streams.log.kafka.log import KafkaLog
from retold.streams.log.offsets import offsets
from retold.streams.runtime.faust_transport import fetched_in, transport_for
from retold.streams.runtime.stage import BATCH, Stage, advance, backlog, catch_up, follow_inbox
from retold.streams.runtime.store import Store

log = logging.getLogger(__name__)

STALL_SECONDS = 10.0


class Agent:
    """The agent only hands records over, since Faust skips those on which an agent raises. `apply` commits them."""

    def __init__(self, store: Store, kafka: KafkaLog, stage: Stage) -> None:
        self._store, self._kafka, self._cluster, self.stage = store, kafka, kafka.cluster, stage
        self._inbox_id: str | None = None  # when the consumer last took its offsets
        self._handed: SimpleQueue[list[Slice]] = SimpleQueue()
        self._records_in = self._records_out = 0  # each is counted by one thread
        self._taken: list[Slice] = []
        self._stalled: dict[Partition, tuple[int, float]] = {}

    def app(self, folder: str) -> faust.App:
        cluster = self._cluster
        app = faust.App(
            cluster.group(self.stage.name),
            broker=[f"kafka://{address}" for address in cluster.addresses],
            broker_credentials=_credentials(cluster),
            store="memory://",
            datadir=folder,  # it makes folders there, and keeps nothing in them
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            consumer_auto_offset_reset="earliest",
            broker_session_timeout=6,  # the least that a broker allows by default
            broker_heartbeat_interval=1,
            broker_rebalance_timeout=20,
            broker_request_timeout=30,
            broker_max_poll_interval=7 * 24 * 3600,  # past it, a worker with a full buffer doesn't rejoin
            broker_max_poll_records=BATCH,
            stream_buffer_maxsize=16,  # fetches
            stream_recovery_delay=0,
            stream_wait_empty=False,
        )
        app.transport = transport_for(self._stored_offsets)(
            app.conf.broker_consumer, app, loop=asyncio.get_running_loop()
        )
        names = [cluster.topic(topic) for topic in self.stage.topics]
        source = app.topic(*names, key_serializer="raw", value_serializer="raw", allow_empty=True)

        @app.agent(source, name=self.stage.name)
        async def hand_over(stream: StreamT[bytes]) -> None:
            async for value in stream:
                slices = []
                for topic, number, follows, found in fetched_in(value):
                    partition = Partition(cluster.topic_named(topic), number)
                    records = [Record(partition, *each) for each in found]
                    slices.append(Slice(partition, follows, records[-1].offset + 1, records, self._inbox_id))
                await self._hand(slices)

        return app

    async def _hand(self, slices: list[Slice]) -> None:
        while self._records_in - self._records_out >= BATCH:
            await asyncio.sleep(0.02)
        self._records_in += _size(slices)
        self._handed.put(slices)

    def _stored_offsets(self) -> dict[tuple[str, int], int]:
        with self._store.database.connection() as connection:
            if Topic.INBOX in self.stage.topics:
                self._inbox_id = self._kafka.inbox_id(connection)
            stored = offsets(connection, self.stage.name)
        return {(self._cluster.topic(each.topic), each.number): at for each, at in stored.items()}

    def apply(self) -> bool:
        """Commits what has been handed over. After a failure, the next call tries the same records."""
        with suppress(Empty):
            while _size(self._taken) < BATCH and _bytes(self._taken) < MAX_READ_BYTES:
                slices = self._handed.get(timeout=0 if self._taken else 0.25)
                self._taken += slices
                self._records_out += _size(slices)
        with self._kafka.reader() as reader:
            whole = [reader.whole(each) for each in self._taken]
        if whole and (ahead := advance(self._store, self.stage, whole)):
            # Records before these never arrived here, so they are read directly, and these with them.
            ends = self._store.log.ends(self.stage.topics)
            catch_up(self._store, self.stage, {each.partition: ends.get(each.partition, 0) for each in ahead})
        self._taken = []
        return True

    def watch(self) -> bool:
        """Reads directly any partition that has lag and no progress, whatever has become of its owner."""
        if Topic.INBOX in self.stage.topics:
            follow_inbox(self._store)
        self._kafka.check_topic_ids()
        now, ends = time.monotonic(), self._store.log.ends(self.stage.topics)
        left = {each: position for each, (position, _) in backlog(self._store, self.stage, ends).items()}
        self._stalled = {
            each: self._stalled[each] if self._stalled.get(each, (None,))[0] == position else (position, now)
            for each, position in left.items()
        }
        waited = {each: now - since for each, (_, since) in self._stalled.items()}
        if stalled := {each: ends[each] for each in waited if waited[each] > STALL_SECONDS}:
            log.warning("Partitions of %s have stalled: reading them directly", self.stage.name)
            catch_up(self._store, self.stage, stalled)
        elif still := {each: left[each] for each in waited if waited[each]}:
            self._pass_over_markers(still)
        return False

    def _pass_over_markers(self, positions: Positions) -> None:
        """No agent is given markers or aborted records, so at a partition's end they would stay as lag."""
        with self._store.log.reader() as reader:
            if empty := [each for each in reader.read(positions, BATCH) if not each.records]:
                advance(self._store, self.stage, empty)


def _size(slices: Sequence[Slice]) -> int:
    return sum(len(each.records) for each in slices)


def _bytes(slices: Sequence[Slice]) -> int:
    return sum(len(record.body) for each in slices for record in each.records)


def _credentials(cluster: Cluster) -> faust.SASLCredentials | faust.SSLCredentials | None:
    tls = cluster.tls()
    if cluster.uses_sasl:
        return faust.SASLCredentials(
            username=cluster.username, password=cluster.password, ssl_context=tls, mechanism=cluster.mechanism
        )
    return faust.SSLCredentials(tls) if tls else None


@contextmanager
def running(agents: Sequence[Agent]) -> Iterator[None]:
    """Faust has a thread of its own, which can be left behind: without a broker it neither starts nor stops."""
    stop = Event()
    with TemporaryDirectory(prefix="retold-faust-", ignore_cleanup_errors=True) as folder:
        thread = Thread(target=asyncio.run, args=(_keep_running(agents, folder, stop),), name="faust", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(3)  # time to leave the groups, so that the partitions move at once


async def _keep_running(agents: Sequence[Agent], folder: str, stop: Event) -> None:
    """One app a stage, so that each has a consumer group of its own and a worker can take any of them."""
    await asyncio.gather(*(_keep_app_running(agent, folder, stop) for agent in agents))


async def _keep_app_running(agent: Agent, folder: str, stop: Event) -> None:
    while not stop.is_set():
        cause: BaseException | None = None
        try:
            app = agent.app(folder)
            async with faust_app_running(app, discover=False, stop_timeout=5):
                while not stop.is_set() and not app.crashed:
                    await asyncio.sleep(0.2)
                cause = app.crash_reason
        except (Exception, asyncio.CancelledError) as error:  # aiokafka lets its own cancellations out
            cause = cause or error
        if not stop.is_set():
            log.warning("The agent of %s failed with %s; starting it again", agent.stage.name, type(cause).__name__)
            await asyncio.sleep(2)
