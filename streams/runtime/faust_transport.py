"""Faust's Kafka transport, changed to read committed records only, a fetch at a time, from the offsets in Postgres."""

import asyncio
import logging
import marshal
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from aiokafka import AIOKafkaConsumer
from faust.transport.drivers import aiokafka as driver
from faust.types import TP
from mode.threads import WorkerThread

from retold.schemas.errors import Unavailable

Fetched = list[tuple[str, int, int, list[tuple[int, bytes]]]]
"""For each topic and partition, the position from which these were the next records, and their offsets and values.

Faust drops records when it rebalances, and transactions leave holes between offsets. With that position, a stage
can tell a hole from a record that it was never given.
"""

# A service logs under its module's name unless told otherwise, and Faust's lines may hold records.
_FAUST = logging.getLogger("faust.transport")

StoredOffsets = Callable[[], Mapping[tuple[str, int], int]]


class _Daemon(WorkerThread):
    """A consumer that waits for a missing broker must not keep the process from ending."""

    def run(self) -> None:
        # Its app has the same error, and is started again. Without a broker, aiokafka's stop raises CancelledError.
        with suppress(Exception, asyncio.CancelledError):
            super().run()

    def start(self) -> None:
        self.daemon = True
        super().start()


def fetched_in(value: bytes) -> Fetched:
    """The value of a record that this transport gave to an agent."""
    fetched: Fetched = marshal.loads(value)
    return fetched


def transport_for(stored_offsets: StoredOffsets) -> type[driver.Transport]:
    class Thread(driver.AIOKafkaConsumerThread):
        logger = _FAUST
        Worker = _Daemon

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **kwargs)
            self._fetched_to: dict[TP, int] = {}
            self._carried = Counter[TP]()

        def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
            consumer = super()._create_worker_consumer(transport)
            consumer._isolation_level = "read_committed"  # Faust asks for this only with its own transactions
            consumer._fetch_max_wait_ms = 200
            return consumer

        async def seek_to_committed(self) -> Mapping[TP, int]:
            while True:
                try:
                    stored = await asyncio.to_thread(stored_offsets)
                except Unavailable:
                    await asyncio.sleep(1)  # Postgres is away, and nothing could be applied anyway
                else:
                    await self.call_thread(self._seek_stored, stored)
                    return {}

        async def _seek_stored(self, stored: Mapping[tuple[str, int], int]) -> None:
            consumer = self._ensure_consumer()
            for partition in consumer.assignment():
                self._fetched_to[partition] = stored.get((partition.topic, partition.partition), 0)
                consumer.seek(partition, self._fetched_to[partition])

        async def _fetch_records(self, *args: Any, **kwargs: Any) -> Any:
            """A whole fetch goes on as one record: Faust takes several turns of its loop for each."""
            found = {tp: each for tp, each in (await super()._fetch_records(*args, **kwargs)).items() if each}
            fetched: Fetched = []
            for partition, records in found.items():
                follows = min(records[0].offset, self._fetched_to.get(partition, records[0].offset))
                fetched.append((*partition, follows, [(each.offset, each.value or b"") for each in records]))
                self._fetched_to[partition] = records[-1].offset + 1
            for partition, records in found.items():
                self._carried[partition] += 1  # as its offset, since Faust drops a record whose offset goes back
                return {partition: [replace(records[0], offset=self._carried[partition], value=marshal.dumps(fetched))]}
            return {}

        async def commit(self, offsets: Mapping[TP, int]) -> bool:
            """Nothing goes to Kafka: Faust acknowledges records before they are applied."""
            return True

        def verify_event_path(self, now: float, tp: TP) -> None:
            """Its warnings are about those commits."""

    class Consumer(driver.Consumer):
        logger = _FAUST

        def on_buffer_full(self, tp: TP) -> None:
            """A full buffer holds up the fetching by itself, and one partition is no more to blame than another."""

        def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
            return Thread(self, loop=self.loop, beacon=self.beacon)

    return type("Transport", (driver.Transport,), {"Consumer": Consumer})
