"""Connections to Postgres, and its advisory locks."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from enum import IntEnum
from typing import Any, TypeVar, cast
from zlib import crc32

import orjson
import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import set_json_loads
from sqlalchemy import QueuePool

from retold.projections.db.embedded import EmbeddedPostgres
from retold.projections.db.plans import PlanningConnection
from retold.projections.db.server_check import check_server
from retold.schemas.errors import Misconfigured, Unavailable

Connection = psycopg.Connection[tuple[Any, ...]]

Item = TypeVar("Item")

VIEWS, STATE, LOG = "retold", "retold_state", "retold_log"
"""The schemas: public views; the tables behind them; and what a rebuild never drops."""

# Errors that pass: connection, deadlock or serialisation, disk or memory, lock time-out, operator, I/O.
_PASSING = ("08", "40", "53", "55P03", "57", "58")

EVICT_ANALYSTS = f"{LOG}.evict_analysts('advisory')"
_STATEMENT_BYTES = 32 * 1024 * 1024  # Postgres drops a connection that sends 1 GB at once
_SPACE_LOCKS = 64  # a batch may hold thousands of spaces, and Postgres has room for only so many locks


class Lock(IntEnum):
    """The first half of an advisory lock's key."""

    MIGRATION = 0x52540001
    REPLAY = 0x52540002
    WRITE_BARRIER = 0x52540003  # shared by every commit, and taken whole to hold them all back
    SPACE = 0x52540004
    RELAY = 0x52540005
    ERASURE = 0x52540006
    PROJECTION = 0x52540009
    EMBEDDING = 0x52540008
    WORKER = 0x52540007  # shared by the workers of a stage, to show that there are some


def lock_sql(kind: int, key: int | str = 0, *, shared: bool = False, session: bool = False) -> str:
    """An expression that waits for an advisory lock.

    Postgres lets any login take any of them. So before waiting, it ends the sessions of analysts that have one.
    """
    name = f"advisory_{'' if session else 'xact_'}lock{'_shared' if shared else ''}({kind:d}, {key})"
    return f"CASE WHEN pg_try_{name} THEN NULL WHEN {EVICT_ANALYSTS} >= 0 THEN pg_{name} END"


def set_search_path(*first: str, local: bool = False) -> str:
    """A statement that puts these schemas before the usual ones. pgvector may be in any."""
    usual = ", ".join((*first, STATE, LOG, "public"))
    pgvector = "SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'vector'"
    return f"SELECT set_config('search_path', concat_ws(', ', '{usual}', ({pgvector})), {local})"


class Database:
    def __init__(self, server: str | EmbeddedPostgres) -> None:
        self._server = re.sub(r"^(postgres(?:ql)?)\+\w+:", r"\1:", server) if isinstance(server, str) else server
        self._checked = False
        self.logged = 0  # about how many events this process has added
        # The pool calls DBAPI's methods only, which psycopg has.
        # One beyond `pool_size` is closed after each use, and opening it costs Postgres more than most queries.
        creator = cast(Any, lambda: self.connect())
        self._pool = QueuePool(creator, pool_size=24, max_overflow=8, timeout=300, use_lifo=True)

    @property
    def address(self) -> str:
        return self._server if isinstance(self._server, str) else self._server.conninfo

    @property
    def embedded(self) -> EmbeddedPostgres | None:
        return None if isinstance(self._server, str) else self._server

    def connect(self) -> Connection:
        """A connection of the caller's own, in autocommit mode, for what belongs to a session."""
        server = self._server
        try:
            if isinstance(server, str):
                if not self._checked:
                    with _connect(server) as first:
                        check_server(first, lambda: _connect(server))
                    self._checked = True
                return open_connection(server)
            try:
                return open_connection(server.conninfo)
            except psycopg.OperationalError:
                server.start()
                return open_connection(server.conninfo)
        except psycopg.ProgrammingError:
            raise Misconfigured("RETOLD_DATABASE_URL is not a Postgres URL like postgresql://user@host/name") from None
        except psycopg.OperationalError as error:
            setting = "RETOLD_DATABASE_URL" if isinstance(server, str) else "RETOLD_HOME"
            raise Unavailable(f"cannot reach Postgres: {first_line(error)}; check {setting}") from None

    @contextmanager
    def connection(self, *, routine: bool = False) -> Iterator[Connection]:
        """A pooled connection, in autocommit mode. For `routine` work, it reuses plans."""
        pooled = self._pool.connect()
        connection = cast(PlanningConnection, pooled.driver_connection)
        try:
            connection.reuse_plans(routine, self.logged)
            yield connection
        except psycopg.Error as error:
            # A server that has turned read-only has been replaced, and a new connection finds its successor.
            if error.diag.severity_nonlocalized == "FATAL" or isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                connection.close()
            if connection.closed or (error.sqlstate or "").startswith(_PASSING):
                raise Unavailable(f"Postgres: {first_line(error)}") from error
            if isinstance(error, psycopg.errors.UndefinedTable | psycopg.errors.InvalidSchemaName):
                raise Unavailable(f"the tables are missing ({first_line(error)}); run `retold rebuild`") from error
            raise
        finally:
            if connection.closed:
                pooled.invalidate()
                self._pool.dispose()  # the others have most likely died with it
            pooled.close()

    @contextmanager
    def transaction(self, *, routine: bool = False) -> Iterator[Connection]:
        with self.connection(routine=routine) as connection, connection.transaction():
            yield connection

    @contextmanager
    def snapshot(self, *, routine: bool = False) -> Iterator[Connection]:
        """Several reads of one state."""
        with self.connection(routine=routine) as connection:
            connection.isolation_level, connection.read_only = psycopg.IsolationLevel.REPEATABLE_READ, True
            try:
                with connection.transaction():
                    yield connection
            finally:
                if connection.pgconn.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                    connection.isolation_level = connection.read_only = None
                else:
                    connection.close()

    @contextmanager
    def holding(self, lock: Lock) -> Iterator[Connection]:
        """A connection of its own that holds the lock, across any number of transactions."""
        connection = self.connect()
        try:
            connection.execute(f"SELECT {lock_sql(lock, session=True)}")
            yield connection
        except psycopg.OperationalError as error:
            raise Unavailable(f"Postgres: {first_line(error)}") from error
        finally:
            connection.close()

    def close(self) -> None:
        self._pool.dispose()


