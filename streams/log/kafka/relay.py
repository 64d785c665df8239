"""Publishes the outbox: whole commits, in order, in Kafka transactions."""

import asyncio
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import psycopg
from aiokafka import AIOKafkaProducer, errors

from retold.projections.db.database import (
    EVICT_ANALYSTS,
    Connection,
    Database,
    Lock,
    column,
    first_line,
    pages,
    scalar,
    set_setting,
)
from retold.projections.db.notifications import notify
from retold.schemas.errors import Unavailable
from retold.schemas.topics import Topic
from retold.streams.log.interface import MAX_READ_BYTES, Partition, Positions
from retold.streams.log.kafka import parts
from retold.streams.log.kafka.comparison import RELAY, is_compared
from retold.streams.log.kafka.loop import KafkaLoop
from retold.streams.log.kafka.requirements import STOCK_RECORD_BYTES
from retold.streams.log.offsets import move_offsets

if TYPE_CHECKING:
    from retold.streams.log.kafka.log import KafkaLog

FENCED = "relay"
"""A setting, made once a relay of this database has shut out those of any database before it."""

_PAGE = 5000
_HEADERS = [("content-type", b"application/cloudevents+json")]


class Relay:
    """Every process has one, and an advisory lock picks the one that works.

    Starting its producer fences the relay before it. If it dies between Kafka's commit and emptying the
    outbox, the next one publishes those events again, and readers drop them by `seq`.
    """

    def __init__(self, database: Database, loop: KafkaLoop, log: "KafkaLog") -> None:
        self._database, self._loop, self._log = database, loop, log
        self._connection: Connection | None = None
        self._leading = False
        self._producer: AIOKafkaProducer | None = None

    def step(self) -> bool:
        try:
            return self._lead() and self._publish()
        except (psycopg.Error, AssertionError, Unavailable) as error:  # aiokafka asserts on a fenced producer
            self.close()
            if isinstance(error, Unavailable):
                raise
            raise Unavailable(f"the relay was interrupted: {first_line(error)}") from error

    def _lead(self) -> bool:
        if self._connection is None:
            self._connection = self._database.connect()
            self._connection.execute("SET idle_session_timeout = '25s'")  # a frozen relay loses the lock
        if not self._leading:
            self._leading = scalar(self._connection, f"SELECT pg_try_advisory_lock({Lock.RELAY:d}, 0)")
            if not self._leading and scalar(self._connection, "SELECT EXISTS (SELECT FROM analysts)"):
                self._connection.execute(f"SELECT {EVICT_ANALYSTS}")
        if self._leading and self._producer is None:
            self._connection.execute("SELECT FROM outbox LIMIT 0")  # with no tables, there is nothing to start for
            cluster = self._loop.cluster
            self._producer = self._loop.start(
                lambda: AIOKafkaProducer(
                    **cluster.client_options(),
                    transactional_id=cluster.transactional_id,
                    transaction_timeout_ms=900_000,  # a restore is one commit
                    acks="all",
                    max_request_size=STOCK_RECORD_BYTES,
                    max_batch_size=256 * 1024,
                    retry_backoff_ms=20,
                )
            )
            self._log.compare_with_database(always=True)
            set_setting(self._connection, FENCED, "started")
        return self._leading

    def _publish(self) -> bool:
        connection, producer = self._connection, self._producer
        assert connection and producer
        first = f"SELECT commit_id FROM outbox WHERE due <= now() ORDER BY commit_id LIMIT {_PAGE}"
        commits = column(connection, f"SELECT DISTINCT commit_id FROM ({first}) first")
        if not commits:
            return False
        if not is_compared(connection):
            self._log.compare_with_database()
            return True
        self._loop.call(producer.begin_transaction())
        page = f"""SELECT * FROM (
                       SELECT commit_id, n, topic, stream, event_id, body,
                              sum(length(body)) OVER (ORDER BY commit_id, n) - length(body) AS before FROM outbox
                       WHERE commit_id = ANY (%s) AND (commit_id, n) > (%s, %s)
                       ORDER BY commit_id, n LIMIT {_PAGE}) page
                   WHERE before < {MAX_READ_BYTES} ORDER BY commit_id, n"""
        after: Sequence[int] = (0, 0)
        written: Positions = {}
        while rows := connection.execute(page, (commits, *after), binary=True).fetchall():
            records = (
                (self._log.partition_of(Topic(topic), stream), *record)
                for _, _, topic, stream, event_id, body, _ in rows
                for record in parts.records_of(event_id, body)
            )
            for batch in pages(records, lambda record: len(record[2]), _PAGE, MAX_READ_BYTES // 4):
                written |= self._loop.call(self._send(producer, batch))
            after = rows[-1][:2]
        self._loop.call(producer.commit_transaction())
        self._await_markers(written)
        connection.execute("DELETE FROM outbox WHERE commit_id = ANY (%s)", (commits,))
        move_offsets(connection, RELAY, {partition: offset + 1 for partition, offset in written.items()})
        notify(connection)
        return True

    async def _send(self, producer: AIOKafkaProducer, records: Sequence[tuple[Partition, str, bytes]]) -> Positions:
        """Returns the last offset written to each partition."""
        cluster, sent, written = self._loop.cluster, [], {}
        for (topic, number), key, body in records:
            sent.append(await producer.send(cluster.topic(topic), body, key.encode(), number, headers=_HEADERS))
        for (partition, *_), done in zip(records, await asyncio.gather(*sent, return_exceptions=True), strict=True):
            if isinstance(done, errors.MessageSizeTooLargeError):
                raise Unavailable(f"the topic {cluster.topic(partition.topic)} refuses a record: {done.description}")
            if isinstance(done, BaseException):
                raise done
            written[partition] = done.offset
        return written

    def _await_markers(self, written: Positions) -> None:
        """Kafka confirms a commit before readers can see it, and an empty outbox must mean that they can."""
        deadline, topics = time.monotonic() + 20, {partition.topic for partition in written}
        while any(end <= written.get(partition, -1) for partition, end in self._log.ends(topics).items()):
            if time.monotonic() > deadline:
                raise Unavailable("Kafka has not finished committing a transaction")
            time.sleep(0.005)

    def close(self) -> None:
        if self._producer:
            self._loop.stop(self._producer.stop)
        if self._connection:
            self._connection.close()
        self._connection, self._producer, self._leading = None, None, False
