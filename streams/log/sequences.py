"""The dense `seq` of each stream, given in the transaction that commits the event."""

from collections.abc import Mapping

from retold.projections.db.database import Connection, scalar
from retold.schemas.topics import Topic

Stream = tuple[Topic, str]

_UPSERT = """
    INSERT INTO streams SELECT * FROM unnest(%b::text[], %b::text[], %b::bigint[]) ORDER BY 1, 2
    ON CONFLICT (topic, stream) DO UPDATE SET seq = {} RETURNING topic, stream, seq
"""


def _upsert(connection: Connection, change: str, numbers: Mapping[Stream, int]) -> dict[Stream, int]:
    columns = [topic.value for topic, _ in numbers], [stream for _, stream in numbers], list(numbers.values())
    return {(Topic(topic), stream): seq for topic, stream, seq in connection.execute(_UPSERT.format(change), columns)}


def reserve(connection: Connection, counts: Mapping[Stream, int]) -> dict[Stream, int]:
    """Takes so many numbers of each stream, locks it until the commit, and returns the last number before."""
    reached = _upsert(connection, "streams.seq + excluded.seq", counts)
    return {stream: seq - counts[stream] for stream, seq in reached.items()}


def last(connection: Connection, stream: Stream) -> int:
    query = "SELECT seq FROM streams WHERE topic = %s AND stream = %s"
    return int(scalar(connection, query, stream[0].value, stream[1]) or 0)


def raise_to(connection: Connection, seqs: Mapping[Stream, int]) -> dict[Stream, int]:
    """For events that already have their numbers. Returns where each stream then stands."""
    return _upsert(connection, "greatest(streams.seq, excluded.seq)", seqs)
