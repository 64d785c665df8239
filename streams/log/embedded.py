"""The log as a Postgres table, with one partition a topic."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

from retold.projections.db.database import Connection, Database, insert
from retold.projections.db.notifications import notify
from retold.schemas.events.envelope import Event, encode
from retold.schemas.topics import AnyTopic, Topic
from retold.streams.log.interface import MAX_READ_BYTES, Forgetting, Partition, Positions, Record, Slice
from retold.streams.log.sequences import reserve


def delete_inbox_before(connection: Connection, position: int) -> None:
    """This inbox has no retention of its own."""
    connection.execute("DELETE FROM events WHERE topic = %s AND position < %s", (Topic.INBOX.value, position))


class EmbeddedLog:
    name = "embedded"

    def __init__(self, database: Database) -> None:
        self._database = database

    def prepare(self) -> None:
        """The migrations have made its table."""

    def append(self, connection: Connection, events: Sequence[tuple[Event, bytes]]) -> None:
        self._insert(connection, [(event.topic, body) for event, body in events])

    def compare_with_database(self, *, always: bool = False) -> None:
        """A copy of the database has its own copy of this log."""

    def publish(self, bodies: Sequence[bytes]) -> None:
        with self._database.transaction() as connection:
            self._insert(connection, [(Topic.INBOX, body) for body in bodies])

    @staticmethod
    def _insert(connection: Connection, records: Sequence[tuple[Topic, bytes]]) -> None:
        # The counter stays locked until the commit, so no reader can pass a slow writer.
        last = reserve(connection, Counter((topic, "") for topic, _ in records))
        rows = []
        for topic, body in records:
            rows.append((topic.value, last[topic, ""], body))
            last[topic, ""] += 1
        insert(connection, "events", ("text", "bigint", "bytea"), rows)
        notify(connection)

    def flush(self) -> None:
        """What is committed can be read."""

    def ends(self, topics: Collection[AnyTopic]) -> Positions:
        with self._database.connection(routine=True) as connection:
            query = "SELECT topic, seq FROM streams WHERE topic = ANY (%s) AND stream = ''"
            counts = dict[str, int](connection.execute(query, ([topic.value for topic in topics],)).fetchall())
        return {Partition(topic): counts.get(topic, 0) for topic in topics}

    def behind(self, partition: Partition, position: int, end: int) -> int:
        return max(0, end - position)

    def dropped(self, partition: Partition, skipped: Sequence[range]) -> list[range]:
        return list(skipped)  # positions are dense

    def input_id(self, connection: Connection, topic: AnyTopic) -> None:
        return None

    def input_is_new(self, stage: str, topic: AnyTopic) -> bool:
        return False

    def adopt_input(
        self, connection: Connection, stage: str, topic: AnyTopic, start: Callable[[], Positions]
    ) -> list[str]:
        return []

    def note_advanced(self, stage: str, topics: Collection[AnyTopic]) -> None:
        pass

    def partition_of(self, topic: Topic, stream: str) -> Partition:
        return Partition(topic)

    @contextmanager
    def reader(self) -> Iterator["EmbeddedLog"]:
        yield self

    def read(self, positions: Mapping[Partition, int], limit: int) -> list[Slice]:
        ends = self.ends([topic for topic, _ in positions])
        query = f"""SELECT position, CASE WHEN before < {MAX_READ_BYTES} THEN body END FROM (
                        SELECT *, sum(length(body)) OVER (ORDER BY position) - length(body) AS before FROM events
                        WHERE topic = %s AND position >= %s AND position < %s) page ORDER BY 1"""
        slices = []
        with self._database.connection(routine=True) as connection:
            for partition, start in positions.items():
                if (stop := min(ends[partition], start + limit)) > start:
                    rows = connection.execute(query, (partition.topic.value, start, stop), binary=True).fetchall()
                    records = [Record(partition, *row) for row in rows if row[1] is not None]
                    stop = rows[len(records)][0] if len(records) < len(rows) else stop
                    slices.append(Slice(partition, start, stop, records))
        return slices

    def overwrite(self, connection: Connection, replacements: Sequence[tuple[Record, Event]]) -> None:
        connection.cursor().executemany(
            "UPDATE events SET body = %b WHERE topic = %s AND position = %s",
            [(encode(event), event.topic.value, record.offset) for record, event in replacements],
        )

    def forget(self, streams: Collection[tuple[str, Topic, str]]) -> Forgetting:
        return Forgetting(None, None)  # the bytes lie in Postgres's files, like those of the tables

    def trim_inbox(self, positions: Mapping[Partition, int]) -> None:
        with self._database.connection() as connection:
            delete_inbox_before(connection, positions.get(Partition(Topic.INBOX), 0))

    def close(self) -> None:
        """It holds nothing of its own."""
