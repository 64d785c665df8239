"""A stage, and the step that moves it on: its rows, its events and its offsets in one commit."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from retold.projections.database import Connection
from retold.schemas.events.envelope import Event, UnreadableEvent, decode
from retold.schemas.inbound import DEFAULT_SPACE
from retold.schemas.topics import Topic
from retold.streams.letters import dead_letter
from retold.streams.log import Partition, Positions, Reader, Record, Slice
from retold.streams.store import Commit, Store

BATCH = 2000


@dataclass(frozen=True)
class Stage:
    name: str
    topics: tuple[Topic, ...]
    apply: Callable[[Commit, Sequence[Record]], None]


def offsets(connection: Connection, stage: str) -> Positions:
    rows = connection.execute("SELECT topic, partition, next FROM offsets WHERE stage = %s", (stage,))
    return {Partition(Topic(topic), number): position for topic, number, position in rows}


def move_offsets(connection: Connection, stage: str, positions: Mapping[Partition, int]) -> Positions:
    """Moves them forward only, locks them until the commit, and returns where they stand."""
    rows = connection.execute(
        """INSERT INTO offsets SELECT %s, * FROM unnest(%s::text[], %s::int[], %s::bigint[]) ORDER BY 2, 3
           ON CONFLICT (stage, topic, partition) DO UPDATE SET next = greatest(offsets.next, excluded.next)
           RETURNING topic, partition, next""",
        (stage, [each.topic.value for each in positions], [each.number for each in positions], [*positions.values()]),
    )
    return {Partition(Topic(topic), number): position for topic, number, position in rows}


def advance(store: Store, stage: Stage, slices: Sequence[Slice], *, through_gate: bool = False) -> list[Slice]:
    """Applies each record exactly once, whoever else holds it. Returns the slices that start too far ahead.

    The offsets are read under lock, so an owner that has been replaced finds its records done.
    """
    with store.commit(through_gate=through_gate) as commit:
        reached = move_offsets(commit.connection, stage.name, {each.partition: 0 for each in slices})
        records: list[Record] = []
        ahead = []
        for each in slices:
            if each.start > reached[each.partition]:
                ahead.append(each)
                continue
            records += (record for record in each.records if record.offset >= reached[each.partition])
            reached[each.partition] = max(reached[each.partition], each.next)
        if records:
            stage.apply(commit, records)
        move_offsets(commit.connection, stage.name, reached)
    return ahead


def backlog(store: Store, stage: Stage, ends: Positions | None = None) -> dict[Partition, tuple[int, int]]:
    """For each partition with records left, the stage's position and their number."""
    ends = store.log.ends(stage.topics) if ends is None else ends
    with store.database.connection() as connection:
        reached = offsets(connection, stage.name)
    left = {each: store.log.behind(each, reached.get(each, 0), end) for each, end in ends.items()}
    return {each: (reached.get(each, 0), count) for each, count in left.items() if count}


def step(
    store: Store, stage: Stage, reader: Reader, ends: Positions | None = None, *, through_gate: bool = False
) -> int:
    """Applies the next batch. Returns how many records were left before it, up to `ends` if they are given."""
    left = backlog(store, stage, ends)
    if left and (slices := reader.read({each: position for each, (position, _) in left.items()}, BATCH)):
        advance(store, stage, slices, through_gate=through_gate)
    return sum(count for _, count in left.values())


def catch_up(store: Store, stage: Stage, ends: Positions | None = None, *, through_gate: bool = False) -> None:
    """Brings a stage to where the log now ends, beside any workers that it has."""
    if ends is None:
        store.log.flush()
        ends = store.log.ends(stage.topics)
    if backlog(store, stage, ends):
        with store.log.reader() as reader:
            while step(store, stage, reader, ends, through_gate=through_gate):
                pass


def events_in(records: Iterable[Record], stage: str, commit: Commit | None) -> list[Event]:
    """Decodes records. What a stranger put on our topics becomes a dead letter, if there is a commit."""
    events = []
    for record in records:
        try:
            events.append(decode(record.body))
        except UnreadableEvent as error:
            if commit:
                commit.emit(dead_letter(DEFAULT_SPACE, stage, record.location, str(error), record.body))
    return events
