"""Runs users' projections, each as a stage of its own, so that one that fails stops only itself."""

import inspect
import logging
import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Thread

import psycopg

from retold.projections import catalog, custom
from retold.projections.catalog import Entry
from retold.projections.comparison import Difference
from retold.projections.db import analysts
from retold.projections.db.database import STATE, first_line
from retold.projections.erasures.applied import left_of
from retold.projections.projection import Projection
from retold.projections.queues import pauses
from retold.schemas.errors import Conflict, NotFound, RetoldError, Unavailable
from retold.schemas.topics import Topic
from retold.streams.admin.losses import Inventory, unaccepted
from retold.streams.log.heads import logged_heads
from retold.streams.log.interface import Partition, Positions, Record, scan
from retold.streams.log.offsets import offsets
from retold.streams.runtime.stage import BATCH, Stage, backlog, catch_up, events_in, step
from retold.streams.runtime.store import Commit, Store

log = logging.getLogger(__name__)

_SECONDS_A_BATCH = 60
_SQL_ERRORS = (psycopg.ProgrammingError, psycopg.errors.DependentObjectsStillExist)


class _Replaced(Unavailable):
    """Another process has switched or dropped these tables."""


class Runner:
    """Keeps the live tables current. A higher version is built beside them, and takes over once it has caught up."""

    def __init__(self, store: Store, projection: Projection) -> None:
        self._store, self._projection, self._name = store, projection, projection.name
        self._next = f"retold_next_{self._name}_"
        self._note = pauses.PauseNote(store.database, f"projection:{self._name}")
        self._failures, self._retry_at = 0, 0.0

    def step(self) -> bool:
        """For a worker: a failure is noted for `status`, and tried again later."""
        if time.monotonic() < self._retry_at:
            return False
        try:
            more = self._advance()
        except _Replaced:
            return True
        except RetoldError as error:
            if not self._failures:
                log.warning("%s", error, exc_info=None if isinstance(error, Unavailable) else error.__cause__)
            self._failures += 1
            self._retry_at = time.monotonic() + pauses.wait_after(self._failures)
            self._note.write(error)
            return False
        self._failures = 0
        self._note.clear()
        return more

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        """An error's own message may quote people's text, unless it is about the SQL. So its type and line stand."""
        try:
            yield
        except RetoldError:
            raise
        except (Exception, SystemExit) as error:
            cause = type(error).__name__ + (f" ({first_line(error)})" * isinstance(error, _SQL_ERRORS))
            own = inspect.getsourcefile(type(self._projection))
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == own]
            cause += f" in line {lines[-1]}" if lines else ""
            failed = f"version {self._projection.version} of the projection {self._name} failed with {cause}"
            raise RetoldError(failed) from error

    def _advance(self, *, accept_loss: bool = False) -> bool:
        version = self._projection.version
        with self._blamed(), self._store.log.reader() as reader:
            with self._store.database.connection() as connection:
                entries = {entry.schema: entry for entry in catalog.entries(connection) if entry.name == self._name}
                live, new = entries.get(STATE), entries.get(self._next)
                live = live if live and custom.is_whole(connection, live) else None
            if (not live or live.version < version) and (not new or new.version < version):
                new = self._begin(self._next, again=False)
            left = step(self._store, self._stage(live), reader) if live and live.version == version else 0
            if new and new.version == version:
                return step(self._store, self._stage(new), reader) > BATCH or self._switch(new, accept_loss)
            if not live or live.version != version:
                newer = max(entry.version for entry in entries.values())
                raise Conflict(f"the projection {self._name} is at version {newer}, and this process has {version}")
            return bool(left)

    def _begin(self, schema: str, *, again: bool) -> Entry:
        with self._store.commit() as commit:
            found = custom.lock(commit.connection, self._name)
            if not again and any(
                entry.version >= self._projection.version and custom.is_whole(commit.connection, entry)
                for entry in map(found.get, (STATE, schema))
                if entry
            ):
                raise _Replaced(f"another process is building the projection {self._name}")
            return custom.begin(commit.connection, self._projection, schema)

    def _stage(self, entry: Entry, until: Positions | None = None) -> Stage:
        def begin(commit: Commit) -> None:
            if custom.lock(commit.connection, self._name).get(entry.schema) != entry:
                raise _Replaced(f"another process has changed the projection {self._name}")

        def apply(commit: Commit, records: Sequence[Record]) -> None:
            wanted = (record for record in records if until is None or record.offset < until.get(record.partition, 0))
            with self._blamed():
                events = custom.undelivered(commit.connection, entry, events_in(wanted, self._name, None))
                left = left_of(commit.connection, events)  # Kafka may still have the originals
                if taken := self._projection.taken(left):
                    custom.write_to(commit.connection, entry, _SECONDS_A_BATCH)
                    self._projection.apply(commit.connection, taken)

        return Stage(custom.stage_of(entry), self._projection.topics, apply, begin=begin, is_whole=self._is_whole)

    def _is_whole(self, commit: Commit, partition: Partition) -> bool:
        """A restore appends what was lost, and leaves the old offsets empty."""
        log, inventory, heads = self._store.log, Inventory(), logged_heads(commit.connection)
        for records in scan(log, {}, {partition: log.ends(self._projection.topics)[partition]}):
            for event in filter(None, map(inventory.read, records)):
                inventory.add(event)
        own = {stream: seq for stream, seq in heads.items() if log.partition_of(*stream) == partition}
        return not unaccepted(commit.connection, inventory, own)

    def _switch(self, new: Entry, accept_loss: bool) -> bool:
        with self._store.commit() as commit:
            found = custom.lock(connection := commit.connection, self._name)
            if found.get(new.schema) != new:
                return True
            if (old := found.get(STATE)) and custom.is_whole(connection, old):
                reached, live = offsets(connection, custom.stage_of(new)), offsets(connection, custom.stage_of(old))
                if any(
                    p.topic in new.topics and self._store.log.behind(p, reached.get(p, 0), at) for p, at in live.items()
                ):
                    return True
                if not accept_loss and custom.lacks_events(connection, new):
                    advice = f"see `retold verify`, or give them up with `retold rebuild {self._name} --accept-loss`"
                    raise Conflict(f"the log has lost events that the projection {self._name} was built from; {advice}")
            custom.switch(connection, self._projection, new, old)
        return True

    def rebuild(self, *, accept_loss: bool = False) -> None:
        self._store.log.flush()
        with self._blamed():
            new = self._begin(self._next, again=True)
        try:
            while new in _entries(self._store):
                with suppress(_Replaced):
                    self._advance(accept_loss=accept_loss)
        except RetoldError:
            with self._store.commit() as commit:  # or workers would go on with it, and fail in the same way
                if custom.lock(commit.connection, self._name).get(new.schema) == new:
                    custom.drop(commit.connection, new)
            raise
        self.catch_up()

    def catch_up(self) -> None:
        """To where the log now ends, unless it fails, or a batch takes too long: its code may never return."""
        self._store.log.flush()
        ends, steps = self._store.log.ends(self._projection.topics), SimpleQueue[bool]()
        stage = Stage(f"projection:{self._name}", self._projection.topics, lambda *_: None)

        def run() -> None:
            with suppress(RetoldError):
                while self.step() and (self._is_building() or backlog(self._store, stage, ends)):
                    steps.put(True)
            steps.put(False)

        Thread(target=run, name=self._name, daemon=True).start()
        try:
            while steps.get(timeout=_SECONDS_A_BATCH):
                pass
        except Empty:
            log.warning("The projection %s has not answered, and is left behind", self._name)

    def _is_building(self) -> bool:
        return any(entry.schema == self._next for entry in _entries(self._store))

    def verify(self) -> list[Difference]:
        """Builds it again up to the live offsets, and compares."""
        self.catch_up()
        with self._blamed(), closing(self._store.database.connect()) as connection:
            with connection.transaction():
                found = custom.lock(connection, self._name)
                if not (live := found.get(STATE)) or live.version != self._projection.version:
                    log.warning("The projection %s is not verified: this version is not the live one", self._name)
                    return []
                reached, tables = offsets(connection, custom.stage_of(live)), [t.name for t in self._projection.tables]
                custom.keep_hashes(connection, tables)
            copy = self._begin(f"retold_check_{self._name}_", again=True)
            try:
                catch_up(self._store, self._stage(copy, reached), reached)
                return custom.differences(connection, copy.schema, tables)
            finally:
                with connection.transaction():
                    custom.lock(connection, self._name)
                    custom.drop(connection, copy)


