"""Finds the records that go with what is erased."""

from collections.abc import Collection

from retold.projections.db.database import Connection
from retold.schemas.work.kinds import KINDS

_NAMED = "(SELECT unnest(%(named)b::text[]))"

_FOLLOWING = " UNION ".join(
    f"""SELECT {kind.KEY} FROM {kind.TABLE} WHERE space = %(space)s AND stream_id IN {_NAMED}
        UNION SELECT {kind.KEY} FROM {kind.TABLE}, unnest(erased_with) one
        WHERE space = %(space)s AND one IN {_NAMED}"""
    for kind in KINDS
)


def following(connection: Connection, space: str, named: Collection[str]) -> set[str]:
    """The records in these streams, and those that are erased with one of these ids."""
    return {record_id for (record_id,) in connection.execute(_FOLLOWING, {"space": space, "named": list(named)})}


def any_in(connection: Connection, space: str) -> bool:
    query = " UNION ALL ".join(f"(SELECT FROM {kind.TABLE} WHERE space = %(space)s LIMIT 1)" for kind in KINDS)
    return bool(connection.execute(query, {"space": space}).rowcount)


def answers_showing(connection: Connection, space: str, record_ids: Collection[str]) -> set[str]:
    """The answers kept for retries that repeat one of these records."""
    query = "SELECT command_id FROM commands WHERE space = %s AND erased_with && %b::text[]"
    return {command_id for (command_id,) in connection.execute(query, (space, list(record_ids)))}
