"""Why a task waits, such as one that calls a model. It is kept in Postgres, so that any process can say."""

from datetime import datetime
from typing import NamedTuple

from retold.projections.db.database import Connection, Database, scalar
from retold.schemas.errors import Misconfigured, RetoldError

MAX_WAIT = 30.0


class Pause(NamedTuple):
    cause: str
    needs_operator: bool
    noted_at: datetime
    recent: bool  # its task is still trying


def wait_after(failures: int) -> float:
    """Seconds until the next try, after so many failures in a row."""
    return min(MAX_WAIT, 0.25 * 2.0 ** min(failures - 1, 10))


def clock(connection: Connection) -> datetime:
    """The database's time, by which pauses and queued work are stamped."""
    now: datetime = scalar(connection, "SELECT clock_timestamp()")
    return now


def noted(connection: Connection, task: str) -> Pause | None:
    query = "SELECT cause, needs_operator, noted_at, noted_at > now() - %s * interval '1 s' FROM pauses WHERE task = %s"
    row = connection.execute(query, (MAX_WAIT, task)).fetchone()
    return Pause(*row) if row else None


class PauseNote:
    """A cause holds none of a chat's words and no figure of spend, since a key for any one space may read it."""

    def __init__(self, database: Database, task: str) -> None:
        self._database, self._task = database, task
        self._may_exist = True  # from an earlier process

    def write(self, cause: RetoldError) -> None:
        with self._database.connection() as connection:
            connection.execute(
                """INSERT INTO pauses VALUES (%s, %s, %s, now()) ON CONFLICT (task) DO UPDATE
                   SET cause = excluded.cause, needs_operator = excluded.needs_operator, noted_at = now()""",
                (self._task, str(cause), isinstance(cause, Misconfigured)),
            )
        self._may_exist = True

    def clear(self) -> None:
        if self._may_exist:
            with self._database.connection() as connection:
                connection.execute("DELETE FROM pauses WHERE task = %s", (self._task,))
            self._may_exist = False
