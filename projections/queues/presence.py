"""Which stages have a worker, so that a command runs only those that have none."""

from collections.abc import Iterable
from zlib import crc32

import psycopg

from retold.projections.db.database import Connection, Database, Lock, column, first_line, lock_sql
from retold.schemas.errors import Unavailable


def _key(role: str) -> int:
    return crc32(role.encode()) >> 1


class Presence:
    """A worker's shared locks. They go with its connection, which ends if the worker dies or freezes."""

    def __init__(self, database: Database, roles: Iterable[str]) -> None:
        self._database, self._keys = database, [_key(role) for role in roles]
        self._connection: Connection | None = None

    def show(self) -> bool:
        """To be called every few seconds."""
        try:
            if self._connection is None or self._connection.closed:
                self._connection = self._database.connect()
                self._connection.execute("SET idle_session_timeout = '15s'")
                query = f"SELECT {lock_sql(Lock.WORKER, 'key', shared=True, session=True)} FROM unnest(%s::int[]) key"
                self._connection.execute(query, (self._keys,))
            self._connection.execute("SELECT")
        except psycopg.Error as error:
            raise Unavailable(f"Postgres: {first_line(error)}") from error
        return False

    def close(self) -> None:
        if self._connection:
            self._connection.close()


def workers(connection: Connection, roles: Iterable[str]) -> dict[str, int]:
    keys = column(
        connection,
        f"""SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND classid = {Lock.WORKER:d} AND granted
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND pid NOT IN (SELECT pid FROM pg_stat_activity JOIN analysts ON name = usename)""",
    )
    return {role: keys.count(_key(role)) for role in roles}
