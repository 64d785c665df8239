"""Reads rows by key, for any number of spaces in one query."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from greenlet import getcurrent, greenlet

from retold.projections.db.database import Connection, arrays

Found = TypeVar("Found")
Result = TypeVar("Result")
Key = tuple[str | int, ...]


@dataclass(frozen=True, eq=False)
class Lookup(Generic[Found]):
    """`rest` is the query from its second table on. The first is `s`, with the space and the other columns of `key`."""

    key: str
    columns: str
    rest: str
    parse: Callable[..., Found]


class Lookups:
    """Caches nothing. Within `run_batched` it is a data loader: tasks that wait for the same lookup share a query."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._scheduler: greenlet | None = None

    def get(self, lookup: Lookup[Found], keys: Iterable[Key]) -> list[Found]:
        if not (wanted := list(dict.fromkeys(keys))):
            return []
        found = self._scheduler.switch(lookup, wanted) if self._scheduler else self._read(lookup, wanted)
        return [row for key in wanted for row in found[key]]

    def run_batched(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """Runs the tasks as greenlets of this thread, each until its next `get`. The first error ends them all."""
        runners, results = [greenlet(task) for task in tasks], {}
        waiting: dict[Lookup[Any], dict[greenlet, list[Key]]] = {}

        def resume(runner: greenlet, *answer: object) -> None:
            outcome = runner.switch(*answer)
            if runner.dead:
                results[runner] = outcome
            else:
                lookup, keys = outcome
                waiting.setdefault(lookup, {})[runner] = keys

        self._scheduler = getcurrent()
        try:
            for runner in runners:
                resume(runner)
            while waiting:
                askers = waiting.pop(lookup := next(iter(waiting)))
                found = self._read(lookup, [key for keys in askers.values() for key in keys])
                for runner in askers:
                    resume(runner, found)
        finally:
            self._scheduler = None
            for runner in filter(None, runners):  # a greenlet is true while it is suspended
                runner.throw()
        return [results[runner] for runner in runners]

    def _read(self, lookup: Lookup[Found], keys: Sequence[Key]) -> dict[Key, list[Found]]:
        found: dict[Key, list[Found]] = {key: [] for key in keys}
        types = ", ".join("%b::text[]" if isinstance(part, str) else "%b::bigint[]" for part in keys[0])
        query = f"""SELECT s.n - 1, {lookup.columns}
                    FROM unnest({types}) WITH ORDINALITY AS s (space, {lookup.key}, n), {lookup.rest}"""
        lists = list(found.values())
        for n, *row in self._connection.execute(query, arrays(found)).fetchall():
            lists[n].append(lookup.parse(*row))
        return found
