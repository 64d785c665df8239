"""The projection `work`: a table for each kind of record, and a view with the comments of its model."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import partial
from inspect import getdoc
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from psycopg import sql
from pydantic import AwareDatetime
from sqlalchemy import BigInteger, Boolean, DateTime, Double, Table, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSON
from sqlalchemy.types import TypeEngine

from retold.agents.redaction import Cut, record_left
from retold.projections.built_in import BuiltIn
from retold.projections.db import deletions
from retold.projections.db.database import Connection
from retold.projections.db.tables import Wins, index, table
from retold.projections.db.writer import Values, Write
from retold.projections.erasures.applied import cut_rows, only_text
from retold.schemas.events.envelope import Event
from retold.schemas.work.kinds import KINDS
from retold.schemas.work.memories import MemoriesUsed, Memory
from retold.schemas.work.record import Change, Record

_PLAIN: dict[object, TypeEngine[Any]] = {
    bool: Boolean(),
    int: BigInteger(),
    float: Double[float](),
    datetime: DateTime(timezone=True),
    AwareDatetime: DateTime(timezone=True),
}

_PRIVATE = ("stream_id", "erased_with")
_SHARED = ("version", "created_at", "updated_at")


def columns_of(kind: type[Record]) -> dict[str, TypeEngine[Any]]:
    """The record's own fields come first."""
    names = sorted(kind.model_fields, key=lambda name: name in Record.model_fields)
    return {name: _column(name, kind.model_fields[name].annotation) for name in names}


def _column(name: str, annotation: Any) -> TypeEngine[Any]:
    origin, parts = get_origin(annotation), [part for part in get_args(annotation) if part not in (NoneType, ...)]
    if origin is Annotated or (origin in (Union, UnionType) and len(parts) == 1):
        return _column(name, parts[0])
    if origin is Literal:
        return _column(name, type(parts[0]))
    if isinstance(annotation, type) and issubclass(annotation, str):
        return Text(collation="C") if name.endswith("_id") else Text()
    if origin in (tuple, list) and parts == [str]:
        return ARRAY(Text)
    # Not jsonb, which would reorder keys and rewrite numbers.
    return JSON() if origin else _PLAIN.get(annotation, JSON())


def _table_of(kind: type[Record]) -> Table:
    columns: dict[str, Any] = columns_of(kind)
    versioned = tuple(name for name in columns if name not in (kind.KEY, "version", *kind.COUNTERS))
    counts = [Wins(kind.COUNTERS[0], kind.COUNTERS[1:])] if kind.COUNTERS else []
    erased = deletions.tombstoned(kind.KEY), deletions.WIPED_RECORD
    made = table(kind.TABLE, kind.KEY, Wins("version", versioned), *counts, erased=erased, **columns)
    for definition in kind.INDEXES:
        index(made, *definition.split(" WHERE "))
    return made


records = {kind: _table_of(kind) for kind in KINDS}


def _left(kind: type[Record], row: Values, cut: Cut) -> Values:
    record = kind.model_validate(
        {name: row[name] for name, field in kind.model_fields.items() if row[name] is not None or field.is_required()}
    )
    return {name: value for name, value in vars(record_left(record, cut)).items() if value != getattr(record, name)}


class Work(BuiltIn):
    name, version, inline = "work", 2, True
    tables = tuple(records.values())
    events = (Change, MemoriesUsed)
    view_names = tuple(kind.TABLE for kind in KINDS if kind.PUBLIC)

    def rows(self, event: Event) -> Iterator[Write]:
        match event.data:
            case Change(record=record):
                yield records[type(record)], {"space": event.space, **vars(record)}
            case MemoriesUsed(uses=uses):
                yield from ((records[Memory], {"space": event.space, **vars(use)}) for use in uses)

    def erase(self, connection: Connection, space: str, erasure_ids: Sequence[str]) -> None:
        if only_text(connection, space, erasure_ids):
            return
        super().erase(connection, space, erasure_ids)
        for kind, own in records.items():
            cut_rows(connection, space, erasure_ids, own, kind.KEY, partial(_left, kind), "version IS NOT NULL")

    def create_views(self, connection: Connection, views: str, state: str) -> None:
        statements = []
        for kind in (kind for kind in KINDS if kind.PUBLIC):
            columns = {name: column for name, column in columns_of(kind).items() if name not in _PRIVATE}
            # A view can be replaced in place only if new columns come last.
            names = list(dict.fromkeys([kind.KEY, *_SHARED, *columns]))
            listed = (f'"{name}"::jsonb' if isinstance(columns[name], JSON) else f'"{name}"' for name in names)
            view = f"{views}.{kind.TABLE}"
            select = f"SELECT space, {', '.join(listed)} FROM {state}.{kind.TABLE}"
            comments = {f"VIEW {view}": getdoc(kind), f"COLUMN {view}.space": "The memory that the row belongs to"}
            comments |= {f'COLUMN {view}."{name}"': kind.model_fields[name].description for name in names}
            statements.append(sql.SQL(f"CREATE OR REPLACE VIEW {view} AS {select}").format())
            statements += [sql.SQL(f"COMMENT ON {what} IS {{}}").format(text) for what, text in comments.items()]
        connection.execute(sql.SQL(";").join(statements))
