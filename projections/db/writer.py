"""Writes rows in bulk, such that writing one again, or out of order, changes nothing."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy import Column, Table

from retold.projections.db.database import Connection, pages
from retold.projections.db.tables import Wins

Values = dict[str, Any]
Write = tuple[Table, Values]
_ROWS_A_STATEMENT = 5000


def write(connection: Connection, writes: Iterable[Write]) -> None:
    for table, rows in folded(writes):
        for page in json_pages(rows):
            connection.execute(_upsert(table), (page,))


def folded(writes: Iterable[Write]) -> list[tuple[Table, Iterable[Values]]]:
    """One row for each key. The tables come always in one order, against deadlocks."""
    tables: dict[Table, list[Values]] = defaultdict(list)
    for table, values in writes:
        tables[table].append(values)
    return [(table, _folded(table, tables[table])) for table in sorted(tables, key=lambda table: table.name)]


def _folded(table: Table, rows: list[Values]) -> Iterable[Values]:
    by_key: dict[object, Values] = {}
    for key, values in zip(map(_key(table), rows), rows, strict=True):
        if (known := by_key.setdefault(key, values)) is not values:
            _fold(table, known, values)
    return by_key.values()


def json_pages(rows: Iterable[Values]) -> Iterator[str]:
    encoded = (orjson.dumps(row, default=vars) for row in rows)
    return (f"[{b','.join(page).decode()}]" for page in pages(encoded, len, _ROWS_A_STATEMENT))


def insert_into(table: Table) -> str:
    return f"INSERT INTO {table.name} AS t SELECT * FROM json_populate_recordset(NULL::{table.name}, %b::json)"


def names_of(columns: Iterable[Column[Any]]) -> list[str]:
    """As plain strings, which a dict finds much sooner than SQLAlchemy's."""
    return [sys.intern(str(column.name)) for column in columns]


@cache
def _key(table: Table) -> "itemgetter[Any]":
    return itemgetter(*names_of(table.primary_key))


@cache
def contests(table: Table) -> list[tuple[Wins, tuple[str, ...]]]:
    rest = tuple(names_of(column for column in table.columns if not column.primary_key))
    return [(wins, rest if wins.columns is None else (wins.by, *wins.columns)) for wins in table.info["wins"]]


def _fold(table: Table, known: Values, new: Values) -> None:
    """What `_upsert` does, for two rows of one statement."""
    for wins, columns in contests(table):
        ours, theirs = known.get(wins.by), new.get(wins.by)
        if theirs is not None and (ours is None or (theirs < ours if wins.lowest else theirs > ours)):
            known.update({column: new.get(column) for column in columns})


@cache
def _upsert(table: Table) -> str:
    insert = insert_into(table)
    changes, conditions = [], []
    for wins, columns in contests(table):
        by, beats = wins.by, "<" if wins.lowest else ">"
        conditions.append(won := f"(excluded.{by} {beats} t.{by} OR t.{by} IS NULL AND excluded.{by} IS NOT NULL)")
        changes += [f"{name} = CASE WHEN {won} THEN excluded.{name} ELSE t.{name} END" for name in columns]
    if not changes:
        return f"{insert} ON CONFLICT DO NOTHING"
    key = ", ".join(table.primary_key.columns.keys())
    return f"{insert} ON CONFLICT ({key}) DO UPDATE SET {', '.join(changes)} WHERE {' OR '.join(conditions)}"
