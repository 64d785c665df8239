"""Work memory's part of the consolidation stage: expiry, promotion, links, and the summaries of ended workflows."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

from retold.agents.work import consolidation
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.work.search import link_waiting
from retold.features.work.uses import uses_of
from retold.projections.work import pending, upkeep
from retold.projections.work.records import Reader
from retold.schemas.errors import Unavailable
from retold.schemas.work.workflows import ENDED, Workflow
from retold.streams.runtime.commands import execute
from retold.streams.runtime.isolation import isolate
from retold.streams.stages.consolidation.due import attempt_pending, failed_subject
from retold.streams.stages.model_calls import Caller
from retold.system import System

Decide = Callable[[UnitOfWork, Sequence[str]], list[str]]

MOST_SOURCES = 50
_A_COMMIT = 50  # memories, each of which may need a lock of its own
_EVERY = 5  # seconds between looks for what has expired or may rise


def expire(system: System, space: str) -> list[str]:
    batches = _due(system, upkeep.EXPIRING, space)
    return [changed for batch in batches for changed in _change(system, consolidation.expire, *batch)]


def promote(system: System, space: str, workflow_id: str | None = None) -> list[str]:
    uses_of(system).flush(space)
    batches = _due(system, upkeep.RISING, space, workflow_id)
    return [changed for batch in batches for changed in _change(system, consolidation.promote, *batch)]


def _due(
    system: System, condition: str, space: str | None, workflow_id: str | None = None
) -> Iterator[tuple[str, list[str]]]:
    """A space and some of its memories, as many as one commit takes."""
    with system.database.connection() as connection:
        found = upkeep.due(connection, condition, space, workflow_id)
    for name, memory_ids in found.items():
        yield from ((name, memory_ids[start : start + _A_COMMIT]) for start in range(0, len(memory_ids), _A_COMMIT))


def _change(system: System, decide: Decide, space: str, memory_ids: Sequence[str]) -> list[str]:
    return execute(system.store, space, lambda unit: decide(unit, memory_ids))


class Upkeep:
    """`wait` is for how many seconds a workflow must have been over before it is summarised."""

    def __init__(self, system: System, caller: Caller | None, wait: float = 0) -> None:
        self._system, self._caller, self._wait = system, caller, wait
        self._next_look = 0.0
        self.expired = self.promoted = self.summarised = 0
        self._failed: set[str] = set()  # memories that stay due, and would fail at each look

    def maintain(self) -> bool:
        """What needs no model."""
        if time.monotonic() >= self._next_look:
            self.expired += self._change_each(upkeep.EXPIRING, consolidation.expire)
            uses_of(self._system).flush(None)
            self.promoted += self._change_each(upkeep.RISING, consolidation.promote)
            self._next_look = time.monotonic() + _EVERY
        return bool(link_waiting(self._system, None))

    def finish(self) -> None:
        while self.maintain() | self.summarise_one():
            pass

    def _change_each(self, condition: str, decide: Decide) -> int:
        store, changed = self._system.store, list[str]()

        def change(space: str, memory_ids: Sequence[str]) -> None:
            changed.extend(_change(self._system, decide, space, memory_ids))

        def give_up(space: str, memory_id: str, error: Exception) -> None:
            with store.commit() as commit:
                commit.emit(failed_subject(space, "memory", memory_id, commit.now, error))
            self._failed.add(memory_id)

        for space, due in _due(self._system, condition, None):
            if memory_ids := [memory_id for memory_id in due if memory_id not in self._failed]:
                isolate(memory_ids, partial(change, space), partial(give_up, space))
        return len(changed)

    def summarise_one(self) -> bool:
        with self._system.database.connection() as connection:
            if not (ended := pending.take_workflow(connection, self._wait, has_model=self._caller is not None)):
                return False
        settle = pending.release
        try:
            attempt_pending(self._system.store, ended, lambda: self._summarise(ended.space, ended.subject))
            settle = pending.done
        finally:
            with self._system.database.connection() as connection:
                settle(connection, ended)
        return True

    def _summarise(self, space: str, workflow_id: str) -> None:
        with self._system.database.snapshot() as connection:
            reader = Reader(connection, space)
            status = reader.get(Workflow, workflow_id).status
            sources = upkeep.unconsolidated(reader, workflow_id, MOST_SOURCES)
        if status not in ENDED or len(sources) < 2:
            return
        written: dict[consolidation.Kind, tuple[str, str | None]] = {"summary": (consolidation.extract(sources), None)}
        if caller := self._caller:
            for kind in consolidation.kinds_after(status, sources):
                reply = caller.complete_or_reject(space, "consolidation", consolidation.request_for(kind, sources))
                with suppress(Unavailable):  # it refused, and would do so again
                    written[kind] = consolidation.text_of(reply), caller.model.name

        def decide(unit: UnitOfWork) -> None:
            for kind, (text, model) in written.items():
                consolidation.consolidate(unit, kind, [memory.id for memory in sources], text, model)

        execute(self._system.store, space, decide)
        self.summarised += 1
