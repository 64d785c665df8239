"""Which erasures are still to be completed, and what they must take out of the work in progress."""

from typing import NamedTuple

from retold.projections.db.database import Connection, scalar, set_setting, setting

_OWED = "overwrite "  # with a space, the key of a setting
# An erasure that fusion has not applied is not complete, whatever else has been done.
_FAILED = """SELECT dead_letter_id FROM dead_letters d
             WHERE d.space = e.space AND stage = 'fusion' AND e.erasure_id = ANY (identities) AND closed_at IS NULL"""


class Outcome(NamedTuple):
    dead_letter_id: str | None  # if fusion failed on it
    overwritten: int
    unread: int


def outcome(connection: Connection, space: str, erasure_id: str) -> Outcome:
    query = f"""SELECT ({_FAILED} LIMIT 1), overwritten, (SELECT count(*) FROM queue WHERE space = e.space AND run = '')
                FROM erasures e WHERE space = %s AND erasure_id = %s"""
    return Outcome(*connection.execute(query, (space, erasure_id)).fetchall()[0])


def by_space(connection: Connection) -> dict[str, list[str]]:
    """The ids of all erasures."""
    return dict(connection.execute("SELECT space, array_agg(erasure_id) FROM erasures GROUP BY space").fetchall())


def unfinished(connection: Connection, older_than: float) -> dict[str, list[str]]:
    """Their ids by space. A space that is only owed overwriting has none."""
    query = f"""
        SELECT space, array_remove(array_agg(erasure_id), NULL) FROM (
            SELECT space, erasure_id FROM erasures e
            WHERE completed_at IS NULL AND requested_at <= clock_timestamp() - make_interval(secs => %s)
              AND NOT EXISTS ({_FAILED})
            UNION ALL SELECT value, NULL FROM settings WHERE starts_with(key, '{_OWED}')) owed GROUP BY space"""
    return dict(connection.execute(query, (older_than,)).fetchall())


def owe_overwriting(connection: Connection, space: str) -> None:
    """For erasures that were completed in another log, and have been copied into this one."""
    set_setting(connection, _OWED + space, space)


def mark_overwritten(connection: Connection, space: str) -> None:
    connection.execute("DELETE FROM settings WHERE key = %s", (_OWED + space,))


def only_of_records(connection: Connection, space: str, erasure_ids: list[str]) -> bool:
    """Whether they are all of records of work memory, which no extraction or summary of a chat has seen."""
    query = "SELECT bool_and(target = 'record') FROM erasures WHERE space = %s AND erasure_id = ANY (%s)"
    return bool(scalar(connection, query, space, erasure_ids)) and not setting(connection, _OWED + space)


def cancel_prompts(connection: Connection, space: str) -> None:
    """Any prompt under way may show erased memory, which its answer would copy: those windows are read again."""
    connection.execute("DELETE FROM batched WHERE space = %s", (space,))
    connection.execute("UPDATE leases SET holder = NULL, free_at = now() WHERE space = %s", (space,))
