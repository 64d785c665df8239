"""Keeps track of the broker's process by a pid file, so that a later command can end it."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_POLL_SECONDS = 0.05


class RecordedProcess:
    """`marker` is an argument that only this process has. Pids are reused, so none is trusted without it."""

    def __init__(self, pid_file: Path, marker: str) -> None:
        self._pid_file = pid_file
        self._marker = marker
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int | None:
        """None unless it is running."""
        if self._child and self._child.poll() is None:
            return self._child.pid
        try:
            pid = int(self._pid_file.read_text())
        except (FileNotFoundError, ValueError):
            return None
        return pid if pid > 0 and f" {self._marker} " in _command_line(pid) else None

    def spawn(self, command: Sequence[str], output: Path, *, detach: bool) -> None:
        with output.open("ab") as file:
            self._child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=file, stderr=file, start_new_session=detach
            )
        self._pid_file.write_text(str(self._child.pid))

    def end(self, grace_seconds: float) -> None:
        """Asks it to stop, and kills it when the grace is over. With no grace, it is not asked."""
        deadline = time.monotonic() + grace_seconds
        if grace_seconds:
            self._signal(signal.SIGTERM)
        while self.pid:
            if time.monotonic() >= deadline:
                self._signal(signal.SIGKILL)
            time.sleep(_POLL_SECONDS)
        self._pid_file.unlink(missing_ok=True)

    def _signal(self, number: signal.Signals) -> None:
        if pid := self.pid:
            with suppress(ProcessLookupError):
                os.kill(pid, number)


def _command_line(pid: int) -> str:
    if not Path("/proc/self").exists():  # macOS; slim Linux images have no ps
        listed = subprocess.run(["ps", "-ww", "-o", "command=", "-p", str(pid)], capture_output=True)
        return os.fsdecode(listed.stdout).replace("\n", " ")
    try:
        return os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).replace("\0", " ")
    except OSError:
        return ""
