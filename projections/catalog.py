"""Which version of each projection Postgres holds. It makes new tables beside the live ones, and switches to them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import LargeBinary, Table
from sqlalchemy.dialects import postgresql
from sqlalchemy.schema import CreateIndex, CreateTable

from retold.projections.built_in import BuiltIn
from retold.projections.db import analysts
from retold.projections.db.database import LOG, STATE, VIEWS, Connection, column, scalar, set_search_path, setting
from retold.projections.registry import BUILT_IN, VIEW_NAMES, tables_of
from retold.schemas.errors import Misconfigured

NEXT_STATE, NEXT_VIEWS = "retold_next_state", "retold_next"
BEHIND_KEY = "behind"  # set while the log has events that this database never saw
COMPARED_KEY = "compared"  # the incarnation of the database that was last compared with Kafka
VERSIONS = f"(SELECT json_object_agg(name, version) FROM {LOG}.projections WHERE NOT custom)"


class Entry(NamedTuple):
    name: str
    schema: str
    version: int
    custom: bool
    tables: list[str]
    views: list[str]
    topics: list[str]


def entries(connection: Connection) -> list[Entry]:
    return [Entry(*row) for row in connection.execute("SELECT * FROM projections ORDER BY name, schema")]


def record(connection: Connection, entry: Entry) -> None:
    connection.execute("DELETE FROM projections WHERE (name, schema) = (%s, %s)", entry[:2])
    connection.execute("INSERT INTO projections VALUES (%s, %s, %s, %s, %s, %s, %s)", entry)


def outdated(versions: Mapping[str, int] | None) -> list[BuiltIn]:
    """Given the value of `VERSIONS`."""
    ours = {projection.name: projection.version for projection in BUILT_IN}
    if any(version > ours.get(name, 0) for name, version in (versions or {}).items()):
        raise Misconfigured("a later Retold has upgraded this database; upgrade Retold")
    return [projection for projection in BUILT_IN if (versions or {}).get(projection.name) != projection.version]


def stale(connection: Connection) -> list[BuiltIn]:
    """Our projections that must be rebuilt before the database is used."""
    old = outdated(scalar(connection, f"SELECT {VERSIONS}"))
    if setting(connection, BEHIND_KEY):
        return list(BUILT_IN)
    query = "SELECT relnamespace::regnamespace || '.' || relname FROM pg_class WHERE relkind IN ('r', 'v')"
    present = set(
        column(connection, f"{query} AND relnamespace IN (to_regnamespace(%s), to_regnamespace(%s))", STATE, VIEWS)
    )
    return [
        projection
        for projection in BUILT_IN
        if projection in old
        or {*(f"{STATE}.{table.name}" for table in projection.tables), *(f"{VIEWS}.{v}" for v in projection.view_names)}
        - present
    ]


def mark_stale(connection: Connection) -> None:
    connection.execute("UPDATE projections SET version = 0 WHERE NOT custom")


def create_tables(connection: Connection, tables: Iterable[Table]) -> None:
    for table in tables:
        connection.execute(_ddl(CreateTable(table)))


def create_indexes(connection: Connection, tables: Iterable[Table]) -> None:
    for index in (index for table in tables for index in table.indexes):
        connection.execute(_ddl(CreateIndex(index)))


def _ddl(statement: CreateTable | CreateIndex) -> str:
    return str(statement.compile(dialect=postgresql.dialect(paramstyle="named")))  # type: ignore[no-untyped-call]


def begin_next(connection: Connection, tables: Sequence[Table]) -> None:
    """Makes empty tables, and points the connection at them. Those that are not being built are found live."""
    drop_next(connection)
    connection.execute(f"CREATE SCHEMA {NEXT_STATE}; {set_search_path(NEXT_STATE)}")
    create_tables(connection, tables)
    # Statistics would call a newly imported space empty, and Postgres would then scan it for every lookup.
    connection.execute(";".join(f"ALTER TABLE {table.name} ALTER space SET STATISTICS 0" for table in tables))
    # Packed bytes grow a little at a time, and would be compressed anew each time.
    for packed in (c for table in tables for c in table.columns if isinstance(c.type, LargeBinary)):
        connection.execute(f"ALTER TABLE {packed.table.name} ALTER {packed.name} SET STORAGE EXTERNAL")


def has_next(connection: Connection) -> bool:
    """Whether a replay is under way, or was killed and left its tables."""
    return bool(scalar(connection, "SELECT to_regnamespace(%s) IS NOT NULL", NEXT_STATE))


def drop_next(connection: Connection) -> None:
    connection.execute(f"DROP SCHEMA IF EXISTS {NEXT_VIEWS}, {NEXT_STATE} CASCADE")


def create_views(connection: Connection, views: str, state: str) -> None:
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {views}")
    for projection in BUILT_IN:
        projection.create_views(connection, views, state)


def swap_tables(connection: Connection, source: str, new: Iterable[str], old: Iterable[str]) -> str:
    """Puts the new tables in the place of the old. Returns what drops those, once no view reads them."""
    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {STATE}; CREATE SCHEMA {source}_old")
    for name in old:
        connection.execute(f'ALTER TABLE IF EXISTS {STATE}."{name}" SET SCHEMA {source}_old')
    for name in new:
        connection.execute(f'ALTER TABLE {source}."{name}" SET SCHEMA {STATE}')
    # Long values lie in tables of their own, which are vacuumed apart and cannot be locked beforehand.
    return f"{analysts.AWAIT_VACUUM}; DROP SCHEMA {source}_old, {source} CASCADE; {analysts.AWAIT_BRIEFLY}"


def switch(connection: Connection, projections: Sequence[BuiltIn]) -> None:
    """Makes the next tables the live ones. Must run in a transaction, and gives way to readers."""
    new = [table.name for table in tables_of(projections)]
    names = [projection.name for projection in projections]

    def change() -> None:
        # All at once, with their tables. Otherwise a reader takes a view, waits for its table, and blocks the rest.
        if views := [f'{VIEWS}."{name}"' for name in public(connection)[1] if name in VIEW_NAMES]:
            connection.execute(f"LOCK {', '.join(views)} IN ACCESS EXCLUSIVE MODE")
        kept = {table for entry in entries(connection) if entry.name not in names for table in entry.tables}
        live = column(connection, "SELECT tablename FROM pg_tables WHERE schemaname = %s ORDER BY 1", STATE)
        drop_old = swap_tables(connection, NEXT_STATE, new, [name for name in live if name not in kept])
        create_views(connection, VIEWS, STATE)
        connection.execute(drop_old)
        for built in projections:
            own = [table.name for table in built.tables]
            record(
                connection, Entry(built.name, STATE, built.version, False, own, [*built.view_names], [*built.topics])
            )
        analysts.confine(connection, new, VIEW_NAMES)
        connection.execute("DELETE FROM settings WHERE key = %s", (BEHIND_KEY,))

    analysts.between_queries(connection, change, NEXT_STATE)


def public(connection: Connection) -> tuple[list[str], list[str]]:
    """The live tables and views of all projections, also those whose code this process lacks."""
    query = """SELECT name FROM (SELECT unnest({}) AS name FROM projections WHERE schema = %s) listed
               WHERE to_regclass(%s || '.' || quote_ident(name)) IS NOT NULL"""
    return column(connection, query.format("tables"), STATE, STATE), column(
        connection, query.format("views"), STATE, VIEWS
    )
