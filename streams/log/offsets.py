"""How far each stage has read. Postgres has the offsets, so that they commit with what the records did."""

from collections.abc import Mapping

from retold.projections.db.database import Connection, scalar
from retold.schemas.topics import topic_of
from retold.streams.log.interface import Partition, Positions


def offsets(connection: Connection, stage: str) -> Positions:
    rows = connection.execute("SELECT topic, partition, next FROM offsets WHERE stage = %s", (stage,))
    return {Partition(topic_of(topic), number): position for topic, number, position in rows}


def move_offsets(connection: Connection, stage: str, positions: Mapping[Partition, int]) -> Positions:
    """Moves them forward only, locks them until the commit, and returns where they stand."""
    rows = connection.execute(
        """INSERT INTO offsets SELECT %s, * FROM unnest(%s::text[], %s::int[], %s::bigint[]) ORDER BY 2, 3
           ON CONFLICT (stage, topic, partition) DO UPDATE SET next = greatest(offsets.next, excluded.next)
           RETURNING topic, partition, next""",
        (stage, [topic.value for topic, _ in positions], [number for _, number in positions], [*positions.values()]),
    )
    return {Partition(topic_of(topic), number): position for topic, number, position in rows}


def furthest(connection: Connection) -> Positions:
    """How far anyone has come in each partition of Retold's own topics."""
    query = "SELECT topic, partition, max(next) FROM offsets WHERE next > 0 AND topic !~ ':' GROUP BY 1, 2"
    rows = connection.execute(query)
    return {Partition(topic_of(topic), number): position for topic, number, position in rows}


def first_unsent(connection: Connection) -> int | None:
    """The commit at which the relay stands, if any waits for it."""
    first: int | None = scalar(connection, "SELECT min(commit_id) FROM outbox WHERE due <= now()")
    return first
