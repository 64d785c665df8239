"""The parts of a replay that any process can do, each on a connection of its own."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retold.projections import rebuilding
from retold.projections.built_in import BuiltIn
from retold.projections.db import bulk
from retold.projections.db.writer import Write
from retold.projections.registry import BUILT_IN
from retold.schemas.events.envelope import Event, decode
from retold.streams.admin.losses import Stamp, stamp_of
from retold.streams.log.interface import Record


class Scope(NamedTuple):
    """What is replayed."""

    names: tuple[str, ...]
    space: str | None = None

    @property
    def projections(self) -> list[BuiltIn]:
        return [projection for projection in BUILT_IN if projection.name in self.names]

    def rows(self, events: Sequence[Event]) -> Iterator[Write]:
        own = [event for event in events if self.space in (None, event.space)]
        return (row for kind in self.projections for event in kind.taken(own) for row in kind.rows(event))


class Loaded(NamedTuple):
    stamps: list[Stamp]
    load: bulk.Load


def load(address: str, scope: Scope, records: Sequence[Record]) -> Loaded | None:
    """None, with nothing loaded, if any record fails. The caller then meets the error again, and finds its event."""
    try:
        events = [decode(record.body, record.partition.topic, scope.space) for record in records]
        with rebuilding.connect_to_next(address) as connection:
            return Loaded(list(map(stamp_of, events)), bulk.copy(connection, scope.rows(events)))
    except Exception:
        return None


def derive(address: str, name: str, underived: tuple[object, int]) -> None:
    [projection] = Scope((name,)).projections
    with rebuilding.connect_to_next(address) as connection:
        projection.derive(connection, underived[0])
