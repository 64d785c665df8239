"""Runs stages as threads of this process, each woken by NOTIFY and by a poll."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from threading import Event, Thread
from typing import Self

import psycopg

from retold.projections.db.database import Database
from retold.projections.db.notifications import listen
from retold.schemas.errors import RetoldError, Unavailable
from retold.streams.runtime.stage import Stage, step
from retold.streams.runtime.store import Store

log = logging.getLogger(__name__)

Task = Callable[[], bool]
"""Does some work, and says whether there may be more at once."""


class Supervisor:
    """A passing failure is waited out. Any other stops its task, and `check` raises it."""

    def __init__(self, database: Database, poll: float = 0.25) -> None:
        self._database, self._poll = database, poll
        self._stopping = Event()
        self._wakeups: dict[str, Event] = {}
        self._on_commit: list[Event] = []  # those that a commit sets
        self._threads: list[Thread] = []
        self.resources = ExitStack()  # closed once the tasks have stopped
        self._fatal: BaseException | None = None
        self._outages: dict[str, tuple[float, Unavailable]] = {}
        self._stepped_at: dict[str, float] = {}

    def __enter__(self) -> Self:
        return self

    def add(self, name: str, task: Task, poll: float | None = None, pace: float = 0) -> None:
        """With a `poll` of its own, the task runs at that interval and not on each commit.

        Its steps begin at least `pace` seconds apart.
        """
        wakeup = self._wakeups[name] = Event()
        self._stepped_at[name] = time.monotonic()
        if poll is None:
            if not self._on_commit:
                Thread(target=self._listen, name="listener", daemon=True).start()
            self._on_commit.append(wakeup)
        thread = Thread(target=self._work, args=(name, task, wakeup, poll or self._poll, pace), name=name, daemon=True)
        self._threads.append(thread)
        thread.start()

    def task_of(self, store: Store, stage: Stage, least: int = 1) -> Task:
        """It asks to go on at once only after a step that had at least so many records before it."""
        reader = self.resources.enter_context(store.log.reader())
        return lambda: step(store, stage, reader) >= least

    def wake(self, name: str) -> None:
        self._wakeups[name].set()

    def since_step(self, name: str) -> float:
        """Seconds since the task last finished a step."""
        return time.monotonic() - self._stepped_at[name]

    def failing(self) -> list[str]:
        return list(self._outages)

    def check(self, patience: float | None = None) -> None:
        """Raises what stopped a task, or a failure that has lasted longer than `patience`."""
        if self._fatal:
            raise self._fatal
        for since, error in list(self._outages.values()):
            if patience is not None and time.monotonic() - since > patience:
                raise error

    def _work(self, name: str, task: Task, wakeup: Event, poll: float, pace: float) -> None:
        while not self._stopping.is_set():
            wakeup.clear()
            next_at = time.monotonic() + pace
            try:
                more = task()
                self._outages.pop(name, None)
                self._stepped_at[name] = time.monotonic()
            except Unavailable as error:
                self._back_off(name, error)
            except BaseException as error:
                self._fatal = self._fatal or error
                return
            else:
                if not more and not self._stopping.is_set():
                    wakeup.wait(poll)
                if (early := next_at - time.monotonic()) > 0:
                    self._stopping.wait(early)

    def _back_off(self, name: str, error: Unavailable) -> None:
        if name not in self._outages:
            log.warning("%s waits: %s", name.capitalize(), error)
        since, _ = self._outages.get(name, (time.monotonic(), error))
        self._outages[name] = since, error
        self._stopping.wait(min(3, 0.1 + (time.monotonic() - since) / 2))

    def _listen(self) -> None:
        while not self._stopping.is_set():
            with suppress(RetoldError, psycopg.Error), self._database.connect() as connection:
                listen(connection)
                while not self._stopping.is_set():
                    if list(connection.notifies(timeout=0.25, stop_after=1)):
                        for wakeup in self._on_commit:
                            wakeup.set()
            self._stopping.wait(1)

    def stop(self, patience: float = 20) -> None:
        """Lets each task finish its step. What is cut short was never committed, and is done again."""
        self._stopping.set()
        for wakeup in self._wakeups.values():
            wakeup.set()
        deadline = time.monotonic() + patience
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self.resources.close()

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop(20 if kind is None else 2)
