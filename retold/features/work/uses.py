"""Counts the uses of memories in this process, and logs them in batches, so that no read waits for a write."""

import atexit
import logging
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import partial
from threading import Lock, Timer
from typing import TypeVar

from retold.agents.work.unit_of_work import UnitOfWork
from retold.schemas.errors import RetoldError
from retold.schemas.work.memories import MemoriesUsed, Memory, Use
from retold.streams.runtime.commands import execute
from retold.streams.runtime.store import Store
from retold.system import System

log = logging.getLogger(__name__)

M = TypeVar("M", bound=Memory)
Counts = dict[str, tuple[int, datetime]]
_DELAY = 2.0  # seconds
_AN_EVENT = 1000
_OPENING = Lock()


class UseCounter:
    def __init__(self, store: Callable[[], Store]) -> None:
        self._store = store
        self._waiting: dict[str, Counts] = {}
        self._timer: Timer | None = None
        self._noting, self._flushing = Lock(), Lock()

    def note(self, space: str, memory_ids: Iterable[str]) -> None:
        self._add(space, dict.fromkeys(memory_ids, (1, datetime.now(UTC))))

    def _add(self, space: str, more: Counts) -> None:
        with self._noting:
            for memory_id, (count, time) in more.items():
                before, last = self._waiting.setdefault(space, {}).get(memory_id, (0, time))
                self._waiting[space][memory_id] = before + count, max(last, time)
            if more and not self._timer:
                self._timer = Timer(_DELAY, self._flush_quietly)
                self._timer.daemon = True
                self._timer.start()

    def counted(self, space: str, memory: M) -> M:
        """With the uses that are not logged yet."""
        with self._noting:
            count, time = self._waiting.get(space, {}).get(memory.id, (0, None))
        return (
            memory.model_copy(update={"use_count": memory.use_count + count, "last_used_at": time}) if count else memory
        )

    def flush(self, only: str | None = None) -> None:
        """What cannot be logged now stays for the next time."""
        with self._flushing:
            with self._noting:
                spaces = [space for space in self._waiting if only in (None, space)]
            for space in spaces:
                with self._noting:
                    counts = self._waiting.pop(space)
                try:
                    execute(self._store(), space, partial(_log_uses, counts=counts))
                except BaseException:
                    self._add(space, counts)
                    raise

    def _flush_quietly(self) -> None:
        self._stop_timer()
        try:
            self.flush()
        except RetoldError as error:
            log.warning("The uses of memories are not logged yet: %s", error)

    def _stop_timer(self) -> None:
        with self._noting:
            if self._timer:
                self._timer.cancel()
            self._timer = None

    def close(self) -> None:
        self._flush_quietly()
        self._stop_timer()


def _log_uses(unit: UnitOfWork, counts: Counts) -> None:
    unit.lock("uses")
    uses = []
    for memory in unit.find(Memory, memory_id=list(counts)):
        count, time = counts[memory.id]
        last = max(time, memory.last_used_at or time)
        uses.append(Use(memory_id=memory.id, use_count=memory.use_count + count, last_used_at=last))
    for start in range(0, len(uses), _AN_EVENT):
        unit.emit(MemoriesUsed(uses=tuple(uses[start : start + _AN_EVENT])))


_OPEN: dict[System, UseCounter] = {}


def uses_of(system: System) -> UseCounter:
    with _OPENING:
        if system not in _OPEN:
            _OPEN[system] = UseCounter(lambda: system.store)
            system.exits.callback(_close, system)
        return _OPEN[system]


def _close(system: System) -> None:
    if not system.is_inherited and (uses := _OPEN.pop(system, None)):  # a parent logs its own
        uses.close()


@atexit.register
def _close_all() -> None:
    for system in list(_OPEN):
        _close(system)
