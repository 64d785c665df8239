"""The tables of a user's projection: making them, switching to them, and what has been delivered to them."""

from collections.abc import Sequence
from zlib import crc32

import psycopg
from sqlalchemy.schema import sort_tables

from retold.projections import catalog
from retold.projections.catalog import Entry
from retold.projections.comparison import Difference, compare, hashes
from retold.projections.db import analysts
from retold.projections.db.database import (
    LOG,
    STATE,
    VIEWS,
    Connection,
    Lock,
    arrays,
    column,
    lock_sql,
    scalar,
    set_search_path,
)
from retold.projections.projection import Projection
from retold.schemas.errors import Conflict
from retold.schemas.events.envelope import Event


def stage_of(entry: Entry) -> str:
    """The name of its offsets."""
    return f"projection:{entry.name}" + ("" if entry.schema == STATE else f":{entry.schema}")


def _delivered(name: str) -> str:
    return f"_delivered_{name}"


def lock(connection: Connection, name: str) -> dict[str, Entry]:
    """One batch, switch or erasure of a projection at a time. Returns its entries, by schema."""
    connection.execute(f"SELECT {lock_sql(Lock.PROJECTION, crc32(name.encode()) >> 1)}")
    return {entry.schema: entry for entry in catalog.entries(connection) if entry.name == name}


def begin(connection: Connection, projection: Projection, schema: str) -> Entry:
    """Makes empty tables in a schema of their own."""
    name, names = projection.name, [table.name for table in projection.tables]
    entry = Entry(
        name, schema, projection.version, True, [*names, _delivered(name)], [*projection.views], [*projection.topics]
    )
    own = {*entry.tables, *entry.views}
    for other in catalog.entries(connection):
        if other.name != name and (both := own.intersection([*other.tables, *other.views])):
            raise Conflict(f"the projection {other.name} has the name {min(both)}; rename it, or drop that one")
    if logs := column(
        connection, "SELECT tablename FROM pg_tables WHERE schemaname = %s AND tablename = ANY (%s)", LOG, names
    ):
        raise Conflict(f"Retold has a table called {logs[0]}; rename it")
    drop(connection, entry)
    connection.execute(f"CREATE SCHEMA {schema}; {set_search_path(schema, local=True)}")
    catalog.create_tables(connection, sort_tables(projection.tables))
    catalog.create_indexes(connection, projection.tables)
    connection.execute(f"""CREATE TABLE {_delivered(name)} (
        space text NOT NULL, topic text, stream text, seqs int8multirange NOT NULL, PRIMARY KEY (topic, stream))""")
    catalog.record(connection, entry)
    return entry


def drop(connection: Connection, entry: Entry) -> None:
    if entry.schema == STATE:
        for view in reversed(entry.views):
            connection.execute(f'DROP VIEW IF EXISTS {VIEWS}."{view}"')
        connection.execute(f"DROP TABLE IF EXISTS {', '.join(_qualified(entry))}")
    else:
        connection.execute(f"DROP SCHEMA IF EXISTS {entry.schema} CASCADE")
    connection.execute("DELETE FROM projections WHERE (name, schema) = (%s, %s)", entry[:2])
    connection.execute("DELETE FROM offsets WHERE stage = %s", (stage_of(entry),))


def _qualified(entry: Entry) -> list[str]:
    return [f'{entry.schema}."{table}"' for table in entry.tables]


def is_whole(connection: Connection, entry: Entry) -> bool:
    names = [*_qualified(entry), *(f'{VIEWS}."{view}"' for view in entry.views if entry.schema == STATE)]
    return bool(
        scalar(connection, "SELECT bool_and(to_regclass(name) IS NOT NULL) FROM unnest(%s::text[]) name", names)
    )


def write_to(connection: Connection, entry: Entry, seconds: int) -> None:
    """For the rest of the transaction."""
    limit = f"SET LOCAL statement_timeout = '{seconds}s'"
    connection.execute(f"{limit}; {set_search_path(entry.schema, local=True)}")


def keep_hashes(connection: Connection, tables: Sequence[str]) -> None:
    """Of the live rows, for `differences` on the same connection."""
    for table in tables:
        connection.execute(f"CREATE TEMP TABLE live_{table} AS {hashes(f'{STATE}.{table}')}")


