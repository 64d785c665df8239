"""The log on Apache Kafka. Events are committed to an outbox in Postgres, and a relay publishes them."""

import asyncio
import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import cached_property
from threading import RLock, Thread
from typing import Any
from zlib import crc32

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

from retold.projections.db.database import Connection, Database, insert, scalar, set_setting, setting
from retold.projections.db.notifications import notify
from retold.schemas import ids
from retold.schemas.errors import Misconfigured, Unavailable
from retold.schemas.events.envelope import Event, encode
from retold.schemas.events.payload import Erased
from retold.schemas.topics import PERMANENT, AnyTopic, SourceTopic, Topic, is_input
from retold.streams.log.interface import Forgetting, Partition, Positions, Record, described
from retold.streams.log.kafka import parts
from retold.streams.log.kafka.cluster import Cluster
from retold.streams.log.kafka.comparison import compare, is_compared
from retold.streams.log.kafka.groups import Membership, commit_offsets
from retold.streams.log.kafka.loop import KafkaLoop
from retold.streams.log.kafka.reader import KafkaReader
from retold.streams.log.kafka.relay import FENCED, Relay
from retold.streams.log.kafka.requirements import flaw
from retold.streams.log.kafka.topic_ids import MetadataClient, TopicIdentity, never_create
from retold.streams.log.kafka.topics import Admin, TopicState
from retold.streams.log.offsets import furthest, move_offsets, offsets
from retold.streams.runtime.supervisor import Supervisor

_CLEANER_SLACK = timedelta(minutes=10)  # the broker looks for work at intervals
_NEVER = 10**15  # milliseconds: Kafka writes "no limit" as the largest integer


