"""Reads one space's records, of any kind."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import cast

from retold.agents.work.unit_of_work import R, missing
from retold.projections.db.database import Connection, scalar
from retold.schemas.work.record import Record

Condition = tuple[str, *tuple[object, ...]]
"""A piece of SQL, and a value for each %s in it. With a value that is None, it is left out."""


@dataclass(frozen=True)
class Reader:
    connection: Connection
    space: str

    def now(self) -> datetime:
        return cast(datetime, scalar(self.connection, "SELECT clock_timestamp()"))

    def get_or_none(self, kind: type[R], record_id: str) -> R | None:
        return next(iter(self.select(kind, (f"{kind.KEY} = %s", record_id))), None)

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

    def select(self, kind: type[R], *conditions: Condition, order: str = "", limit: int | None = None) -> list[R]:
        """`order` is SQL, and never a caller's text."""
        where, values = self.where(conditions)
        rows = f"SELECT * FROM {kind.TABLE} t WHERE {where} {order and 'ORDER BY ' + order} LIMIT %s"
        found = self.connection.execute(f"SELECT to_json(t)::text FROM ({rows}) t", [*values, limit])
        return [kind.model_validate_json(body) for (body,) in found]

    def count(self, kind: type[Record], *conditions: Condition) -> int:
        where, values = self.where(conditions)
        return int(scalar(self.connection, f"SELECT count(*) FROM {kind.TABLE} t WHERE {where}", *values))

    def where(self, conditions: Sequence[Condition]) -> tuple[str, list[object]]:
        kept = [each for each in (("t.space = %s", self.space), *conditions) if None not in each]
        return " AND ".join(f"({each[0]})" for each in kept), [value for each in kept for value in each[1:]]

    def find(
        self, kind: type[R], equal: Mapping[str, object], order: str = "created_at", limit: int | None = None
    ) -> list[R]:
        """As `UnitOfWork.find`."""
        conditions: list[Condition] = [
            (f'"{name}" IS NULL',)
            if value is None
            else (f'"{name}" = ANY (%s)' if isinstance(value, list) else f'"{name}" = %s', value)
            for name, value in equal.items()
        ]
        by = order and f'"{order.lstrip("-")}"' + (" DESC" if order[0] == "-" else "")
        return self.select(kind, *conditions, order=by, limit=limit)
