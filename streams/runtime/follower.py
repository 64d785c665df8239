"""Follows the log from where it now ends. It keeps no offset and takes no lock, so no writer waits for it."""

from collections.abc import Callable, Collection, Sequence

from retold.schemas.topics import Topic
from retold.streams.log.interface import Record, scan
from retold.streams.runtime.store import Store
from retold.streams.runtime.supervisor import Supervisor

_BATCH = 500
_POLL = 0.1  # on Kafka, NOTIFY comes before the relay has published


class Follower:
    """Hands `take` every record that becomes readable after it was made, on a thread of its own."""

    def __init__(self, store: Store, topics: Collection[Topic], take: Callable[[Sequence[Record]], None]) -> None:
        positions = store.log.ends(topics)

        def step() -> bool:
            for records in scan(store.log, positions, store.log.ends(topics), _BATCH):
                take(records)
            return False

        self._supervisor = Supervisor(store.database, _POLL)
        self._supervisor.add("the follower", step)

    def check(self) -> None:
        """Raises what has stopped it. An outage is waited out."""
        self._supervisor.check()

    def close(self) -> None:
        self._supervisor.stop()