def _entries(store: Store) -> list[Entry]:
    with store.database.connection() as connection:
        return [entry for entry in catalog.entries(connection) if entry.custom]


def runners(store: Store) -> dict[str, Runner]:
    return {name: Runner(store, projection) for name, projection in store.custom.loaded.items()}


def catch_up_all(store: Store) -> None:
    for runner in runners(store).values():
        runner.catch_up()


def lags(store: Store) -> dict[str, int]:
    """By stage, also of those whose code this process lacks. While one is being rebuilt, the larger of its two."""
    stages = {name: [(f"projection:{name}", projection.topics)] for name, projection in store.custom.loaded.items()}
    for entry in _entries(store):
        if not entry.schema.startswith("retold_check"):
            stages.setdefault(entry.name, []).append((custom.stage_of(entry), tuple(map(Topic, entry.topics))))
    return {
        f"projection:{name}": max(
            sum(count for _, count in backlog(store, Stage(*stage, lambda *_: None)).values()) for stage in own
        )
        for name, own in stages.items()
    }


def drop(store: Store, name: str) -> None:
    with store.commit() as commit:
        found = [entry for entry in custom.lock(commit.connection, name).values() if entry.custom]
        if not found:
            raise NotFound(f"the database has no projection of yours called {name!r}; see `retold status`")
        try:
            for entry in found:
                analysts.between_queries(commit.connection, partial(custom.drop, commit.connection, entry))
        except psycopg.errors.DependentObjectsStillExist as error:
            raise Conflict(f"{first_line(error)}; drop those first") from None
    pauses.PauseNote(store.database, f"projection:{name}").clear()
