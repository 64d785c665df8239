"""Runs a stage on Kafka. A Faust app holds its place in the consumer group, and Postgres has the offsets."""

import asyncio
import logging
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any

import faust
from faust.contrib.asgi import faust_app_running
from faust.types import StreamT
from mode.threads import ServiceThread, WorkerThread

from retold.streams.log.interface import Partition, Positions
from retold.streams.log.kafka.cluster import Cluster
from retold.streams.log.kafka.groups import Membership
from retold.streams.log.kafka.log import KafkaLog
from retold.streams.log.kafka.reader import KafkaReader
from retold.streams.runtime.stage import Stage, backlog, catch_up, follow_input, step
from retold.streams.runtime.store import Store

log = logging.getLogger(__name__)

STALL_SECONDS = 10.0
_NEVER = 100 * 365 * 24 * 3600.0


class GroupMember:
    """Applies the partitions that the stage's consumer group has assigned to this worker.

    The records come from the plain reader. Faust's own stream has aborted records, skips those on which an agent
    raises, and is many times slower.
    """

    def __init__(self, store: Store, kafka: KafkaLog, stage: Stage, reader: KafkaReader) -> None:
        self._store, self._kafka, self._stage, self._reader = store, kafka, stage, reader
        self._assigned = frozenset[Partition]()
        self._membership: Membership | None = None
        self._committed: tuple[Membership, Positions] | None = None
        self._waiting_since: dict[tuple[Partition, int], float] = {}  # of each position that has records after it

    def apply(self) -> bool:
        """Commits the next batch. A former owner that still does so finds its records done."""
        assigned = self._assigned
        ends = self._kafka.ends(self._stage.topics) if assigned else {}
        own = {partition: end for partition, end in ends.items() if partition in assigned}
        if own and step(self._store, self._stage, self._reader, own):
            return True
        self._reader.rest()
        return False

    def watch(self) -> bool:
        """Applies any partition that has lag and no progress, whatever has become of its owner."""
        follow_input(self._store, self._stage)
        self._kafka.check_topic_ids()
        now, ends = time.monotonic(), self._kafka.ends(self._stage.topics)
        self._commit_to_group(ends)
        behind = [(partition, position) for partition, (position, _) in backlog(self._store, self._stage, ends).items()]
        self._waiting_since = {place: self._waiting_since.get(place, now) for place in behind}
        if stalled := [partition for (partition, _), at in self._waiting_since.items() if now - at > STALL_SECONDS]:
            log.warning("Partitions of %s have stalled: reading them directly", self._stage.name)
            catch_up(self._store, self._stage, {partition: ends[partition] for partition in stalled})
        return False

    def _commit_to_group(self, ends: Positions) -> None:
        member, own = (
            self._membership,
            {partition: end for partition, end in ends.items() if partition in self._assigned},
        )
        if member and own:
            applied = self._kafka.applied(self._stage.name, own)
            if (member, applied) != self._committed and self._kafka.commit_to_group(self._stage.name, applied, member):
                self._committed = member, applied

    async def stay_in_group(self, folder: str, stop: Event) -> None:
        while not stop.is_set():
            cause: BaseException | None = None
            try:
                app = self._app(folder)
                async with faust_app_running(app, discover=False, stop_timeout=5):
                    while not stop.is_set() and not app.crashed:
                        await asyncio.sleep(0.2)
                    cause = app.crash_reason
            except (Exception, asyncio.CancelledError) as error:  # aiokafka lets its own cancellations out
                cause = cause or error
            self._assigned = frozenset()
            if not stop.is_set():
                log.warning("The agent of %s failed with %s; starting it again", self._stage.name, type(cause).__name__)
                await asyncio.sleep(2)

    def _app(self, folder: str) -> faust.App:
        """One app a stage, so that each has a consumer group of its own and a worker can take any of them."""
        cluster, client_id = self._kafka.cluster, f"retold-{secrets.token_hex(4)}"
        topics = {cluster.topic(topic): topic for topic in self._stage.topics}
        app = faust.App(
            cluster.group(self._stage.name),
            broker=[f"kafka://{address}" for address in cluster.addresses],
            broker_client_id=client_id,
            broker_credentials=_credentials(cluster),
            datadir=folder,  # it makes folders there, and keeps nothing in them
            web_enabled=False,
            topic_disable_leader=True,
            topic_allow_declare=False,
            table_standby_replicas=0,
            consumer_auto_offset_reset="latest",
            consumer_metadata_max_age_ms=5000,  # an inbox that is made again may have other partitions
            broker_session_timeout=6,  # the least that a broker allows by default
            broker_heartbeat_interval=1,
            broker_rebalance_timeout=20,
            broker_request_timeout=30,
            broker_max_poll_interval=_NEVER,  # past it, a paused consumer would leave its group
            broker_commit_interval=_NEVER,  # it also paces Faust's warnings that nothing is committed
            broker_max_poll_records=1,
            stream_recovery_delay=0,
            stream_wait_empty=False,
        )

        async def on_assigned(*arguments: Any, **_: object) -> None:
            _app, partitions = arguments
            self._membership = Membership(client_id, app.consumer_generation_id)
            self._assigned = frozenset(Partition(topics[name], number) for name, number in partitions)

        async def on_revoked(*_: object, **__: object) -> None:
            self._assigned = frozenset()

        app.on_partitions_assigned.connect(on_assigned)
        app.on_partitions_revoked.connect(on_revoked)
        # Without acks Faust commits no offset of its own, which would claim records that have not been applied.
        source = app.topic(*topics, key_serializer="raw", value_serializer="raw", allow_empty=True, acks=False)

        @app.agent(source, name=self._stage.name)
        async def pause_fetching(stream: StreamT[bytes]) -> None:
            """Faust resumes fetching after every rebalance, and would read each record a second time."""
            async for _ in stream:
                app.consumer.pause_partitions(app.consumer.assignment())

        return app


def _credentials(cluster: Cluster) -> faust.OAuthCredentials | faust.SASLCredentials | faust.SSLCredentials | None:
    tls = cluster.tls()
    if cluster.tokens:
        return faust.OAuthCredentials(oauth_cb=cluster.tokens, ssl_context=tls)
    if cluster.uses_sasl:
        return faust.SASLCredentials(
            username=cluster.username, password=cluster.password, ssl_context=tls, mechanism=cluster.mechanism
        )
    return faust.SSLCredentials(tls) if tls else None


class _DaemonThread(WorkerThread):
    """A consumer that waits for a missing broker must not keep the process from ending."""

    def run(self) -> None:
        # Its app has the same error, and is started again. Without a broker, aiokafka's stop raises CancelledError.
        with suppress(Exception, asyncio.CancelledError):
            super().run()

    def start(self) -> None:
        self.daemon = True
        super().start()


@contextmanager
def in_groups(members: Sequence[GroupMember]) -> Iterator[None]:
    """Faust has a thread of its own, which can be left behind: without a broker it neither starts nor stops."""

    async def run(folder: str) -> None:
        await asyncio.gather(*(member.stay_in_group(folder, stop) for member in members))

    ServiceThread.Worker = _DaemonThread  # the thread class of mode, the library that runs Faust's consumers
    stop = Event()
    with TemporaryDirectory(prefix="retold-faust-", ignore_cleanup_errors=True) as folder:
        thread = Thread(target=asyncio.run, args=(run(folder),), name="faust", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join(3)  # time to leave the groups, so that the partitions move at once
