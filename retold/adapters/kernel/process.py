"""Runs a command within limits, and leaves none of its processes behind."""

import os
import selectors
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from threading import BoundedSemaphore
from typing import Self

from retold.adapters.notebook_formats.document import MAX_OUTPUT_BYTES
from retold.settings import Settings

INSIDE = Path(__file__).with_name("inside")
_APART = ("--user", "--map-current-user", "--pid", "--fork", "--kill-child", "--mount-proc")
_AT_ONCE = BoundedSemaphore(8)  # each may take all the memory that a cell is allowed

_MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    seconds: float
    memory: int
    output: int
    file_size: int

    @classmethod
    def of(cls, settings: Settings, *, installing: bool = False) -> Self:
        return cls(
            seconds=settings.notebook_install_timeout if installing else settings.notebook_timeout,
            memory=settings.notebook_memory_mb * _MIB,
            output=min(settings.notebook_output_kb * 1024, MAX_OUTPUT_BYTES),
            file_size=settings.notebook_file_mb * _MIB,
        )


@dataclass
class Ended:
    code: int | None = None  # None: its time ran out
    seconds: float = 0
    cut: bool = False
    size: int = 0
    chunks: list[tuple[str, bytearray]] = field(default_factory=list)

    def take(self, name: str, data: bytes, limit: int) -> None:
        kept = data[: limit - self.size]
        self.size, self.cut = self.size + len(kept), self.cut or len(kept) < len(data)
        if self.chunks and self.chunks[-1][0] == name:
            self.chunks[-1][1].extend(kept)
        elif kept:
            self.chunks.append((name, bytearray(kept)))

    @property
    def printed(self) -> list[tuple[str, str]]:
        return [(name, data.decode(errors="replace").replace("\0", "\ufffd")) for name, data in self.chunks]


@cache
def namespaces() -> tuple[str, ...]:
    """The prefix that gives a command user and PID namespaces of its own. Empty where the system allows none."""
    if not (unshare := shutil.which("unshare")):
        return ()
    trial = subprocess.run([unshare, *_APART, "/bin/sh", "-c", ":"], env={}, capture_output=True, input=b"")
    return () if trial.returncode else (unshare, *_APART)


def run(command: Sequence[str | Path], folder: Path, environment: Mapping[str, str], limits: Limits) -> Ended:
    keeper = [sys.executable, "-I", "-S", str(INSIDE / "keeper.py"), str(limits.memory), str(limits.file_size)]
    ended, pipe = Ended(), subprocess.PIPE
    with (
        _AT_ONCE,
        subprocess.Popen(
            [*namespaces(), *keeper, *command],
            cwd=folder,
            env=environment,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        ) as process,
        selectors.DefaultSelector() as pipes,
    ):
        began = time.monotonic()
        try:
            for name in ("stdout", "stderr"):
                pipes.register(getattr(process, name), selectors.EVENT_READ, name)
            # Not until the pipes close: a process that it has started may hold them open.
            while process.poll() is None and time.monotonic() < began + limits.seconds:
                _read(pipes, ended, limits.output)
            ended.code, ended.seconds = process.returncode, time.monotonic() - began
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        while not ended.cut and time.monotonic() < began + ended.seconds + 1 and _read(pipes, ended, limits.output):
            pass
    return ended


def _read(pipes: selectors.BaseSelector, ended: Ended, limit: int) -> bool:
    ready = pipes.select(0.01)
    for key, _ in ready:
        if data := os.read(key.fd, 65536):
            ended.take(key.data, data, limit)
        else:
            pipes.unregister(key.fileobj)
    return bool(ready)
