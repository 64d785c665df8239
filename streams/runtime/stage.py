"""A stage, and the step that moves it on: its rows, its events and its offsets in one commit."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from retold.schemas.events.envelope import DamagedEvent, Draft, Event, UnreadableEvent, decode
from retold.schemas.inbound import DEFAULT_SPACE
from retold.schemas.topics import AnyTopic, Topic, is_input
from retold.streams.log.interface import Partition, Positions, Reader, Record, Slice
from retold.streams.log.offsets import move_offsets, offsets
from retold.streams.runtime import recent
from retold.streams.runtime.dead_letters import dead_letter, failed_event, lost_records
from retold.streams.runtime.isolation import isolate, reason_for
from retold.streams.runtime.store import Commit, Input, Store

BATCH = 2000


@dataclass(frozen=True)
class Stage:
    name: str
    topics: tuple[AnyTopic, ...]
    apply: Callable[[Commit, Sequence[Record]], None]
    reject: Callable[[Commit, Record, str], None] | None = None
    """Takes the place of `apply` for a record that it fails on, given the reason. By default: a dead letter."""
    begin: Callable[[Commit], None] = lambda commit: None
    """Runs first in each commit, before the offsets are locked."""
    start: Callable[[Commit], Positions] = lambda commit: {}
    """Where a source begins, the first time that its topic is read."""
    is_whole: Callable[[Commit, Partition], bool] = lambda commit, partition: False
    """Asked where records were deleted: whether the partition has all its events again."""

    @property
    def input(self) -> AnyTopic | None:
        """The topic of producers that it reads, if it does."""
        return next(filter(is_input, self.topics), None)


def advance(store: Store, stage: Stage, slices: Sequence[Slice], *, holds_barrier: bool = False) -> list[Slice]:
    """Applies each record exactly once, whoever else holds it. Returns the slices that must be read again.

    A record that the stage fails on becomes a dead letter, and the others are applied.
    """
    unapplied: list[Slice] = []

    def commit_with(apply: Callable[[Commit, Sequence[Record]], None], part: Sequence[Slice]) -> None:
        with store.commit(holds_barrier=holds_barrier, routine=True) as commit:
            commit.stage = stage.name
            stage.begin(commit)
            left = _apply(store, commit, stage, part, apply)
        unapplied.extend(left)

    def reject(one: Slice, error: Exception) -> None:
        def apply(commit: Commit, records: Sequence[Record]) -> None:
            reason = reason_for(error, stage.name)
            if stage.reject:
                stage.reject(commit, records[0], reason)
            else:
                commit.emit_once(*(failed_event(e, stage.name, reason) for e in events_in(records, stage.name, commit)))

        commit_with(apply, [one])

    isolate(list(_record_by_record(slices)), lambda part: commit_with(stage.apply, part), reject)
    store.log.note_advanced(stage.name, stage.topics)
    return unapplied


def _record_by_record(slices: Iterable[Slice]) -> Iterator[Slice]:
    for partition, start, end, records, topic_id in slices:
        for record in records[:-1]:
            yield Slice(partition, start, start := record.offset + 1, [record], topic_id)
        yield Slice(partition, start, end, records[-1:], topic_id)


def _apply(
    store: Store,
    commit: Commit,
    stage: Stage,
    slices: Sequence[Slice],
    apply: Callable[[Commit, Sequence[Record]], None],
) -> list[Slice]:
    """The offsets are read under lock, so an owner that has been replaced finds its records done."""
    reached = move_offsets(commit.connection, stage.name, {part.partition: 0 for part in slices})
    topic = next((part.topic for part in reached if is_input(part.topic)), None)
    topic_id = store.log.input_id(commit.connection, topic) if topic else None
    records: list[Record] = []
    unapplied, skipped = [], dict[Partition, list[range]]()
    for fetched in slices:
        position = reached[fetched.partition]
        if fetched.start > position or (fetched.partition.topic == topic and fetched.topic_id != topic_id):
            unapplied.append(fetched)
            continue
        first = fetched.records[0].offset if fetched.records else fetched.next
        if first > position and store.log.behind(fetched.partition, position, first):
            skipped.setdefault(fetched.partition, []).append(range(position, first))
        if fetched.records and first >= position:
            records.append(fetched.records[0])
        reached[fetched.partition] = max(position, fetched.next)
    for partition, ranges in skipped.items():
        if (dropped := store.log.dropped(partition, ranges)) and not stage.is_whole(commit, partition):
            commit.emit_once(*(_gap(partition, lost, topic_id) for lost in dropped))
    if records:
        apply(commit, records)
    move_offsets(commit.connection, stage.name, reached)
    return unapplied


def _gap(partition: Partition, lost: range, topic_id: str | None) -> Draft:
    where = f"{partition} offsets {lost[0]} to {lost[-1]}"
    advice = "publish them again" if is_input(partition.topic) else "see `retold verify`"
    reason = f"these {len(lost):,} records were deleted, by retention or by hand, before Retold had read them; {advice}"
    return lost_records(f"{where} (topic id {topic_id})" if topic_id else where, reason)


def backlog(store: Store, stage: Stage, ends: Positions | None = None) -> dict[Partition, tuple[int, int]]:
    """For each partition with records left, the stage's position and their number."""
    ends = store.log.ends(stage.topics) if ends is None else ends
    with store.database.connection(routine=True) as connection:
        reached = offsets(connection, stage.name)
    left = {partition: store.log.behind(partition, reached.get(partition, 0), end) for partition, end in ends.items()}
    return {partition: (reached.get(partition, 0), count) for partition, count in left.items() if count}


