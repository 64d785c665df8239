"""The statements of a replay, on its own connection, between making the next tables and switching to them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import psycopg

from retold.projections import catalog, registry
from retold.projections.built_in import BuiltIn
from retold.projections.db.database import Connection, Database, Lock, first_line, set_search_path
from retold.projections.erasures import progress
from retold.schemas.errors import Misconfigured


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


def finish(connection: Connection, projections: Sequence[BuiltIn], *, large: bool) -> None:
    """Applies the erasures, since Kafka may not have dropped the originals yet."""
    if (erasures := progress.by_space(connection)) or large:
        connection.execute(f"ANALYZE {', '.join(table.name for table in registry.tables_of(projections))}")
    for space, erasure_ids in erasures.items():
        registry.erase(connection, space, erasure_ids, projections)
    connection.execute("RESET synchronous_commit")


def fused_through(connection: Connection) -> dict[str, int]:
    return dict(connection.execute("SELECT space, through_seq FROM fused").fetchall())


def forget_work_in_progress(connection: Connection) -> None:
    connection.execute("DELETE FROM queue; DELETE FROM leases; DELETE FROM batched; DELETE FROM reservations")
