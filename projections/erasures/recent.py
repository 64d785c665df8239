"""Tells a writer whether an erasure has got there first."""

from datetime import datetime, timedelta

from retold.agents.chat.tools import Trace
from retold.projections.db.database import Connection
from retold.projections.erasures.applied import STILL_ERASED

_ERASED_SINCE = f"""
    SELECT EXISTS (SELECT FROM tombstones d WHERE space = %(space)s AND identity = ANY (%(identities)s)
                   AND ({STILL_ERASED} OR requested_at >= %(began)s))
        OR EXISTS (SELECT FROM cuts JOIN erasures USING (space, erasure_id)
                   WHERE space = %(space)s AND subject = ANY (%(identities)s) AND requested_at >= %(began)s)"""


def tombstoned(connection: Connection, space: str, identities: list[str]) -> dict[str, bool]:
    """The erased ones, each with whether its id is barred for good."""
    query = f"""SELECT identity, bool_or(kind IS NULL) FROM tombstones d
                WHERE space = %s AND identity = ANY (%s) AND {STILL_ERASED} GROUP BY identity"""
    return dict(connection.execute(query, (space, identities)).fetchall())


def erased_since(connection: Connection, space: str, trace: Trace, began: datetime) -> bool:
    """Whether something that a model was shown has been erased since. The space must be locked."""
    values = {"space": space, "identities": list(trace.identities), "began": began}
    return connection.execute(_ERASED_SINCE, values).fetchall() == [(True,)]


def erased_targets(connection: Connection, space: str, within: timedelta) -> dict[str, bool]:
    """Each kind of thing that was ever erased here, and whether such an erasure is unfinished or that recent."""
    query = """SELECT target, bool_or(completed_at IS NULL OR requested_at >= clock_timestamp() - %s)
               FROM erasures WHERE space = %s AND target <> 'text' GROUP BY target"""
    return dict(connection.execute(query, (within, space)).fetchall())