class KafkaLog:
    def __init__(self, database: Database, cluster: Cluster, patience: float = 60) -> None:
        self.cluster, self._database, self._patience = cluster, database, patience
        self._lock = RLock()
        self._counts: dict[Topic, int] = {}
        self._relay: tuple[Supervisor, Relay] | None = None
        self._watcher: AIOKafkaConsumer | None = None
        self._metadata: MetadataClient | None = None
        self._spare: list[KafkaReader] = []
        self._advanced: dict[str, Collection[AnyTopic]] = {}

    @property
    def name(self) -> str:
        return f"kafka:{self.cluster.prefix}"

    @cached_property
    def _loop(self) -> KafkaLoop:
        return KafkaLoop(self.cluster)

    def prepare(self) -> None:
        with self._lock:
            if not self._counts:
                self._counts = self._checked_topics()

    def _checked_topics(self) -> dict[Topic, int]:
        with self._database.connection() as connection:
            recorded: dict[str, int] = json.loads(setting(connection, "partitions") or "{}")
            read = {partition: at for partition, at in furthest(connection).items() if partition.topic != Topic.INBOX}
        with closing(Admin(self._loop)) as broker:
            states = broker.describe()
            missing = [topic for topic in Topic if topic not in states]
            self._refuse_if_lost({topic for topic, _ in read}.intersection(missing))
            states = broker.create(missing) if missing else states
        for topic, state in states.items():
            problem = flaw(topic, state.settings)
            resized = recorded.get(topic, state.partitions) != state.partitions
            if resized and topic in PERMANENT and topic not in missing:
                problem = f"had {recorded[topic]} partitions and has {state.partitions}; to resize, export and restore"
            if problem:
                raise Misconfigured(f"the topic {self.cluster.topic(topic)} {problem}")
        counts = {topic: state.partitions for topic, state in states.items()}
        ends = self._ends({topic: counts[Topic(topic)] for topic, _ in read}) if read else {}
        # A topic that was made anew starts again from 0, and a stage would skip all up to its old offset.
        self._refuse_if_lost({partition.topic for partition, at in read.items() if at > ends.get(partition, 0)})
        self.check_topic_ids()
        if counts != recorded:
            with self._database.connection() as connection:
                set_setting(connection, "partitions", json.dumps(counts))
        return counts

    def _client(self) -> MetadataClient:
        with self._lock:
            if self._metadata is None:
                options = self.cluster.client_options()
                self._metadata = self._loop.start(lambda: MetadataClient(**options), "close")
            return self._metadata

    def _identities(self, topics: Collection[AnyTopic]) -> dict[AnyTopic, TopicIdentity]:
        """As the broker has them now."""
        named = {self.cluster.topic(topic): topic for topic in topics}
        return {named[name]: identity for name, identity in self._loop.call(self._client().identities(named)).items()}

    def applied(self, stage: str, ends: Positions) -> Positions:
        """The stage's offsets as a lag tool should see them: past a transaction's marker that ends a partition."""
        with self._database.connection() as connection:
            reached = dict.fromkeys(ends, 0) | offsets(connection, stage)
        return {part: reached[part] if self.behind(part, reached[part], end) else end for part, end in ends.items()}

    def commit_to_group(self, stage: str, positions: Positions, member: Membership | None = None) -> bool:
        """False if it failed, which stops nothing."""
        named = {self._loop.topic_partition(partition): position for partition, position in positions.items()}
        with suppress(Unavailable, Misconfigured):
            return self._loop.call(commit_offsets(self._client(), self.cluster.group(stage), named, member), 5)
        return False

    def note_advanced(self, stage: str, topics: Collection[AnyTopic]) -> None:
        if ":" not in stage:  # a user's projection has no group
            self._advanced[stage] = topics

    def _commit_to_groups(self) -> None:
        """For a command that stood in for workers, and a worker's last batch. A group with members does it itself."""
        with suppress(Exception):
            stages = dict(self._advanced)
            ends = self.ends({topic for topics in stages.values() for topic in topics})
            for stage, topics in stages.items():
                self.commit_to_group(
                    stage, self.applied(stage, {p: end for p, end in ends.items() if p.topic in topics})
                )

    def check_topic_ids(self) -> None:
        """Refuses a topic of the log that was made anew after it had events. Only the inbox may be."""
        identities = self._identities(list(Topic))
        with self._database.connection() as connection:
            used = {partition.topic for partition in furthest(connection)}
            for topic, (topic_id, _) in identities.items():
                if (known := setting(connection, _id_key(topic))) == topic_id or (known and topic is Topic.INBOX):
                    continue
                self._refuse_if_lost(used & {topic} if known else ())
                set_setting(connection, _id_key(topic), topic_id)

    def current_id(self, topic: AnyTopic) -> str | None:
        identity = self._identities([topic]).get(topic)
        return identity and identity.id

    def require(self, topic: SourceTopic) -> None:
        if not self.current_id(topic):
            advice = "check its name, and the rights that `retold topics` lists"
            raise Misconfigured(f"Kafka shows no topic {topic.on_kafka} for the source {topic.source}; {advice}")

    def input_id(self, connection: Connection, topic: AnyTopic) -> str | None:
        known = setting(connection, _id_key(topic))
        if known != self.current_id(topic):
            raise Unavailable(f"the topic {self.cluster.topic(topic)} has just been deleted or made")
        return known

    def input_is_new(self, stage: str, topic: AnyTopic) -> bool:
        with self._database.connection() as connection:
            return self._is_new(connection, topic, _offsets_in(connection, stage, topic))

    def _is_new(self, connection: Connection, topic: AnyTopic, reached: Positions) -> bool:
        """By its id, or else by offsets past its end: 0.1.0 kept no id, and an old broker has none."""
        self.prepare()
        if isinstance(topic, SourceTopic):
            self.require(topic)
        if identity := self._identities([topic]).get(topic):
            if topic is Topic.INBOX:
                self._counts[topic] = identity.partitions
            if identity.id != setting(connection, _id_key(topic)):
                return True
        ends = self.ends([topic])
        return any(position > ends.get(partition, 0) for partition, position in reached.items())

    def adopt_input(
        self, connection: Connection, stage: str, topic: AnyTopic, start: Callable[[], Positions]
    ) -> list[str]:
        key = _id_key(topic)
        if isinstance(topic, SourceTopic):  # a row to lock, so that only one worker starts it
            connection.execute("INSERT INTO settings VALUES (%s, '') ON CONFLICT DO NOTHING", (key,))
        old = scalar(connection, "SELECT value FROM settings WHERE key = %s FOR UPDATE", key)
        connection.execute("SELECT FROM offsets WHERE stage = %s ORDER BY partition FOR UPDATE", (stage,))
        if not self._is_new(connection, topic, reached := _offsets_in(connection, stage, topic)):
            return []
        connection.execute("UPDATE offsets SET next = 0 WHERE stage = %s AND topic = %s", (stage, topic.value))
        if topic_id := self.current_id(topic):
            set_setting(connection, key, topic_id)
        if old == "":
            move_offsets(connection, stage, start())
            return []
        places = (f"partition {partition.number} from offset {at}" for partition, at in sorted(reached.items()) if at)
        return [f"{described(topic)} {', '.join(places) or 'from its start'} (topic id {old})"]

    def positions_at(self, partitions: Collection[Partition], time: datetime) -> Positions:
        """Of the first record from that time on, in each partition that has one."""

        async def ask(consumer: AIOKafkaConsumer, names: list[object]) -> dict[object, int]:
            found = await consumer.offsets_for_times(dict.fromkeys(names, int(time.timestamp() * 1000)))
            return {name: first.offset for name, first in found.items() if first}

        return self._ask_offsets(ask, partitions)

    def starts(self, partitions: Collection[Partition]) -> Positions:
        return self._ask_offsets(AIOKafkaConsumer.beginning_offsets, partitions)

    def dropped(self, partition: Partition, skipped: Sequence[range]) -> list[range]:
        """Past the partition's start, an offset without a record is a marker, or was aborted or compacted."""
        start = self.starts([partition])[partition]
        return [range(gap.start, min(gap.stop, start)) for gap in skipped if gap.start < start]

    def compare_with_database(self, *, always: bool = False) -> None:
        with self._database.connection() as connection:
            if not always and is_compared(connection):
                return
        compare(self, self._database)

    def _refuse_if_lost(self, topics: Collection[AnyTopic]) -> None:
        if topics:
            name = self.cluster.topic(min(topics))
            raise Misconfigured(f"the topic {name} has lost its events; check RETOLD_KAFKA, or restore an export")

    def partition_of(self, topic: Topic, stream: str) -> Partition:
        return Partition(topic, crc32(stream.encode()) % self._counts[topic])

    def append(
        self, connection: Connection, events: Sequence[tuple[Event, bytes]], due: datetime | None = None
    ) -> None:
        commit_id, now = connection.execute("SELECT nextval('commits'), now()").fetchall()[0]
        rows = [(commit_id, n, e.topic.value, e.stream, e.id, body, due or now) for n, (e, body) in enumerate(events)]
        insert(connection, "outbox", ("bigint", "int", "text", "text", "text", "bytea", "timestamptz"), rows)
        notify(connection)

    def relay(self) -> Supervisor:
        """Starts this process's relay, which runs until the log is closed."""
        with self._lock:
            if self._relay is None:
                self.prepare()
                self._relay = Supervisor(self._database), Relay(self._database, self._loop, self)
                self._relay[0].add("the relay", self._relay[1].step)
            return self._relay[0]

    def flush(self) -> None:
        """In a new database it also waits for the fence: the lost one's relay might yet commit behind a replay."""
        relay, asked_at = self.relay(), time.monotonic()
        unsent = "SELECT true FROM outbox WHERE commit_id <= %s AND due <= now() LIMIT 1"
        with self._database.connection() as connection:
            last = scalar(connection, "SELECT max(commit_id) FROM outbox WHERE due <= now()")
            while scalar(connection, unsent, last) or not setting(connection, FENCED):
                relay.check(self._patience)
                if time.monotonic() > asked_at + self._patience:
                    self.ends([Topic.WORK])  # raises if Kafka is away, which only another process's relay may know
                    asked_at = time.monotonic()
                time.sleep(0.01)

    def publish(self, bodies: Sequence[bytes]) -> None:
        async def send() -> None:
            topic = self.cluster.topic(Topic.INBOX)
            await asyncio.gather(*[await producer.send(topic, body, partition=0) for body in bodies])

        options = self.cluster.client_options()
        producer = self._loop.start(lambda: AIOKafkaProducer(**options, enable_idempotence=True, acks="all"))
        try:
            self._loop.call(send())
        finally:
            self._loop.stop(producer.stop)

    def ends(self, topics: Collection[AnyTopic]) -> Positions:
        """A source's topic has no partitions while it is missing."""
        self.prepare()
        theirs = [topic for topic in topics if isinstance(topic, SourceTopic)]
        for topic in theirs:
            never_create(topic.on_kafka)
        counts = {topic: found.partitions for topic, found in self._identities(theirs).items()} if theirs else {}
        return self._ends(counts | {topic: self._counts[topic] for topic in topics if isinstance(topic, Topic)})

    def _ends(self, counts: Mapping[AnyTopic, int]) -> Positions:
        partitions = [Partition(topic, number) for topic, count in counts.items() for number in range(count)]
        return self._ask_offsets(AIOKafkaConsumer.end_offsets, partitions)

    def _ask_offsets(self, ask: Callable[..., Any], partitions: Collection[Partition]) -> Positions:
        """Not through a reader's client: its fetches would keep a question waiting."""
        with self._lock:
            self._watcher = self._watcher or KafkaReader.consumer(self._loop)
        named = {self._loop.topic_partition(partition): partition for partition in partitions}
        found = self._loop.call(ask(self._watcher, list(named))) if named else {}
        return {named[name]: at for name, at in found.items()}

    def behind(self, partition: Partition, position: int, end: int) -> int:
        # What the relay writes always ends with a transaction's marker, which no reader is given.
        return max(0, end - position - (not is_input(partition.topic)))

    @contextmanager
    def reader(self) -> Iterator[KafkaReader]:
        """Its consumer is kept for the next, since connecting takes longer than most reads."""
        with self._lock:
            reader = self._spare.pop() if self._spare else KafkaReader(self._loop, self.current_id)
        try:
            yield reader
        except BaseException:
            reader.close()
            raise
        reader.rest()
        with self._lock:
            self._spare.append(reader)

    def overwrite(self, connection: Connection, replacements: Sequence[tuple[Record, Event]]) -> None:
        """Compaction keeps a key's last record."""
        events = [new for record, event in replacements for new in (*parts.stubs_for(record, event), event)]
        self.append(connection, [(event, encode(event)) for event in events])

    def forget(self, streams: Collection[tuple[str, Topic, str]]) -> Forgetting:
        """Compaction skips the active segment, and only a later record rolls it: so one is sent when it is due."""
        with closing(Admin(self._loop)) as broker:
            states = broker.describe()
        now, log_by = datetime.now(UTC), []
        touched = {self.partition_of(topic, stream): (space, stream) for space, topic, stream in streams}
        with self._database.transaction() as connection:
            for partition, (space, stream) in touched.items():
                topic = Topic(partition.topic)
                lag = _duration(states[topic], "max.compaction.lag.ms")
                if lag is None or "compact" not in states[topic].settings["cleanup.policy"]:
                    return Forgetting(None, _inbox_by(states[Topic.INBOX], now))
                due = now + lag + timedelta(seconds=1)
                padding = Event(space, ids.digest(space, "padding", stream), topic, stream, 0, now, Erased())
                self.append(connection, [(padding, encode(padding))], due)
                log_by.append(due + _CLEANER_SLACK + (_duration(states[topic], "file.delete.delay.ms") or timedelta()))
        return Forgetting(max(log_by, default=now), _inbox_by(states[Topic.INBOX], now))

    def trim_inbox(self, positions: Mapping[Partition, int]) -> None:
        with closing(Admin(self._loop)) as broker:
            broker.delete_before(positions)

    def close(self) -> None:
        if self._advanced:
            (last := Thread(target=self._commit_to_groups, name="groups", daemon=True)).start()
            last.join(2)  # a server may be away
        if self._relay:
            self._relay[0].stop(patience=3)
            self._relay[1].close()
        while self._spare:
            self._spare.pop().close()
        if self._watcher:
            self._loop.stop(self._watcher.stop)
        if self._metadata:
            self._loop.stop(self._metadata.close)
        if "_loop" in vars(self):
            self._loop.close()


def _offsets_in(connection: Connection, stage: str, topic: AnyTopic) -> Positions:
    """A source may have read another topic before."""
    return {partition: at for partition, at in offsets(connection, stage).items() if partition.topic == topic}


def _id_key(topic: AnyTopic) -> str:
    return f"id of {topic}"


def _duration(state: TopicState, name: str) -> timedelta | None:
    milliseconds = int(state.settings.get(name, -1))
    return timedelta(milliseconds=milliseconds) if 0 <= milliseconds < _NEVER / 1000 else None


def _inbox_by(state: TopicState, now: datetime) -> datetime | None:
    """A segment goes once its last record has expired, and it may take records for `segment.ms` more."""
    retention, segment = _duration(state, "retention.ms"), _duration(state, "segment.ms")
    return None if retention is None or segment is None else now + retention + segment + _CLEANER_SLACK
