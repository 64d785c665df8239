"""The statements of a replay, on its own connection, between making the next tables and switching to them."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from operator import itemgetter

import psycopg
from sqlalchemy import Table

from retold.projections import catalog, registry
from retold.projections.built_in import BuiltIn
from retold.projections.db.database import (
    STATE,
    Connection,
    Database,
    Lock,
    column,
    first_line,
    open_connection,
    scalar,
    set_search_path,
)
from retold.projections.erasures import progress
from retold.schemas.errors import Misconfigured

_WORTH_STATISTICS = 80_000  # bytes: ten pages, which Postgres assumes of a table that has none


@contextmanager
def exclusive(database: Database) -> Iterator[Connection]:
    """One replay at a time. If it is interrupted, the live tables are as they were."""
    with database.holding(Lock.REPLAY) as connection:
        try:
            yield connection
        except psycopg.errors.InsufficientPrivilege as error:
            raise Misconfigured(f"Postgres: {first_line(error)}; Retold needs the right to create schemas") from None
        finally:
            with suppress(psycopg.Error):
                if connection.info.transaction_status is psycopg.pq.TransactionStatus.IDLE:
                    catalog.drop_next(connection)


def write_to_next(connection: Connection) -> None:
    """Half-built tables are thrown away after a crash, and the switch's own commit flushes all before it."""
    connection.execute(f"{set_search_path(catalog.NEXT_STATE)}; SET synchronous_commit = off")


def connect_to_next(address: str) -> Connection:
    write_to_next(connection := open_connection(address))
    return connection


def for_each_table(
    connection: Connection, address: str, width: int, tables: Sequence[Table], work: Callable[[Connection, Table], None]
) -> None:
    """On `width` connections at once, the largest tables first."""
    if width == 1:
        for table in tables:
            work(connection, table)
        return
    sizes = column(connection, "SELECT pg_relation_size(unnest(%s::regclass[]))", [table.name for table in tables])
    waiting = deque(table for _, table in sorted(zip(sizes, tables, strict=True), key=itemgetter(0)))

    def take_turns(own: Connection) -> None:
        while True:
            try:
                table = waiting.pop()
            except IndexError:
                return
            work(own, table)

    with ExitStack() as stack:
        connections = [stack.enter_context(closing(connect_to_next(address))) for _ in range(width)]
        threads = stack.enter_context(ThreadPoolExecutor(width))
        try:
            list(threads.map(take_turns, connections))
        except BaseException:
            waiting.clear()
            for own in connections:
                with suppress(psycopg.Error):
                    own.cancel_safe()
            raise


def index_and_analyze(connection: Connection, table: Table) -> None:
    """Indexes are cheaper to make once the rows are in."""
    catalog.create_indexes(connection, [table])
    if scalar(connection, "SELECT pg_relation_size(%s)", table.name) > _WORTH_STATISTICS:
        connection.execute(f"ANALYZE {table.name}")


def finish(connection: Connection, projections: Sequence[BuiltIn], only_space: str | None) -> None:
    """Applies the erasures, since Kafka may not have dropped the originals yet."""
    for space, erasure_ids in progress.by_space(connection).items():
        if only_space in (None, space):
            registry.erase(connection, space, erasure_ids, projections)
    connection.execute("RESET synchronous_commit")


def replace_space(connection: Connection, tables: Sequence[Table], space: str) -> None:
    """Puts its rows of the next tables in the place of its live ones. Must run in a transaction."""
    for table in tables:
        live, new = f"{STATE}.{table.name}", f"{catalog.NEXT_STATE}.{table.name}"
        connection.execute(f"DELETE FROM {live} WHERE space = %s", (space,))
        connection.execute(f"INSERT INTO {live} SELECT * FROM {new} WHERE space = %s", (space,))


def fused_through(connection: Connection) -> dict[str, int]:
    return dict(connection.execute("SELECT space, through_seq FROM fused").fetchall())


def forget_work_in_progress(connection: Connection) -> None:
    connection.execute("DELETE FROM queue; DELETE FROM leases; DELETE FROM batched; DELETE FROM reservations")
