"""Runs functions that can safely be run twice on the cores that one interpreter leaves idle."""

import gc
import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from subprocess import DEVNULL, Popen
from threading import Condition, Thread
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_MOST = 3  # beyond that, the process that commits cannot keep up
_IDLE_SECONDS = 60


def start_child(module: str, stderr: int | None = DEVNULL) -> tuple[Popen[bytes], Connection]:
    """Runs the module with its end of a pipe as its argument. Its own session spares it Ctrl-C."""
    ours, theirs = Pipe()
    with theirs:  # not `multiprocessing`, whose children import from the working folder
        command = [sys.executable, "-P", "-m", module, str(theirs.fileno())]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        process = Popen(
            command,
            env=environment,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
            stdin=DEVNULL,
            stdout=DEVNULL,
            stderr=stderr,
        )
    return process, ours


class Cores:
    """This process, and child processes once they are started. Each runs one call at a time.

    A call that fails in a child, or whose child ends, is made again here, so no result depends on the children.
    """

    spare = 0
    """How many children each may start. A program that imports Retold gets none."""

    @classmethod
    def allow_children(cls) -> None:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        cls.spare = min(usable - 1, _MOST) if os.name == "posix" else 0

    def __init__(self) -> None:
        self._changed, self._free_here, self._closed = Condition(), True, False
        self._idle: list[Connection] = []
        self._up: set[Connection] = set()
        self._children = 0

    def start(self, warm_up: Callable[..., object], *arguments: object) -> None:
        """Returns at once. A child takes calls after it has warmed up, and ends when it has had none for a minute."""
        with self._changed:
            missing, self._children = self.spare - self._children, self.spare
        for _ in range(missing):
            Thread(target=self._spawn, args=(warm_up, arguments), name="starting a child", daemon=True).start()

    def _spawn(self, warm_up: Callable[..., object], arguments: tuple[object, ...]) -> None:
        """What cannot start stays counted, so that it is not tried for ever."""
        with suppress(OSError):
            process, pipe = start_child(__name__)
            with process, suppress(EOFError, OSError):
                self._ask(pipe, warm_up, arguments)

    def run(self, function: Callable[..., Result], *arguments: object, here: bool | None = None) -> Result:
        """Waits for a free process: any, this one, or with `here=False` a child, as long as one is up."""
        with self._changed:
            self._changed.wait_for(
                lambda: (self._idle and not here) or (self._free_here and not (here is False and self._up))
            )
            if not (child := self._idle.pop() if self._idle and not here else None):
                self._free_here = False
        if child:
            results: list[Result] | None = None
            try:
                with suppress(EOFError, OSError):
                    results = self._ask(child, function, arguments)
            finally:
                if results is None:
                    self._give_up(child)
            return results[0] if results else self.run(function, *arguments, here=True)
        try:
            return function(*arguments)
        finally:
            with self._changed:
                self._free_here = True
                self._changed.notify_all()

    def _give_up(self, child: Connection) -> None:
        child.close()
        with self._changed:
            self._children -= 1
            self._up.discard(child)
            self._changed.notify_all()

    @property
    def has_children(self) -> bool:
        return bool(self._up)

    def map(
        self, function: Callable[[Item], Result], items: Iterable[Item]
    ) -> Generator[tuple[Item, Result], None, None]:
        """In order, and a few items ahead of those that the processes have."""
        begun = deque[tuple[Item, Future[Result]]]()
        with ThreadPoolExecutor(self.spare + 1) as threads:
            for item in items:
                begun.append((item, threads.submit(self.run, function, item)))
                if len(begun) > self.spare + 2:
                    yield begun[0][0], begun.popleft()[1].result()
            for item, future in begun:
                yield item, future.result()

    def _ask(self, child: Connection, function: Callable[..., Result], arguments: tuple[object, ...]) -> list[Result]:
        child.send((function, arguments))
        results: list[Result] = child.recv()
        with self._changed:
            if self._closed:
                child.close()
            else:
                self._idle.append(child)
                self._up.add(child)
                self._changed.notify_all()
        return results

    def close(self) -> None:
        """A child ends when its pipe is closed."""
        with self._changed:
            self._closed = True
            self._up.clear()
            self._changed.notify_all()
            while self._idle:
                self._idle.pop().close()


def _serve(pipe: Connection) -> None:
    gc.set_threshold(50_000, 20, 100)
    while pipe.poll(_IDLE_SECONDS):
        function, arguments = pipe.recv()
        results: list[Any] = []
        with suppress(Exception):
            results.append(function(*arguments))
        pipe.send(results)


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])))
    finally:
        os._exit(0)  # it holds nothing, and freeing its objects would take a core for a while
