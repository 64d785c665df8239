"""Runs upkeep beside the loop: one round at a time, with none waiting."""

import logging
from collections.abc import Callable, Mapping
from threading import Event, Thread

from retold.schemas.errors import RetoldError

log = logging.getLogger(__name__)

Chores = Mapping[str, Callable[[], object]]


class Background:
    def __init__(self) -> None:
        self._thread: Thread | None = None
        self._ending = Event()

    @property
    def is_busy(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def start(self, tasks: Chores) -> None:
        self._thread = Thread(target=self._do, args=(tasks,), name="agent upkeep", daemon=True)
        self._thread.start()

    def _do(self, tasks: Chores) -> None:
        for name, task in tasks.items():
            if self._ending.is_set():
                return
            try:
                task()
            except RetoldError as error:  # the next round makes up for it
                log.warning("Upkeep could not %s: %s", name, error)

    def end(self, *, soon: bool) -> None:
        """Waits for the round, or with `soon` only for the chore that is under way."""
        if soon:
            self._ending.set()
        if self._thread:
            self._thread.join()
