"""Writes rows in bulk, such that writing one again, or out of order, changes nothing."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from operator import itemgetter
from typing import Any

import orjson
from sqlalchemy import Table

from retold.projections.db.database import Connection, pages
from retold.projections.db.tables import Wins

Values = dict[str, Any]
Write = tuple[Table, Values]
Statement = tuple[str, tuple[str]]
_ROWS_A_STATEMENT = 5000


def execute(connection: Connection, batch: Iterable[Statement]) -> None:
    for statement in batch:
        connection.execute(*statement)


def write(connection: Connection, writes: Iterable[Write]) -> None:
    execute(connection, statements(writes))


def statements(writes: Iterable[Write]) -> Iterator[Statement]:
    """Takes the tables always in one order, against deadlocks."""
    rows: dict[Table, dict[object, Values]] = defaultdict(dict)
    for table, values in writes:
        known = rows[table].setdefault(_key(table)(values), values)
        if known is not values:
            _fold(table, known, values)
    for table in sorted(rows, key=lambda table: table.name):
        encoded = (orjson.dumps(row, default=vars) for row in rows[table].values())
        for page in pages(encoded, len, _ROWS_A_STATEMENT):
            yield _upsert(table), (f"[{b','.join(page).decode()}]",)


@cache
def _key(table: Table) -> "itemgetter[Any]":
    return itemgetter(*table.primary_key.columns.keys())


@cache
def _contests(table: Table) -> list[tuple[Wins, tuple[str, ...]]]:
    rest = tuple(column.name for column in table.columns if not column.primary_key)
    return [(wins, rest if wins.columns is None else (wins.by, *wins.columns)) for wins in table.info["wins"]]


def _fold(table: Table, known: Values, new: Values) -> None:
    """What `_upsert` does, for two rows of one statement."""
    for wins, columns in _contests(table):
        ours, theirs = known.get(wins.by), new.get(wins.by)
        if theirs is not None and (ours is None or (theirs < ours if wins.lowest else theirs > ours)):
            known.update({column: new.get(column) for column in columns})


@cache
def _upsert(table: Table) -> str:
    insert = f"INSERT INTO {table.name} AS t SELECT * FROM json_populate_recordset(NULL::{table.name}, %b::json)"
    changes, conditions = [], []
    for wins, columns in _contests(table):
        by, beats = wins.by, "<" if wins.lowest else ">"
        conditions.append(won := f"(excluded.{by} {beats} t.{by} OR t.{by} IS NULL AND excluded.{by} IS NOT NULL)")
        changes += [f"{name} = CASE WHEN {won} THEN excluded.{name} ELSE t.{name} END" for name in columns]
    if not changes:
        return f"{insert} ON CONFLICT DO NOTHING"
    key = ", ".join(table.primary_key.columns.keys())
    return f"{insert} ON CONFLICT ({key}) DO UPDATE SET {', '.join(changes)} WHERE {' OR '.join(conditions)}"