def _connect(conninfo: str) -> Connection:
    patience = {"connect_timeout": 8, "keepalives_idle": 20, "tcp_user_timeout": 60_000, "application_name": "retold"}
    options: dict[str, Any] = patience | conninfo_to_dict(conninfo) | {"client_encoding": "utf8"}
    return PlanningConnection.connect(autocommit=True, prepare_threshold=None, **options)


def open_connection(conninfo: str) -> Connection:
    connection = _connect(conninfo)
    connection.execute(f"{set_search_path()}; SET timezone = 'UTC'; SET jit = off")
    set_json_loads(orjson.loads, connection)
    return connection


def plan_afresh(connection: Connection) -> None:
    """For routine work that turns out to reach over a whole space."""
    cast(PlanningConnection, connection).reuse_plans(False)


def fix_snapshot(connection: Connection) -> None:
    """A snapshot is taken at its first statement."""
    connection.execute("SELECT")


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def scalar(connection: Connection, query: str, *parameters: object) -> Any:
    row = connection.execute(query, parameters or None).fetchone()
    return row[0] if row else None


def has_rows(connection: Connection, table: str, space: str) -> bool:
    return bool(connection.execute(f"SELECT FROM {table} WHERE space = %s LIMIT 1", (space,)).rowcount)


def clock(connection: Connection) -> datetime:
    return cast(datetime, scalar(connection, "SELECT clock_timestamp()"))


def column(connection: Connection, query: str, *parameters: object) -> list[Any]:
    return [row[0] for row in connection.execute(query, parameters or None)]


def arrays(rows: Iterable[Sequence[object]]) -> list[list[object]]:
    """Rows as one list a column, for `unnest`."""
    return [list(values) for values in zip(*rows, strict=True)]


def insert(connection: Connection, table: str, types: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Not by COPY: no timeout ends that if the process freezes within it, and its locks would stay."""
    query = f"INSERT INTO {table} SELECT * FROM unnest({', '.join(f'%b::{kind}[]' for kind in types)})"
    for page in pages(rows, lambda row: sum(len(value) for value in row if isinstance(value, bytes))):
        connection.execute(query, arrays(page))


def pages(
    items: Iterable[Item], size_of: Callable[[Item], int], count: int = 2000, size: int = _STATEMENT_BYTES
) -> Iterator[list[Item]]:
    """Lists that end at so many items, or with the item that takes them to this size."""
    page: list[Item] = []
    total = 0
    for item in items:
        page.append(item)
        total += size_of(item)
        if len(page) >= count or total >= size:
            yield page
            page, total = [], 0
    if page:
        yield page


def lock_spaces(connection: Connection, spaces: Iterable[str]) -> None:
    """Keeps others from admitting, extracting or erasing in these spaces until the transaction ends."""
    if slots := sorted({crc32(space.encode()) % _SPACE_LOCKS for space in spaces}):
        connection.execute(f"SELECT {lock_sql(Lock.SPACE, 'n')} FROM unnest(%s::int[]) n", (slots,))


INCARNATION = f"""concat_ws(' ', pg_postmaster_start_time(), pg_relation_filenode('{LOG}.streams'),
                             (SELECT oid FROM pg_database WHERE datname = current_database()))"""
"""An expression whose value changes whenever the database may have been replaced by a copy of itself."""


def setting(connection: Connection, key: str) -> str | None:
    return cast(str | None, scalar(connection, f"SELECT value FROM {LOG}.settings WHERE key = %s", key))


def set_setting(connection: Connection, key: str, value: str) -> None:
    connection.execute(
        f"INSERT INTO {LOG}.settings VALUES (%s, %s) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
        (key, value),
    )
