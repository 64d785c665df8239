"""Reads the stored events for a person: by topic, space and time, each once, and without what was erased."""

import heapq
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from datetime import datetime
from threading import Event as Flag

import orjson

from retold.projections.erasures.applied import Redactions
from retold.schemas.events.envelope import Event
from retold.schemas.events.payload import Erased
from retold.schemas.topics import Topic
from retold.streams.admin.losses import Inventory
from retold.streams.admin.overwriting import finish_erasures
from retold.streams.log.interface import Partition, Positions, Reader
from retold.streams.runtime.stage import events_in
from retold.streams.runtime.store import Store

_BATCH = 500
_POLL = 0.2


@dataclass(frozen=True)
class Selection:
    """The times are those at which events were stored, and both are included."""

    topics: Collection[Topic]
    space: str | None = None
    since: datetime | None = None
    until: datetime | None = None

    def has(self, event: Event) -> bool:
        in_time = (self.since or event.time) <= event.time <= (self.until or event.time)
        return in_time and self.space in (None, event.space)


def browse(store: Store, wanted: Selection, show: Callable[[Event], None], follow_until: Flag | None = None) -> None:
    """Shows them in the order of time, as far as partitions allow. To follow the log, give a flag that ends it."""
    finish_erasures(store)
    store.log.flush()
    positions, seen = Positions(), Inventory()
    mark = b'"space":' + orjson.dumps(wanted.space) if wanted.space else b""

    def events_of(reader: Reader, partition: Partition, end: int) -> Iterator[Event]:
        while (position := positions.get(partition, 0)) < end:
            for found in reader.read({partition: position}, _BATCH):
                positions[partition] = found.next
                events = events_in((record for record in found.records if mark in record.body), "", None)
                yield from erased.left_of([event for event in events if seen.add(event) and wanted.has(event)])

    with store.log.reader() as reader, store.database.connection() as connection:
        erased = Redactions(connection)
        while True:
            unread = {key: end for key, end in store.log.ends(wanted.topics).items() if end > positions.get(key, 0)}
            # Until Kafka has compacted a topic, it still holds what was overwritten.
            if unread:
                erased.load([wanted.space] if wanted.space else None)
            for event in heapq.merge(*(events_of(reader, *one) for one in unread.items()), key=lambda e: e.time):
                if not isinstance(event.data, Erased):
                    show(event)
                if follow_until and follow_until.is_set():
                    return
            if not follow_until or follow_until.is_set():
                return
            time.sleep(_POLL)
