"""Reads given partitions from given positions, with plain aiokafka and in no consumer group."""

import time
from collections.abc import Callable, Mapping

from aiokafka import AIOKafkaConsumer, TopicPartition

from retold.schemas.errors import Unavailable
from retold.schemas.topics import AnyTopic, is_input
from retold.streams.log.interface import Partition, Record, Slice
from retold.streams.log.kafka import parts
from retold.streams.log.kafka.loop import KafkaLoop

_FOREIGN_RECORDS = 20
_SILENCE = 20  # seconds without a record that is known to be there


class KafkaReader:
    def __init__(self, loop: KafkaLoop, current_id: Callable[[AnyTopic], str | None]) -> None:
        self._loop, self._current_id = loop, current_id
        self._topic_ids: dict[AnyTopic, str | None] = {}  # of input topics
        self._consumer: AIOKafkaConsumer | None = None
        self._reached: dict[TopicPartition, int] = {}
        self._fetching, self._waited = False, 0.0

    @staticmethod
    def consumer(loop: KafkaLoop) -> AIOKafkaConsumer:
        return loop.start(
            lambda: AIOKafkaConsumer(
                **loop.cluster.client_options(),
                isolation_level="read_committed",
                enable_auto_commit=False,
                auto_offset_reset="earliest",
                fetch_max_wait_ms=50,
            )
        )

    def read(self, positions: Mapping[Partition, int], limit: int) -> list[Slice]:
        return [self._whole(found) for found in self._records(positions, limit)]

    def _whole(self, found: Slice) -> Slice:
        """With each event that came in parts joined, in the place of its last part."""
        records = []
        for record in found.records:
            if is_input(found.partition.topic) or (part := parts.part_in(record)) is None:
                records.append(record)
            elif part.number == part.count and (body := parts.joined(part, self._before(record, part.count))):
                records.append(record._replace(body=body))
        return found._replace(records=records)

    def _before(self, last: Record, count: int) -> list[Record]:
        """Parts follow one another, unless another producer's records have come between them."""
        position, records = max(0, last.offset - count - _FOREIGN_RECORDS), list[Record]()
        while position < last.offset:
            for found in self._records({last.partition: position}, last.offset - position):
                records += found.records
                position = found.next
        return records

    def _records(self, positions: Mapping[Partition, int], limit: int) -> list[Slice]:
        now = {topic: self._current_id(topic) for topic in {topic for topic, _ in positions if is_input(topic)}}
        if not now.items() <= self._topic_ids.items():
            self.close()  # what it has fetched ahead is of another topic
            self._topic_ids |= now
        self._consumer = self._consumer or self.consumer(self._loop)
        self._fetching, began = True, time.monotonic()
        slices = self._loop.call(self._read(self._consumer, positions, limit))
        self._waited = 0 if slices else self._waited + time.monotonic() - began
        if self._waited > _SILENCE:
            self.close()
            raise Unavailable(f"Kafka at {self._loop.cluster.servers} has stopped answering")
        return slices

    async def _read(self, consumer: AIOKafkaConsumer, positions: Mapping[Partition, int], limit: int) -> list[Slice]:
        wanted = {self._loop.topic_partition(partition): partition for partition in positions}
        if wanted.keys() - consumer.assignment():
            consumer.assign(list(wanted.keys() | consumer.assignment()))
            self._reached.clear()
        consumer.pause(*consumer.assignment() - wanted.keys())
        consumer.resume(*wanted)
        for name, partition in wanted.items():
            if self._reached.get(name) != positions[partition]:
                consumer.seek(name, positions[partition])
        self._reached.clear()  # in case this call is cut short
        fetched = await consumer.getmany(*wanted, timeout_ms=100, max_records=limit)
        # A fetch that waits at a partition's end, after its marker, would hold up the next one, for other partitions.
        ended = (name for name, raws in fetched.items() if raws[-1].offset + 2 >= (consumer.highwater(name) or 0))
        consumer.pause(*ended)
        slices = []
        for name, partition in wanted.items():
            records = [
                Record(partition, raw.offset, raw.value or b"", raw.headers, raw.key, raw.timestamp)
                for raw in fetched.get(name, ())
            ]
            self._reached[name] = reached = await consumer.position(name)
            topic_id = self._topic_ids.get(partition.topic)
            if reached > positions[partition]:
                slices.append(Slice(partition, positions[partition], reached, records, topic_id))
        return slices

    def rest(self) -> None:
        """Stops fetching until the next read, which seeks anew and so drops what was fetched ahead."""

        async def pause(consumer: AIOKafkaConsumer) -> None:
            consumer.pause(*consumer.assignment())

        if self._consumer and self._fetching:
            self._loop.call(pause(self._consumer))
        self._fetching, self._waited = False, 0
        self._reached.clear()

    def close(self) -> None:
        if self._consumer:
            self._loop.stop(self._consumer.stop)
        self._consumer, self._waited = None, 0
        self._reached.clear()
