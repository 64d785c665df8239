"""The parts of a replay that any process can do, each on a connection of its own."""

import gc
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import chain, groupby
from operator import attrgetter
from typing import Any, NamedTuple

from retold.projections import rebuilding
from retold.projections.built_in import BuiltIn
from retold.projections.db import bulk
from retold.projections.db.writer import Write
from retold.projections.registry import BUILT_IN
from retold.schemas.events.envelope import PAYLOADS, Event, decode
from retold.schemas.events.payload import Payload
from retold.streams.admin.losses import Stamp, stamp_of
from retold.streams.log.interface import Partition, Record


class Scope(NamedTuple):
    """What is replayed."""

    names: tuple[str, ...]
    space: str | None = None

    @property
    def projections(self) -> list[BuiltIn]:
        return [projection for projection in BUILT_IN if projection.name in self.names]

    def rows(self, events: Sequence[Event]) -> Iterator[Write]:
        takers = _takers(self.names)
        own = (event for event in events if self.space in (None, event.space))
        return chain.from_iterable(rows(event) for event in own for rows in takers[type(event.data)])


@cache
def _takers(names: tuple[str, ...]) -> dict[type[Payload], list[Callable[[Event], Iterable[Write]]]]:
    kinds = [kind for kind in Scope(names).projections if not kind.derived]
    return {payload: [kind.rows for kind in kinds if payload in kind.types] for payload in PAYLOADS.values()}


class Batch(list[Record]):
    def __reduce__(self) -> tuple[Any, ...]:
        """Records take several times as long to pickle as their bodies, which are all that another process needs."""
        runs = groupby(self, attrgetter("partition"))
        return _batch_of, ([(partition, [record.body for record in run]) for partition, run in runs],)


def _batch_of(runs: list[tuple[Partition, list[bytes]]]) -> list[Record]:
    return [Record(partition, 0, body) for partition, bodies in runs for body in bodies]


class Loaded(NamedTuple):
    stamps: list[Stamp]
    load: bulk.Load


@contextmanager
def _uncollected() -> Iterator[None]:
    """A batch makes no cycles, and looking for them in it would take a tenth of the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_uncollected()
def load(address: str, scope: Scope, records: Sequence[Record]) -> Loaded | None:
    """None, with nothing loaded, if any record fails. The caller then meets the error again, and finds its event."""
    try:
        events = [decode(record.body, record.partition.topic, scope.space) for record in records]
        with rebuilding.connect_to_next(address) as connection:
            return Loaded(list(map(stamp_of, events)), bulk.copy(connection, scope.rows(events)))
    except Exception:
        return None


@_uncollected()
def load_part(address: str, name: str, part: tuple[object, int]) -> bulk.Load:
    [projection] = Scope((name,)).projections
    with rebuilding.connect_to_next(address) as connection:
        return bulk.copy(connection, projection.rows_of_part(connection, part[0]))


def derive(address: str, name: str, underived: tuple[object, int]) -> None:
    [projection] = Scope((name,)).projections
    with rebuilding.connect_to_next(address) as connection:
        projection.derive(connection, underived[0])
