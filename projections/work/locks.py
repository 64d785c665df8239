"""The locks of work memory. They are not the space's own, so that no command waits for an import."""

from zlib import crc32

from retold.projections.db.database import Connection, lock_sql

_SPACE, _NAME = 0x52540101, 0x52540102


def _key(*parts: str) -> int:
    return crc32("\0".join(parts).encode()) >> 1


def keep_erasure_out(connection: Connection, space: str) -> None:
    connection.execute(f"SELECT {lock_sql(_SPACE, _key(space), shared=True)}")


def keep_commands_out(connection: Connection, space: str) -> None:
    connection.execute(f"SELECT {lock_sql(_SPACE, _key(space))}")


def lock_name(connection: Connection, space: str, name: str) -> None:
    connection.execute(f"SELECT {lock_sql(_NAME, _key(space, name))}")
