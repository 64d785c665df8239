"""What both logs promise. Stages don't know which one they run on."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import NamedTuple, Protocol

from retold.projections.db.database import Connection
from retold.schemas.events.envelope import Event
from retold.schemas.topics import AnyTopic, SourceTopic, Topic
from retold.schemas.tracing import traceparent_in

MAX_READ_BYTES = 32 * 1024 * 1024
"""A batch ends with the record that takes it past this, however few it has."""


class Partition(NamedTuple):
    topic: AnyTopic
    number: int = 0

    def __str__(self) -> str:
        return f"{described(self.topic)} partition {self.number}"


def described(topic: AnyTopic) -> str:
    return f"source {topic.source}: {topic.on_kafka}" if isinstance(topic, SourceTopic) else topic


class Record(NamedTuple):
    partition: Partition
    offset: int
    body: bytes
    # Only a record on Kafka has these.
    headers: Sequence[tuple[str, bytes | None]] = ()
    key: bytes | None = None
    timestamp: int | None = None  # Unix milliseconds

    @property
    def seconds(self) -> float | None:
        return self.timestamp / 1000 if self.timestamp and self.timestamp > 0 else None

    @property
    def traceparent(self) -> str | None:
        return (
            traceparent_in(*(value for name, value in self.headers if name == "traceparent")) if self.headers else None
        )

    @property
    def location(self) -> str:
        return f"{self.partition} offset {self.offset}"


class Slice(NamedTuple):
    """Every record of a partition from `start` up to `next`."""

    partition: Partition
    start: int
    next: int
    records: Sequence[Record]
    topic_id: str | None = None  # of an input topic on Kafka, as it was before the records were fetched


Positions = dict[Partition, int]


class Forgetting(NamedTuple):
    """By when overwritten bytes are gone. None: the log's settings promise no time."""

    log_by: datetime | None
    inbox_by: datetime | None


class Reader(Protocol):
    def read(self, positions: Mapping[Partition, int], limit: int) -> list[Slice]:
        """The next committed records, in order. It waits only briefly, and may return none."""


class Log(Protocol):
    @property
    def name(self) -> str:
        """Tells logs apart: a database belongs to one for good."""

    def prepare(self) -> None:
        """Makes the log ready, and refuses one that would lose history."""

    def append(self, connection: Connection, events: Sequence[tuple[Event, bytes]]) -> None:
        """Adds the events, each given with its bytes, if, and only if, the transaction commits."""

    def compare_with_database(self, *, always: bool = False) -> None:
        """Marks a database that lacks some of the log's events as behind. By default, only one that may be a copy."""

    def flush(self) -> None:
        """Returns once all that has been committed can be read."""

    def publish(self, bodies: Sequence[bytes]) -> None:
        """Puts inbound events in the inbox."""

    def ends(self, topics: Collection[AnyTopic]) -> Positions:
        """For each partition, the position that a reader reaches once it has read all."""

    def behind(self, partition: Partition, position: int, end: int) -> int:
        """About how many records lie between two positions, and exactly 0 if none do."""

    def dropped(self, partition: Partition, skipped: Sequence[range]) -> list[range]:
        """Of offsets at which a reader found no record, those that once had one and were deleted."""

    def input_id(self, connection: Connection, topic: AnyTopic) -> str | None:
        """The topic id that a slice of an input topic must have, for its stage's offsets to apply to it."""

    def input_is_new(self, stage: str, topic: AnyTopic) -> bool:
        """Whether it is not the topic that the stage's offsets count in: it was made again, or never read."""

    def adopt_input(
        self, connection: Connection, stage: str, topic: AnyTopic, start: Callable[[], Positions]
    ) -> list[str]:
        """Sets the offsets to `start` the first time. Later, to 0, and returns where they stood in the old topic."""

    def note_advanced(self, stage: str, topics: Collection[AnyTopic]) -> None:
        """Is told that this process has moved the stage's offsets."""

    def partition_of(self, topic: Topic, stream: str) -> Partition: ...

    def reader(self) -> AbstractContextManager[Reader]: ...

    def overwrite(self, connection: Connection, replacements: Sequence[tuple[Record, Event]]) -> None:
        """Puts each event in the place of a record with the same id and `seq`."""

    def forget(self, streams: Collection[tuple[str, Topic, str]]) -> Forgetting:
        """Sees to it that what was overwritten in these (space, topic, stream) is dropped."""

    def trim_inbox(self, positions: Mapping[Partition, int]) -> None:
        """Deletes the inbox's records before these positions."""

    def close(self) -> None: ...


def scan(log: Log, positions: Positions, ends: Mapping[Partition, int], limit: int = 5000) -> Iterator[list[Record]]:
    """Reads up to `ends` at least, and moves `positions` on as it goes."""
    with log.reader() as reader:
        while behind := {partition: at for partition, end in ends.items() if (at := positions.get(partition, 0)) < end}:
            slices = reader.read(behind, limit)
            yield [record for found in slices for record in found.records]
            positions.update({found.partition: found.next for found in slices})