def step(
    store: Store, stage: Stage, reader: Reader, ends: Positions | None = None, *, holds_barrier: bool = False
) -> int:
    """Applies the next batch. Returns how many records were left before it, up to `ends` if they are given."""
    left = backlog(store, stage, ends)
    if left and (slices := reader.read({partition: position for partition, (position, _) in left.items()}, BATCH)):
        advance(store, stage, slices, holds_barrier=holds_barrier)
    return sum(count for _, count in left.values())


def catch_up(store: Store, stage: Stage, ends: Positions | None = None, *, holds_barrier: bool = False) -> None:
    """Brings a stage to where the log now ends, beside any workers that it has."""
    if follow_input(store, stage):
        ends = None
    if ends is None:
        store.log.flush()
        ends = store.log.ends(stage.topics)
    if backlog(store, stage, ends):
        with store.log.reader() as reader:
            while step(store, stage, reader, ends, holds_barrier=holds_barrier):
                if follow_input(store, stage):
                    ends = store.log.ends(stage.topics)


def follow_input(store: Store, stage: Stage) -> bool:
    """Starts a new source. An input topic that was made anew is read from 0, and a dead letter marks the old one."""
    if not ((topic := stage.input) and store.log.input_is_new(stage.name, topic)):
        return False
    with store.commit() as commit:
        for location in store.log.adopt_input(commit.connection, stage.name, topic, lambda: stage.start(commit)):
            what = "the inbox" if topic is Topic.INBOX else "the topic"
            reason = f"{what} was deleted and made again; if it had records from this offset on, publish them again"
            commit.emit_once(lost_records(location, reason))
    return True


def events_in(records: Iterable[Record], stage: str, commit: Commit | None) -> list[Event]:
    """Decodes records, and leaves out those that cannot be. With a commit, they become dead letters."""
    events, letters = [], []
    for record in records:
        try:
            read = recent.decoded if commit else decode
            events.append(read(record.body, record.partition.topic))
        except UnreadableEvent as error:
            letters.append(unreadable(record, stage, error))
    if commit:
        commit.emit_once(*letters)
        commit.inputs += (Input(event.time.timestamp(), event.traceparent) for event in events)
    return events


def unreadable(record: Record, stage: str, error: UnreadableEvent) -> Draft:
    space = error.event.space if isinstance(error, DamagedEvent) else DEFAULT_SPACE
    return dead_letter(space, stage, record.location, str(error), record.body)
