"""The last `seq` that the database has given out in each stream."""

from retold.projections.db.database import Connection
from retold.schemas.topics import Topic
from retold.streams.log.sequences import Stream


def logged_heads(connection: Connection) -> dict[Stream, int]:
    rows = connection.execute("SELECT topic, stream, seq FROM retold_log.streams WHERE stream <> ''")
    return {(Topic(topic), stream): seq for topic, stream, seq in rows}
