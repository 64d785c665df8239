"""Runs a server's stages in a child process, so that they and its requests do not take turns in one interpreter."""

import os
import signal
import sys
import time
from contextlib import suppress
from functools import partial
from math import inf
from multiprocessing.connection import Connection
from threading import Event, Lock, Thread

from retold import destinations
from retold.adapters.telemetry import Timing
from retold.adapters.telemetry import log as telemetry_log
from retold.cli.interpreter import tune_interpreter
from retold.cli.output import log_to_stderr
from retold.cores import start_child
from retold.features.admin.worker import run_stages
from retold.schemas.errors import RetoldError, Unavailable
from retold.settings import Settings
from retold.system import System

_REPORT_SECONDS, _STOPPING_SECONDS = 0.25, 20
_Waits = dict[str, float]
_Report = _Waits | Timing | RetoldError | str


def run_in_child(system: System, stop: Event) -> None:
    """As `run_stages`: the server's probes and metrics show the stages, and what stops them is raised."""
    telemetry, waits = system.start_telemetry(), _Waits()
    reported_at, deadline = time.monotonic(), inf

    def waited(part: str) -> float:
        """It also grows while the child says nothing."""
        return waits[part] + time.monotonic() - reported_at

    process, pipe = start_child(__name__, stderr=None)
    with process, pipe, suppress(EOFError, OSError):
        pipe.send(system.settings)
        while time.monotonic() < deadline:
            if stop.is_set() and deadline == inf:
                pipe.send(None)
                deadline = time.monotonic() + _STOPPING_SECONDS
            match pipe.recv() if pipe.poll(_REPORT_SECONDS / 4) else None:
                case RetoldError() as error:
                    raise error
                case Timing() as timing:
                    telemetry.count(timing)
                case str() as notice:
                    system.announce(notice)
                case dict() as latest:
                    new, reported_at = latest.keys() - waits.keys(), time.monotonic()
                    waits.update(latest)
                    for part in sorted(new):
                        system.health.watch(part, partial(waited, part))
        process.kill()
    if deadline == inf:
        raise Unavailable(f"the stages' process ended with status {process.returncode}; start the server again")


def _run(pipe: Connection) -> None:
    settings: Settings = pipe.recv()
    stop, sending = Event(), Lock()

    def send(report: _Report) -> None:
        with sending, suppress(OSError):
            pipe.send(report)

    def follow_server() -> None:
        """If the server is killed, so are its stages. What they had not committed is done again."""
        with suppress(EOFError, OSError):
            while True:
                if pipe.poll(_REPORT_SECONDS):
                    pipe.recv()
                    stop.set()
                send(system.health.waits())
        os._exit(1)

    log_to_stderr(stamped=True, log_format=settings.log_format)
    destinations.log.disabled = telemetry_log.disabled = True  # the server has given their notices
    with System(settings) as system:
        system.announce = system.start_telemetry().count = send
        Thread(target=follow_server, name="following the server", daemon=True).start()
        try:
            run_stages(system, stop)
        except RetoldError as error:
            send(error)


if __name__ == "__main__":
    for number in (signal.SIGTERM, signal.SIGINT):  # the server stops it, once no request needs the stages
        signal.signal(number, signal.SIG_IGN)
    tune_interpreter()
    with suppress(EOFError):
        _run(Connection(int(sys.argv[1])))
