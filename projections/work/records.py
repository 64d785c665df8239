"""Reads one space's records, of any kind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, cast

from sqlalchemy import (
    ColumnElement,
    Text,
    TextClause,
    and_,
    any_,
    column,
    func,
    literal,
    literal_column,
    select,
    text,
    tuple_,
)
from sqlalchemy.dialects.postgresql.base import PGDialect

from retold.agents.work.thoughts import MAIN
from retold.agents.work.unit_of_work import R, missing
from retold.projections.db.database import Connection, scalar
from retold.projections.work import locks
from retold.schemas.work.record import Record

Condition = ColumnElement[bool] | TextClause

_DIALECT = PGDialect(paramstyle="format")  # type: ignore[no-untyped-call]
_TITLE_AND_DESCRIPTION = literal_column("concat_ws(' ', title, description)", Text)


def _bare(tag: object) -> ColumnElement[str]:
    """`#DB` and `db` are one tag."""
    return func.lower(func.ltrim(tag, "#"))


_FILTERS: dict[str, Callable[[Any], Condition]] = {
    "since": lambda time: column("created_at") >= time,
    "after": lambda time: column("created_at") > time,
    "until": lambda time: column("created_at") <= time,
    "tag": lambda tag: _bare(tag).in_(select(_bare(func.unnest(column("tags"))))),
    "tags": lambda tags: column("tags").bool_op("@>")(tags),
    "entity_ids": lambda entity_ids: column("entity_ids").bool_op("&&")(entity_ids),
    "min_importance": lambda least: column("importance") >= least,
    "min_confidence": lambda least: column("confidence") >= least,
    "min_weight": lambda least: column("weight") >= least,
    "contains": lambda words: func.strpos(func.lower(column("content")), func.lower(words)) > 0,
    "search": lambda words: func.strpos(func.lower(_TITLE_AND_DESCRIPTION), func.lower(words)) > 0,
    "branch_id": lambda name: func.coalesce(column("branch_id"), MAIN) == name,
    "is_session": lambda wanted: text(f"workflow_id IS {'' if wanted else 'NOT '}NULL"),
}


def matching(filters: Mapping[str, object]) -> list[Condition]:
    """A filter that is None is left out. Any that `_FILTERS` lacks is a field and its value, or a list of them."""

    def condition(name: str, value: object) -> Condition:
        if name in _FILTERS:
            return _FILTERS[name](value)
        return column(name) == (any_(literal(value)) if isinstance(value, list) else value)

    return [condition(name, value) for name, value in filters.items() if value is not None]


@dataclass(frozen=True)
class Reader:
    connection: Connection
    space: str

    def now(self) -> datetime:
        return cast(datetime, scalar(self.connection, "SELECT clock_timestamp()"))

    def get_or_none(self, kind: type[R], record_id: str) -> R | None:
        return next(iter(self.find(kind, "", None, **{kind.KEY: record_id})), None)

    def get(self, kind: type[R], record_id: str) -> R:
        if found := self.get_or_none(kind, record_id):
            return found
        raise missing(kind, record_id)

    def several(self, kind: type[R], record_ids: Sequence[str]) -> list[R]:
        """Those that exist, in the order given."""
        query = f"""SELECT to_json(t)::text FROM unnest(%s::text[]) WITH ORDINALITY AS s (id, place),
                    LATERAL (SELECT * FROM {kind.TABLE} WHERE space = %s AND {kind.KEY} = s.id OFFSET 0) t
                    ORDER BY place"""
        rows = self.connection.execute(query, (list(record_ids), self.space)) if record_ids else ()
        return [kind.model_validate_json(body) for (body,) in rows]

    def find(self, kind: type[R], order: str = "created_at", limit: int | None = None, **equal: object) -> list[R]:
        """As `UnitOfWork.find`. A command makes many such lookups, so they are spared SQLAlchemy's compiler."""
        tests = (
            f'"{name}" ' + ("IS NULL" if value is None else "= ANY (%s)" if isinstance(value, list) else "= %s")
            for name, value in equal.items()
        )
        values = [value for value in equal.values() if value is not None]
        return self._rows(kind, " AND ".join(["space = %s", *tests]), [self.space, *values], order, limit)

    def select(
        self, kind: type[R], *conditions: Condition, order: str = "", limit: int | None = None, **filters: object
    ) -> list[R]:
        """`order` lists fields, each with `-` for descending, and is never a caller's text."""
        return self._rows(kind, *self.where([*conditions, *matching(filters)]), order, limit)

    def page(self, kind: type[R], order: str, last: Sequence[str] | None, limit: int, **filters: object) -> list[R]:
        """In the order of one field that is never null. `last` is that field and the id of the record before them."""
        descending, key = order.startswith("-"), tuple_(column(order.lstrip("-")), column(kind.KEY))
        beyond = [key < tuple(last) if descending else key > tuple(last)] if last else []
        return self.select(kind, *beyond, order=f"{order} {'-' * descending}{kind.KEY}", limit=limit, **filters)

    def _rows(self, kind: type[R], where: str, values: list[object], order: str, limit: int | None) -> list[R]:
        by = ", ".join(f'"{field.lstrip("-")}"' + " DESC" * field.startswith("-") for field in order.split())
        rows = f"SELECT * FROM {kind.TABLE} t WHERE {where} {by and 'ORDER BY ' + by} LIMIT %s"
        found = self.connection.execute(f"SELECT to_json(t)::text FROM ({rows}) t", [*values, limit])
        return [kind.model_validate_json(body) for (body,) in found]

    def existing(self, kind: type[Record], record_ids: Sequence[str]) -> set[str]:
        query = f"SELECT {kind.KEY} FROM {kind.TABLE} WHERE space = %s AND {kind.KEY} = ANY (%s)"
        return {record_id for (record_id,) in self.connection.execute(query, (self.space, list(record_ids)))}

    def count(self, kind: type[Record], *conditions: Condition, **filters: object) -> int:
        where, values = self.where([*conditions, *matching(filters)])
        return int(scalar(self.connection, f"SELECT count(*) FROM {kind.TABLE} t WHERE {where}", *values))

    def count_by(self, kind: type[Record], field: str, limit: int, **filters: object) -> list[tuple[str, int]]:
        """How many records have each value of a field, with the most recently changed first."""
        where, values = self.where(matching(filters))
        query = f"""SELECT {field}, count(*) FROM {kind.TABLE} t WHERE {where} AND {field} IS NOT NULL
                    GROUP BY 1 ORDER BY max(updated_at) DESC LIMIT %s"""
        return [(value, count) for value, count in self.connection.execute(query, [*values, limit])]

    def where(self, conditions: Sequence[Condition]) -> tuple[str, list[object]]:
        """SQL for a row `t` of this space, and a value for each %s in it."""
        compiled = and_(literal_column("t.space") == self.space, *conditions).compile(dialect=_DIALECT)
        values = compiled.params
        return str(compiled), [values[name] for name in compiled.positiontup or ()]

    def lock(self, name: str) -> None:
        locks.lock_name(self.connection, self.space, name)
