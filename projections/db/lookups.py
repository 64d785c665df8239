"""Reads rows by key, for any number of spaces in one query."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from retold.projections.db.database import Connection, arrays

Found = TypeVar("Found")
Key = tuple[str | int, ...]


@dataclass(frozen=True, eq=False)
class Lookup(Generic[Found]):
    """`rest` is the query from its second table on. The first is `s`, with the space and the other columns of `key`."""

    key: str
    columns: str
    rest: str
    parse: Callable[..., Found]


class Lookups:
    """Within one state of the tables. What was read ahead is given once, and then forgotten."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._ahead: dict[tuple[Lookup[Any], Key], list[Any]] = {}

    def read_ahead(self, lookup: Lookup[Found], keys: Iterable[Key]) -> dict[Key, list[Found]]:
        found = self._read(lookup, keys)
        self._ahead.update(((lookup, key), rows) for key, rows in found.items())
        return found

    def get(self, lookup: Lookup[Found], keys: Iterable[Key]) -> list[Found]:
        known = {key: self._ahead.pop((lookup, key), None) for key in dict.fromkeys(keys)}
        known.update(self._read(lookup, [key for key, rows in known.items() if rows is None]))
        return [row for rows in known.values() for row in rows or ()]

    def _read(self, lookup: Lookup[Found], keys: Iterable[Key]) -> dict[Key, list[Found]]:
        found: dict[Key, list[Found]] = {key: [] for key in keys}
        if found:
            types = ", ".join("%b::text[]" if isinstance(part, str) else "%b::bigint[]" for part in next(iter(found)))
            query = f"""SELECT s.n - 1, {lookup.columns}
                        FROM unnest({types}) WITH ORDINALITY AS s (space, {lookup.key}, n), {lookup.rest}"""
            lists = list(found.values())
            for n, *row in self.connection.execute(query, arrays(found)).fetchall():
                lists[n].append(lookup.parse(*row))
        return found
