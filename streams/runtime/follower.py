"""Follows the log from where it now ends. It keeps no offset and takes no lock, so no writer waits for it."""

from collections.abc import Callable, Collection, Sequence

from retold.schemas.topics import Topic
from retold.streams.log.interface import Record
from retold.streams.runtime.store import Store
from retold.streams.runtime.supervisor import Supervisor

_BATCH = 500
_POLL = 0.1  # on Kafka, NOTIFY comes before the relay has published


class Follower:
    """Hands `take` every record that becomes readable after it was made, on a thread of its own."""

    def __init__(self, store: Store, topics: Collection[Topic], take: Callable[[Sequence[Record]], None]) -> None:
        self._log, self._topics, self._take = store.log, topics, take
        self._positions = store.log.ends(topics)
        self._supervisor = Supervisor(store.database, _POLL)
        self._reader = self._supervisor.resources.enter_context(store.log.reader())
        self._supervisor.add("the follower", self._step)

    def _step(self) -> bool:
        ends = self._log.ends(self._topics)
        behind = {partition: at for partition, at in self._positions.items() if at < ends[partition]}
        slices = self._reader.read(behind, _BATCH) if behind else []
        if slices:
            self._take([record for each in slices for record in each.records])
            self._positions.update({each.partition: each.next for each in slices})
        return bool(slices)

    def check(self) -> None:
        """Raises what has stopped it. An outage is waited out."""
        self._supervisor.check()

    def close(self) -> None:
        self._supervisor.stop()
