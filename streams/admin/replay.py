"""Projects the whole log again beside the live tables: to switch to them, or to compare."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial

import psycopg
from sqlalchemy import Table

from retold.cores import Cores
from retold.projections import catalog, rebuilding, registry
from retold.projections.built_in import BuiltIn
from retold.projections.catalog import BEHIND_KEY
from retold.projections.commits import unrecorded, write_barrier
from retold.projections.comparison import would_lose_rows
from retold.projections.custom import erase as erase_from_custom
from retold.projections.db import bulk
from retold.projections.db.database import Connection, setting
from retold.projections.db.writer import Write, write
from retold.projections.erasures import progress
from retold.projections.queues import message_queue
from retold.projections.queues.due import mark_all_due, mark_space_due
from retold.projections.registry import BUILT_IN
from retold.projections.search import index
from retold.schemas.errors import Conflict, InvalidInput, NotFound, RetoldError
from retold.schemas.events.envelope import Draft, Event
from retold.schemas.topics import Topic
from retold.streams.admin import loading
from retold.streams.admin.loading import Scope
from retold.streams.admin.losses import Inventory, Stamp, described, stamp_of
from retold.streams.log import sequences
from retold.streams.log.heads import logged_heads
from retold.streams.log.interface import Positions, Record, scan
from retold.streams.log.offsets import move_offsets, offsets
from retold.streams.runtime.dead_letters import failed_event
from retold.streams.runtime.isolation import isolate, reason_for
from retold.streams.runtime.settle import Report, unreported
from retold.streams.runtime.stage import catch_up
from retold.streams.runtime.store import Store
from retold.streams.stages import custom
from retold.streams.stages.consolidation.due import CONSOLIDATION
from retold.streams.stages.extraction import queue
from retold.streams.stages.fusion import FUSION
from retold.streams.stages.projection import PROJECTION

log = logging.getLogger(__name__)

ADVICE = (
    "The tables may hold the only copy. Restore an export that has these events,"
    " or give them up with `retold rebuild --accept-loss`"
)
_SHORT_TAIL = 5000  # how much may be left to read once writers are held back
_ROUNDS = 10
_WORTH_MORE_CORES = 30_000  # events
_BATCH = 2500  # of each topic


class Replay:
    def __init__(self, store: Store, connection: Connection, cores: Cores, report: Report) -> None:
        self._store, self.connection, self._cores, self._report = store, connection, cores, report
        self.scope = Scope(tuple(projection.name for projection in BUILT_IN))
        self._begin()

    def _begin(self) -> None:
        self._positions: Positions = {}
        self._first: Positions = {}  # where each partition's records begin
        self._inventory = Inventory()
        self._refused: list[Draft] = []  # dead letters for the events whose rows Postgres would not take
        self._lost: list[Draft] = []
        self.events = 0
        self._derived_through = -1  # as counted by `events`

    @property
    def _tables(self) -> list[Table]:
        return registry.tables_of(self.scope.projections)

    def read_most(self, *, searchable: bool = True) -> None:
        catalog.begin_next(self.connection, self._tables)
        rebuilding.write_to_next(self.connection)
        try:
            self._load(searchable=searchable)
        except psycopg.errors.ProgramLimitExceeded:  # a key too long for its index: only row by row tells whose
            self._begin()
            catalog.begin_next(self.connection, self._tables)
            self._read()
            if searchable:
                self._derive_on_all_cores()
        self._for_each_table(rebuilding.index_and_analyze, self._tables)
        for _ in range(_ROUNDS):
            if self._read() < _SHORT_TAIL:
                break
            if searchable:
                self._derive_on_all_cores()

    def read_rest(self) -> None:
        """With the write barrier held."""
        self._read()
        rebuilding.finish(self.connection, self.scope.projections, self.scope.space)

    def _topics(self) -> set[Topic]:
        return {topic for projection in self.scope.projections for topic in projection.topics}

    def _batches(self) -> Iterator[list[Record]]:
        log_ = self._store.log
        log_.flush()
        ends = log_.ends(self._topics())
        for records in scan(log_, self._positions, ends, _BATCH):
            self._report("replay", sum(max(0, end - self._positions.get(p, 0)) for p, end in ends.items()))
            self._first = {record.partition: record.offset for record in reversed(records)} | self._first
            yield records
        self._report("replay", 0)

    def _load(self, *, searchable: bool) -> None:
        """All cores decode and copy at once, which they can while the tables have no keys."""
        connection, loads = self.connection, list[bulk.Load]()
        if not (size := sum(self._store.log.ends(self._topics()).values())):
            return
        tables = registry.tables_of(kind for kind in self.scope.projections if not kind.derived)
        bulk.drop_keys(connection, tables)
        load = partial(loading.load, self._store.database.address, self.scope)
        if size > _WORTH_MORE_CORES:
            self._cores.start(load, [])
        with closing(self._cores.map(load, map(loading.Batch, self._batches()))) as results:
            for records, loaded in results:
                if loaded:
                    loads.append(loaded.load)
                if loaded and not self._inventory.damaged:
                    self._count(records, loaded.stamps)
                elif (events := self._decoded(records)) and not loaded:
                    self._write(events, lambda rows: loads.append(bulk.insert(connection, rows)))
        self._for_each_table(partial(bulk.add_key, loads=loads), tables)
        for projection in self.scope.projections:
            if searchable and projection.derived:
                self._load_derived(projection)
                self._derived_through = self.events

    def _load_derived(self, projection: BuiltIn) -> None:
        bulk.drop_keys(self.connection, projection.tables)
        load, loads = partial(loading.load_part, self._store.database.address, projection.name), list[bulk.Load]()
        parts = projection.parts(self.connection, self.scope.space)
        with closing(parts), closing(self._cores.map(load, parts)) as results:
            for (_, left), loaded in results:
                loads.append(loaded)
                self._report("indexing", left)
        self._for_each_table(partial(bulk.add_key, loads=loads), projection.tables)

    def _read(self) -> int:
        before = self.events
        for records in self._batches():
            self._write(self._decoded(records), partial(write, self.connection))
        return self.events - before

    def _decoded(self, records: Sequence[Record]) -> list[Event]:
        events = [event for event in map(self._inventory.read, records) if event]
        self._count(records, list(map(stamp_of, events)))
        return events

    def _count(self, records: Sequence[Record], stamps: Sequence[Stamp]) -> None:
        if stamps and len(stamps) == len(records):
            self._check_partition(*stamps[0][0], records[0].partition.number)
        for stamp in stamps:
            self._inventory.note(*stamp)
            self.events += self.scope.space in (None, stamp[-1])

    def _write(self, events: Sequence[Event], store: Callable[[Iterator[Write]], object]) -> None:
        """Writing a row again changes nothing, so a batch that fails halfway can be split."""

        def give_up(event: Event, error: Exception) -> None:
            self._refused.append(failed_event(event, PROJECTION.name, reason_for(error, "replay")))

        isolate(events, lambda part: store(self.scope.rows(part)), give_up)

    def _for_each_table(self, work: Callable[[Connection, Table], None], tables: Sequence[Table]) -> None:
        width = max(2, self._cores.spare + 1) if self.events > _SHORT_TAIL else 1
        rebuilding.for_each_table(self.connection, self._store.database.address, width, tables, work)

    def _derive_on_all_cores(self) -> None:
        for projection in self.scope.projections:
            derive = partial(loading.derive, self._store.database.address, projection.name)
            parts = projection.underived(self.connection, self.scope.space)
            with closing(parts), closing(self._cores.map(derive, parts)) as results:
                for (_, left), _ in results:
                    self._report("indexing", left)

    def _check_partition(self, topic: Topic, stream: str, number: int) -> None:
        if self._store.log.partition_of(topic, stream).number != number:
            log.warning("The partitions of %s have changed in number; export, and restore into new topics", topic)

    def losses(self, *, accepted: bool = False) -> list[str]:
        """Where the log fails the live tables, so that switching would destroy the only copy. Under the barrier.

        Compaction leaves a hole where an event was logged again under its id, so a hole counts only if rows go with it.
        """
        connection, inventory = self.connection, self._inventory
        given = {stream: seq for stream, seq in logged_heads(connection).items() if stream[0] in self._topics()}
        heads = {stream: max(seq, given.get(stream, 0)) for stream, seq in inventory.heads().items()}
        missing, damaged = list(inventory.missing(given | heads)), unrecorded(connection, inventory.damaged)
        unplaced: list[Draft] = []
        if space := self.scope.space:  # a later rebuild of the other spaces must still stop at their losses
            unplaced = list(inventory.missing(inventory.of_unknown_space(given | heads)))
            missing = [letter for letter in missing if letter.space == space and letter not in unplaced]
            damaged = [letter for letter in damaged if letter.space == space]
        doubts = [*missing, *unplaced, *self._refused]
        compared = [table.name for table in self._tables if table.info["compared"]]
        at_stake = bool(doubts) and would_lose_rows(connection, compared, space)
        if accepted and at_stake and unrecorded(connection, unplaced):
            raise Conflict("the log has lost a whole stream, whose space is unknown; accept the loss without --space")
        self._lost = [*(missing if at_stake is not False or accepted else ()), *damaged]
        return [described(letter) for letter in (*(doubts if at_stake else ()), *damaged)]

    def record_dead_letters(self) -> None:
        """After the switch, which has moved the stages past these records."""
        if letters := [*self._inventory.foreign, *self._refused, *self._lost]:
            with self._store.commit() as commit:
                commit.emit_once(*letters)
            catch_up(self._store, PROJECTION)

    def switch(self) -> None:
        connection, projections, space = self.connection, self.scope.projections, self.scope.space
        whole = len(projections) == len(BUILT_IN)  # or else it is derived from live tables, which go on changing
        is_derived = whole and self._derived_through == self.events and not progress.by_space(connection)
        with connection.transaction():
            for projection in () if is_derived else projections:
                for part, _ in projection.underived(connection, space):
                    projection.derive(connection, part)
            if space:
                rebuilding.replace_space(connection, self._tables, space)
                return
            if whole:
                self._resume_stages()
            catalog.switch(connection, projections)

    def _resume_stages(self) -> None:
        """Leaves the stages able to go on from the log alone, with no logged window read again."""
        connection, log_ = self.connection, self._store.log
        heads = self._inventory.heads()
        fused = rebuilding.fused_through(connection)
        unfused = {
            log_.partition_of(*stream)
            for space, stream in self._inventory.spaces(Topic.CLAIMS).items()
            if heads[stream] > fused.get(space, 0)
        }
        sequences.raise_to(connection, heads)
        if setting(connection, BEHIND_KEY):
            _forget_work_in_progress(connection)
        for stage in (queue.ENQUEUE, FUSION, PROJECTION):
            done = {p: at for p, at in self._positions.items() if p.topic in stage.topics and p not in unfused}
            move_offsets(connection, stage.name, done)
        for stage in (FUSION, CONSOLIDATION):  # what lay before has been put back, or counted as lost
            starts = {p: self._first.get(p, at) for p, at in self._positions.items() if p.topic in stage.topics}
            move_offsets(connection, stage.name, starts)
        self._mark_all_due_if_behind()
        message_queue.drop_orphans(connection)
        message_queue.enqueue_all_unread(connection)

    def _mark_all_due_if_behind(self) -> None:
        """As after a loss of Postgres. The tables tell at once what the stage would find by reading the whole log."""
        reached = offsets(self.connection, CONSOLIDATION.name)
        ends = {part: at for part, at in self._positions.items() if part.topic in CONSOLIDATION.topics}
        if 2 * sum(reached.get(part, 0) for part in ends) < sum(ends.values()) - _SHORT_TAIL:
            mark_all_due(self.connection)
            move_offsets(self.connection, CONSOLIDATION.name, ends)


def _forget_work_in_progress(connection: Connection) -> None:
    """A database that was behind may have queued what has since been read, and kept what has since been erased."""
    rebuilding.forget_work_in_progress(connection)
    for space in progress.by_space(connection):
        index.drop_orphaned_vectors(connection, space)
        erase_from_custom(connection, space)
        mark_space_due(connection, space)


@contextmanager
def replaying(store: Store, report: Report = unreported) -> Iterator[Replay]:
    with rebuilding.exclusive(store.database) as connection, closing(Cores()) as cores:
        yield Replay(store, connection, cores, report)


def rebuild(
    store: Store,
    name: str | None = None,
    report: Report = unreported,
    *,
    accept_loss: bool = False,
    space: str | None = None,
) -> int:
    """One projection, or all; in one space, or all. Returns how many events were replayed for ours."""
    ours = [projection for projection in BUILT_IN if name in (None, projection.name)]
    theirs = [runner for own_name, runner in custom.runners(store).items() if name in (None, own_name)]
    if not (ours or theirs):
        known = ", ".join([*(projection.name for projection in BUILT_IN), *store.custom.loaded])
        raise NotFound(f"no projection is called {name!r}; use one of {known}, or name yours in RETOLD_PROJECTIONS")
    if space and not ours:
        raise InvalidInput(f"a projection of yours is rebuilt for all spaces at once; rebuild {name} without --space")
    events = rebuild_built_in(store, ours, report, accept_loss=accept_loss, space=space)
    failures = []
    for runner in () if space else theirs:
        try:
            runner.rebuild(accept_loss=accept_loss)
        except RetoldError as error:
            failures.append(str(error))
    if failures:
        raise RetoldError("; ".join(failures) + (". All else was rebuilt" if ours else ""))
    return events


def rebuild_built_in(
    store: Store,
    chosen: Sequence[BuiltIn] = (),
    report: Report = unreported,
    *,
    accept_loss: bool = False,
    space: str | None = None,
) -> int:
    """These, and any that are stale."""
    with replaying(store, report) as replay:
        wanted = {*chosen, *(stale := catalog.stale(replay.connection))}
        if space and stale:
            raise Conflict("the tables of all spaces are missing or out of date; rebuild without --space")
        if not wanted:
            return 0
        replay.scope = Scope(tuple(projection.name for projection in wanted), space)
        replay.read_most()
        with write_barrier(replay.connection):
            replay.read_rest()
            if (lost := replay.losses(accepted=accept_loss)) and not accept_loss:
                raise Conflict(f"nothing was rebuilt, since the log is not whole: {summary_of(lost)}. {ADVICE}")
            if space and not replay.events:
                purpose = f" for {chosen[0].name}" if len(chosen) == 1 else ""
                raise NotFound(f"the log has no event of the space {space!r}{purpose}; see `retold status`")
            replay.switch()
        replay.record_dead_letters()
        return replay.events


def summary_of(lost: Sequence[str]) -> str:
    return "; ".join(lost[:5]) + (f"; and {len(lost) - 5:,} more" if len(lost) > 5 else "")
