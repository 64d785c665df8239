"""Serves one client on stdio, with the stages beside it from its first call."""

import logging
from threading import Event, Thread
from typing import TextIO

import anyio
from mcp.server.stdio import stdio_server

from retold.features.admin.worker import run_worker
from retold.features.operation import OPERATOR
from retold.mcp.asking import Caller
from retold.mcp.calls import explained
from retold.mcp.server import Context, create_server
from retold.streams.runtime.worker import all_stages
from retold.system import System

log = logging.getLogger(__name__)
_GRACE = 1.5  # clients give a server about two seconds to exit, and the stages are safe to cut short


class _Stages:
    """Not started sooner: a client launches all its servers, and may never call this one."""

    def __init__(self, system: System) -> None:
        self._system, self._stop = system, Event()
        self._thread: Thread | None = None

    def ensure(self) -> None:
        if not (self._thread and self._thread.is_alive()):
            self._thread = Thread(target=self._run, name="stages", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        try:
            if self._system.settings.kafka is None:
                run_worker(self._system, list(all_stages()), None, None, self._stop)
            else:  # a cluster has its own workers; this starts the relay, in case none of them runs
                self._system.store.log.flush()
                self._stop.wait()
        except Exception as error:
            log.warning("The stages have stopped until the next call: %s", explained(error))

    def stop(self) -> None:
        self._stop.set()
        if self._thread:
            self._thread.join(_GRACE)


def serve(system: System, space: str, wire: TextIO) -> None:
    """Returns when the client closes stdin. `wire` is what was stdout."""
    stages = _Stages(system)

    def caller_of(context: Context) -> Caller:
        if context.method == "tools/call":
            stages.ensure()
        return Caller(system, OPERATOR, space)

    async def run() -> None:
        server = create_server(caller_of)
        async with stdio_server(stdout=anyio.wrap_file(wire)) as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    try:
        anyio.run(run)
    except* BrokenPipeError:
        pass  # the client has gone
    finally:
        stages.stop()
