"""Tells a writer whether an erasure has got there first."""

from datetime import datetime, timedelta

from retold.agents.chat.tools import Trace
from retold.projections.db.database import Connection, column

_ERASED_SINCE = """
    SELECT EXISTS (SELECT FROM tombstones WHERE space = %(space)s AND identity = ANY (%(sources)s))
        OR EXISTS (SELECT FROM blocklist WHERE space = %(space)s AND identity = ANY (%(entities)s))
           AND EXISTS (SELECT FROM erasures WHERE space = %(space)s AND requested_at >= %(began)s)"""


def tombstoned(connection: Connection, space: str, identities: list[str]) -> list[str]:
    query = "SELECT identity FROM tombstones WHERE space = %s AND identity = ANY (%s)"
    return column(connection, query, space, identities)


def erased_since(connection: Connection, space: str, trace: Trace, began: datetime) -> bool:
    """Whether something that a model was shown has been erased since. The space must be locked."""
    values = {"space": space, "sources": list(trace.sources), "entities": list(trace.entity_ids), "began": began}
    return connection.execute(_ERASED_SINCE, values).fetchall() == [(True,)]


def erased_targets(connection: Connection, space: str, within: timedelta) -> dict[str, bool]:
    """Each kind of thing that was ever erased here, and whether such an erasure is unfinished or that recent."""
    query = """SELECT target, bool_or(completed_at IS NULL OR requested_at >= clock_timestamp() - %s)
               FROM erasures WHERE space = %s GROUP BY target"""
    return dict(connection.execute(query, (within, space)).fetchall())
