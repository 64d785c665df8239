"""Shares one follower of the log among a process's viewers, and waits for none of them."""

from collections.abc import Callable, Iterable, Sequence
from threading import Lock

from retold.features.observatory.messages import TOPICS, Item, Reason, erased_in, events_for, items_of
from retold.streams.log.interface import Record
from retold.streams.runtime.follower import Follower
from retold.streams.runtime.store import Store

MAX_ITEMS, MAX_CHARACTERS = 2000, 8_000_000


class Viewer:
    """A bounded queue. When it overflows it is emptied, and the viewer is owed new snapshots."""

    def __init__(self, space: str, wake: Callable[[], object]) -> None:
        self.space, self._wake = space, wake
        self.topics = frozenset[str]()  # replaced whole, as the follower's thread reads it
        self._lock = Lock()
        self._items: list[Item] = []
        self._characters = 0
        self._owed: Reason | None = None

    def offer(self, items: Iterable[Item]) -> None:
        if not (own := [item for item in items if item.space == self.space and item.topic in self.topics]):
            return
        with self._lock:
            if self._owed is None:
                self._items += own
                self._characters += sum(len(item.text) for item in own)
            full = len(self._items) > MAX_ITEMS or self._characters > MAX_CHARACTERS
        if full:
            self.start_again("behind")
        self._wake()

    def start_again(self, reason: Reason) -> None:
        with self._lock:
            self._items, self._characters, self._owed = [], 0, reason
        self._wake()

    def take(self) -> tuple[Reason | None, list[Item]]:
        with self._lock:
            taken = self._owed, self._items
            self._items, self._characters, self._owed = [], 0, None
        return taken


class Observatory:
    """It follows the log only while someone watches."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._lock = Lock()
        self._viewers = frozenset[Viewer]()
        self._follower: Follower | None = None

    def join(self, viewer: Viewer) -> None:
        with self._lock:
            self.check()  # or viewers that reconnect in turn would keep a stopped follower for ever
            self._follower = self._follower or Follower(self.store, TOPICS, self._take)
            self._viewers |= {viewer}

    def leave(self, viewer: Viewer) -> None:
        with self._lock:
            self._viewers -= {viewer}
            if self._viewers or not (follower := self._follower):
                return
            self._follower = None
            follower.close()  # under the lock, so that two never deliver at once

    def check(self) -> None:
        if follower := self._follower:
            follower.check()

    def _take(self, records: Sequence[Record]) -> None:
        """Whoever subscribes after this has begun finds these records in the snapshot."""
        viewers = self._viewers
        watched = {(viewer.space, topic) for viewer in viewers for topic in viewer.topics}
        events = events_for(records, watched)
        items, erased = list(items_of(self.store.database, events, watched)), erased_in(events)
        for viewer in viewers:
            if viewer.space in erased:
                viewer.start_again("erasure")
            else:
                viewer.offer(items)
