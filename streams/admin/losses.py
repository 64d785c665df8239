"""What a log has lost, told from its dense `seq`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime

from retold.projections.commits import unrecorded
from retold.projections.db.database import Connection
from retold.schemas.events.dead_letters import DeadLetterRecorded
from retold.schemas.events.envelope import DamagedEvent, Draft, Event, UnreadableEvent, decode
from retold.schemas.inbound import DEFAULT_SPACE
from retold.schemas.topics import Topic
from retold.streams.log.interface import Partition, Record
from retold.streams.log.sequences import Stream
from retold.streams.runtime.dead_letters import LOG_STAGE, dead_letter, location_of, lost_records
from retold.streams.runtime.stage import unreadable

Stamp = tuple[Stream, int, datetime, str]
"""An event's stream, `seq`, time and space."""


def stamp_of(event: Event) -> Stamp:
    return (event.topic, event.stream), event.seq, event.time, event.space


class Inventory:
    """The events met in one pass over a log. It keeps only the numbers that came out of turn, as after compaction."""

    def __init__(self) -> None:
        self._through: dict[Stream, int] = defaultdict(int)
        self._ahead: dict[Stream, set[int]] = defaultdict(set)
        self._latest: dict[Stream, tuple[datetime, str]] = {}  # with its space
        self.foreign: list[Draft] = []
        self._damaged: dict[tuple[Stream, int], tuple[Partition, Draft]] = {}
        self._damaged_seqs: dict[Stream, set[int]] = defaultdict(set)

    @property
    def damaged(self) -> list[Draft]:
        """Dead letters for our own events that cannot be read, unless a sound copy came after."""
        return [letter for _, letter in self._damaged.values()]

    def read(self, record: Record) -> Event | None:
        try:
            event = decode(record.body, record.partition.topic)
        except DamagedEvent as error:
            # Not the location under which a stage records it: this dead letter says that its loss was accepted.
            event = error.event
            letter = dead_letter(event.space, LOG_STAGE, location_of(event), str(error), record.body)
            self._damaged[(event.topic, event.stream), event.seq] = record.partition, letter
            self._damaged_seqs[event.topic, event.stream].add(event.seq)
        except UnreadableEvent as error:
            self.foreign.append(unreadable(record, LOG_STAGE, error))
        else:
            if self._damaged:
                self.mend(event, record.partition)
            return event
        return None

    def mend(self, event: Event, partition: Partition) -> None:
        """Notes a sound copy. Only within a partition is it known to be the later one."""
        key = (event.topic, event.stream), event.seq
        if key in self._damaged and self._damaged[key][0] == partition:
            del self._damaged[key]

    def add(self, event: Event) -> bool:
        """False for padding and for a repeat. A later event under a used `seq` is neither: 0.1.0 could write one."""
        return self.note(*stamp_of(event))

    def note(self, stream: Stream, seq: int, time: datetime, space: str) -> bool:
        if not seq:
            return False
        if later := (stream not in self._latest or time > self._latest[stream][0]):
            self._latest[stream] = time, space
        if self.has(stream, seq):
            return later
        if seq > self._through[stream] + 1:
            self._ahead[stream].add(seq)
            return True
        ahead = self._ahead.get(stream, set())
        while seq + 1 in ahead:
            ahead.remove(seq := seq + 1)
        self._through[stream] = seq
        return True

    def has(self, stream: Stream, seq: int) -> bool:
        return seq <= self._through.get(stream, 0) or seq in self._ahead.get(stream, ())

    def heads(self) -> dict[Stream, int]:
        """Each stream's last `seq`."""
        return {stream: max(self._numbers(stream)) for stream in (*self._latest, *self._damaged_seqs)}

    def spaces(self, topic: Topic) -> dict[str, Stream]:
        return {space: stream for stream, (_, space) in self._latest.items() if stream[0] is topic}

    def of_unknown_space(self, heads: Mapping[Stream, int]) -> dict[Stream, int]:
        """The streams with no event left to tell their space."""
        return {stream: head for stream, head in heads.items() if stream not in self._latest}

    def _numbers(self, stream: Stream) -> list[int]:
        through = self._through.get(stream, 0)
        others = (*self._ahead.get(stream, ()), *self._damaged_seqs.get(stream, ()))
        return sorted({through, *(seq for seq in others if seq > through)})

    def missing(self, heads: Mapping[Stream, int]) -> Iterator[Draft]:
        """A dead letter for each run of numbers that were given out, and that no event has."""
        for stream, head in heads.items():
            numbers = [seq for seq in self._numbers(stream) if seq <= head]
            space = self._latest[stream][1] if stream in self._latest else DEFAULT_SPACE
            for before, after in zip(numbers, [*numbers[1:], head + 1], strict=True) if numbers else ():
                if after > before + 1:
                    location = f"{stream[0]} stream {stream[1]} seq {before + 1} to {after - 1}"
                    yield lost_records(
                        location, "the log has lost these events; restore an export that has them", space
                    )


def unaccepted(connection: Connection, inventory: Inventory, heads: Mapping[Stream, int]) -> list[Draft]:
    """The losses that have no dead letter yet."""
    return unrecorded(connection, [*inventory.missing(heads), *inventory.damaged])


def described(letter: Draft) -> str:
    assert isinstance(letter.data, DeadLetterRecorded)
    return f"{letter.data.location}: {letter.data.reason.partition(';')[0]}"
