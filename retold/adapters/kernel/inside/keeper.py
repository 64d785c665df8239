"""Runs a command under limits, and ends it if the server, which holds the other end of stdin, goes away."""

import os
import resource
import signal
import sys
from threading import Thread


def _limit(kind: int, value: int) -> None:
    hard = resource.getrlimit(kind)[1]
    value = value if hard == resource.RLIM_INFINITY else min(value, hard)
    resource.setrlimit(kind, (value, value))


def _become(memory: int, file_size: int, command: list[str]) -> None:
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_FSIZE, file_size)
    if sys.platform == "linux":  # macOS refuses this limit
        _limit(resource.RLIMIT_AS, memory)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.execv(command[0], command)


def _watch() -> None:
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL)
    os._exit(1)  # the first process of a namespace outlives its own signals


if __name__ == "__main__":
    if not (child := os.fork()):
        _become(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:])
    Thread(target=_watch, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    os._exit(code if code >= 0 else 128 - code)
