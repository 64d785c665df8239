"""Fills tables that have no keys yet, from any number of connections, and then gives them their keys."""

from collections.abc import Iterable, Sequence
from functools import cache, lru_cache, partial
from struct import Struct

import orjson
import psycopg
from psycopg.types.json import set_json_dumps
from sqlalchemy import ARRAY, Table

from retold.projections.db.database import Connection, scalar
from retold.projections.db.writer import Write, contests, folded, insert_into, json_pages, names_of

Load = int
"""The id of the transaction that loaded some rows."""

_OWN_ID = "SELECT pg_current_xact_id()::xid::text::bigint"
_BYTES, _TEXT = psycopg.postgres.types["bytea"].oid, psycopg.postgres.types["text"].oid
_array_header, _length = Struct("!5i").pack, Struct("!i").pack


def copy(connection: Connection, writes: Iterable[Write]) -> Load:
    """By binary COPY, which takes each value only in its column's own type."""
    tables = folded(writes)
    with connection.transaction(), connection.cursor() as cursor:
        set_json_dumps(partial(orjson.dumps, default=vars), cursor)
        for table, rows in tables:
            names, lists = names_of(table.columns), _array_columns(table)
            types = [column.type_code for column in cursor.execute(f"TABLE {table.name} LIMIT 0").description or ()]
            with cursor.copy(f"COPY {table.name} FROM STDIN (FORMAT binary)") as sink:
                sink.set_types([_BYTES if at in lists else kind for at, kind in enumerate(types)])
                for row in rows:
                    values = list(map(row.get, names))
                    for at in lists:
                        if (value := values[at]) is not None:
                            values[at] = _array_header(1, 0, _TEXT, len(value), 1) + b"".join(map(_element, value))
                    sink.write_row(values)
        return int(scalar(connection, _OWN_ID))


@cache
def _array_columns(table: Table) -> list[int]:
    return [at for at, column in enumerate(table.columns) if isinstance(column.type, ARRAY)]


@lru_cache(maxsize=20_000)
def _element(text: str | None) -> bytes:
    """Of an array of text. The driver packs arrays in Python, at several times the cost."""
    return _length(-1) if text is None else _length(len(encoded := text.encode())) + encoded


def insert(connection: Connection, writes: Iterable[Write]) -> Load:
    """Slower, and takes exactly what a commit takes."""
    with connection.transaction():
        for table, rows in folded(writes):
            for page in json_pages(rows):
                connection.execute(insert_into(table), (page,))
        return int(scalar(connection, _OWN_ID))


def drop_keys(connection: Connection, tables: Iterable[Table]) -> None:
    for table in tables:
        connection.execute(f"ALTER TABLE {table.name} DROP CONSTRAINT {table.name}_pkey")


def add_key(connection: Connection, table: Table, loads: Sequence[Load]) -> None:
    """Leaves the rows that `write` would have left, had it been given the loads in this order."""
    key = ", ".join(table.primary_key.columns.keys())
    add = f"ALTER TABLE {table.name} ADD PRIMARY KEY ({key})"
    try:
        connection.execute(add)
    except psycopg.errors.UniqueViolation:
        connection.execute(_merging(table, key), (list(loads),))
        connection.execute(add)


def _merging(table: Table, key: str) -> str:
    winners = {
        name: f"first_value({name}) OVER (PARTITION BY {key}"
        f" ORDER BY {wins.by} {'ASC' if wins.lowest else 'DESC'} NULLS LAST, turn)"
        for wins, columns in contests(table)
        for name in columns
    }
    return f"""
        WITH rivals AS (
            DELETE FROM {table.name} t
            WHERE ({key}) IN (SELECT {key} FROM {table.name} GROUP BY {key} HAVING count(*) > 1)
            RETURNING t.*, xmin::text::bigint AS load)
        INSERT INTO {table.name}
        SELECT DISTINCT ON ({key}) {", ".join(winners.get(column.name, column.name) for column in table.columns)}
        FROM rivals LEFT JOIN unnest(%b::bigint[]) WITH ORDINALITY AS loads (load, turn) USING (load)
        ORDER BY {key}, turn"""
