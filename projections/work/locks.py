"""The locks of work memory. They are not the space's own, so that no command waits for an import."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from zlib import crc32

import psycopg

from retold.projections.db.database import Connection, Database, lock_sql, scalar
from retold.schemas.errors import Conflict

_SPACE, _NAME = 0x52540101, 0x52540102

_AGENT = 0x52540201


def _key(*parts: str) -> int:
    return crc32("\0".join(parts).encode()) >> 1


def keep_erasure_out(connection: Connection, space: str) -> None:
    connection.execute(f"SELECT {lock_sql(_SPACE, _key(space), shared=True)}")


def keep_commands_out(connection: Connection, space: str) -> None:
    connection.execute(f"SELECT {lock_sql(_SPACE, _key(space))}")


def lock_name(connection: Connection, space: str, name: str) -> None:
    connection.execute(f"SELECT {lock_sql(_NAME, _key(space, name))}")


@contextmanager
def leased(database: Database, space: str, workflow_id: str) -> Iterator[None]:
    with closing(database.connect()) as connection:
        connection.execute("SET lock_timeout = '500ms'")  # Postgres takes a moment to notice that a holder has died
        try:
            connection.execute(f"SELECT {lock_sql(_AGENT, _key(space, workflow_id), session=True)}")
        except psycopg.errors.LockNotAvailable:
            raise Conflict(f"another process is running the agent of {workflow_id}; guide it, or stop it") from None
        yield


def is_leased(connection: Connection, space: str, workflow_id: str) -> bool:
    query = f"""SELECT true FROM pg_locks WHERE locktype = 'advisory' AND granted
                AND classid = {_AGENT} AND objid = {_key(space, workflow_id)}
                AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"""
    return bool(scalar(connection, query))