def differences(connection: Connection, schema: str, tables: Sequence[str]) -> list[Difference]:
    return [compare(connection, f"{STATE}.{t}", f"TABLE live_{t}", hashes(f"{schema}.{t}")) for t in tables]


def undelivered(connection: Connection, entry: Entry, events: Sequence[Event]) -> list[Event]:
    """Notes them as delivered, and returns those that were not: Kafka repeats events after a crash or an erasure."""
    unique = list({(event.topic, event.stream, event.seq): event for event in events if event.seq}.values())
    query = f"""
        WITH batch AS (SELECT * FROM unnest(%b::text[], %b::text[], %b::text[], %b::bigint[])
                       WITH ORDINALITY AS b (space, topic, stream, seq, n)),
        noted AS (INSERT INTO {entry.schema}.{_delivered(entry.name)} AS d
                  SELECT min(space), topic, stream, range_agg(int8range(seq, seq + 1)) FROM batch GROUP BY 2, 3
                  ON CONFLICT (topic, stream) DO UPDATE SET seqs = d.seqs + excluded.seqs)
        SELECT n - 1 FROM batch b WHERE NOT EXISTS (
            SELECT FROM {entry.schema}.{_delivered(entry.name)} d
            WHERE (d.topic, d.stream) = (b.topic, b.stream) AND d.seqs @> b.seq OFFSET 0) ORDER BY n"""
    asked = arrays((event.space, event.topic.value, event.stream, event.seq) for event in unique)
    return [unique[n] for n in column(connection, query, *asked)] if unique else []


def lacks_events(connection: Connection, new: Entry) -> bool:
    """Whether the live tables were given events that the new ones were not."""
    query = f"""SELECT EXISTS (SELECT FROM {STATE}.{_delivered(new.name)} live
                LEFT JOIN {new.schema}.{_delivered(new.name)} new USING (topic, stream)
                WHERE topic = ANY (%s) AND NOT coalesce(new.seqs @> live.seqs, false))"""
    return bool(scalar(connection, query, new.topics))


def switch(connection: Connection, projection: Projection, new: Entry, old: Entry | None) -> None:
    live = new._replace(schema=STATE)

    def change() -> None:
        drop_old = catalog.swap_tables(connection, new.schema, new.tables, old.tables if old else ())
        for view in (view for view in reversed(old.views if old else []) if view not in new.views):
            connection.execute(f'DROP VIEW IF EXISTS {VIEWS}."{view}"')
        for view, query in projection.views.items():
            try:
                with connection.transaction():  # in place if it can be, so that views over it last
                    connection.execute(f'CREATE OR REPLACE VIEW {VIEWS}."{view}" AS {query}')
            except psycopg.errors.InvalidTableDefinition:
                connection.execute(f'DROP VIEW {VIEWS}."{view}"; CREATE VIEW {VIEWS}."{view}" AS {query}')
        connection.execute(drop_old)
        analysts.confine(connection, new.tables, new.views)

    analysts.between_queries(connection, change, new.schema)
    connection.execute("DELETE FROM offsets WHERE stage = %s", (stage_of(live),))
    connection.execute("UPDATE offsets SET stage = %s WHERE stage = %s", (stage_of(live), stage_of(new)))
    drop(connection, new)
    catalog.record(connection, live)


def erase(connection: Connection, space: str) -> None:
    """Takes the space out of every user's projection, and has the log read again. It runs none of their code."""
    for name in sorted({entry.name for entry in catalog.entries(connection) if entry.custom}):
        for entry in lock(connection, name).values():
            tables = [table for table in _qualified(entry) if scalar(connection, "SELECT to_regclass(%s)", table)]
            deletions = (f"d{n} AS (DELETE FROM {table} WHERE space = %(space)s)" for n, table in enumerate(tables))
            rewinding = "DELETE FROM offsets WHERE stage = %(stage)s"  # one statement, so that foreign keys hold
            query = f"WITH {', '.join(deletions)} {rewinding}" if tables else rewinding
            connection.execute(query, {"space": space, "stage": stage_of(entry)})
