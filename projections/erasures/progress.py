"""Which erasures are still to be completed, and what they must take out of the work in progress."""

from typing import NamedTuple

from retold.projections.db.database import Connection, column, set_setting, setting

_OWED = "overwrite "  # with a space, the key of a setting
# An erasure that fusion has not applied is not complete, whatever else has been done.
_FAILED = """SELECT dead_letter_id FROM dead_letters d
             WHERE d.space = e.space AND stage = 'fusion' AND e.erasure_id = ANY (identities) AND closed_at IS NULL"""


class Outcome(NamedTuple):
    dead_letter_id: str | None  # if fusion failed on one
    overwritten: int


def outcome(connection: Connection, space: str, erasure_ids: list[str]) -> Outcome:
    """Of erasures that were completed together."""
    query = f"""SELECT min(({_FAILED} LIMIT 1)), coalesce(max(overwritten), 0)
                FROM erasures e WHERE space = %s AND erasure_id = ANY (%s)"""
    return Outcome(*connection.execute(query, (space, erasure_ids)).fetchall()[0])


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


def targets(connection: Connection, space: str, erasure_ids: list[str]) -> set[str]:
    """The kinds of thing that they erase. What is owed from another log may be of any."""
    query = "SELECT target FROM erasures WHERE space = %s AND erasure_id = ANY (%s)"
    return {*column(connection, query, space, erasure_ids), *(["space"] if setting(connection, _OWED + space) else [])}


def subjects(connection: Connection, space: str, erasure_ids: list[str]) -> set[str]:
    """All that they take whole or cut."""
    these = "WHERE space = %(space)s AND erasure_id = ANY (%(erasures)s)"
    query = f"SELECT identity FROM tombstones {these} UNION SELECT subject FROM cuts {these}"
    return {identity for (identity,) in connection.execute(query, {"space": space, "erasures": erasure_ids})}


def cancel_prompts(connection: Connection, space: str) -> None:
    """Any prompt under way may show erased memory, which its answer would copy: those windows are read again."""
    connection.execute("DELETE FROM batched WHERE space = %s", (space,))
    connection.execute("UPDATE leases SET holder = NULL, free_at = now() WHERE space = %s", (space,))
