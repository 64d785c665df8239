"""Reads how far streams have been numbered."""

from retold.projections.db.database import Connection
from retold.schemas.topics import Topic


def last_seqs(connection: Connection, topic: Topic, streams: list[str]) -> dict[str, int]:
    query = "SELECT stream, seq FROM streams WHERE topic = %s AND stream = ANY (%s)"
    return dict(connection.execute(query, (topic.value, streams)).fetchall())
