"""Runs the HTTP interface on a socket, with the stages beside it when the log is embedded."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPMethod
from threading import Event

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retold.adapters.telemetry import Telemetry
from retold.api.app import create_app
from retold.api.connections import Listener, protocol_for
from retold.api.limits import MIB
from retold.api.origins import Hosts
from retold.api.problems import refusal
from retold.destinations import is_loopback
from retold.features.admin import keys
from retold.features.admin.worker import run_stages
from retold.features.goal_loop.stopping import stop_agents
from retold.features.operation import Call
from retold.schemas.errors import Misconfigured, Unavailable
from retold.schemas.topics import ALL_SPACES
from retold.system import System

_GRACE = 5


def serve(
    system: System,
    host: str,
    port: int,
    allowed: Sequence[str],
    stop: Event,
    on_ready: Callable[[str], None],
    stages: Callable[[System, Event], None] = run_stages,
) -> None:
    """Returns once `stop` is set. Port 0 takes a free one; `on_ready` is told the URL."""
    hosts = Hosts([name.lower() for name in (host, *allowed)], any_address=not is_loopback(host))
    if not hosts.are_local and all(key.revoked_at for key in keys.list_keys(Call(system, ALL_SPACES))):
        raise Misconfigured("beyond loopback, the server needs keys; make one with `retold keys create`")
    assert system.store
    keys.keep_required(system)
    app = _timed(_answering_to_the_end(create_app(system, hosts)), system.start_telemetry())
    # Requests are not logged: their queries hold people's names and words.
    config = uvicorn.Config(
        app,
        http=protocol_for(system.settings),
        loop="asyncio",  # uvloop would go round the listener's `accept`
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=_GRACE,
        ws_max_size=system.settings.max_body_mb * MIB,
    )
    server, errors = uvicorn.Server(config), logging.getLogger("uvicorn.error")
    errors.handlers, errors.propagate = logging.getLogger("retold").handlers, False
    errors.setLevel(logging.ERROR)
    errors.addFilter(_is_no_cancellation)
    with _listening(host, port) as listener, ThreadPoolExecutor(2, "server") as pool:
        parts, stages_stop, told = [pool.submit(server.run, [listener])], Event(), False
        if system.settings.kafka is None:
            parts.append(pool.submit(stages, system, stages_stop))
        try:
            while not (stop.is_set() or any(part.done() for part in parts)):
                if server.started and not told:
                    on_ready(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
                    told = True
                time.sleep(0.05)
        finally:
            server.should_exit = True
            stop_agents(system)
            parts[0].exception()  # requests that wait for the projection still need the stages
            stages_stop.set()
    for part in parts:
        part.result()


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """Uvicorn says how many streams it cut to shut down, and would then give each a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


def _timed(app: ASGIApp, telemetry: Telemetry) -> ASGIApp:
    """Up to the answer's first byte, since a stream has no end. A route is named by its pattern, never by a path."""

    async def timing(scope: Scope, receive: Receive, send: Send) -> None:
        began = time.monotonic()

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "path", "other")
                method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
                telemetry.requests.labels(method, route, message["status"]).observe(time.monotonic() - began)
            await send(message)

        await app(scope, receive, sending)

    return timing


def _answering_to_the_end(app: ASGIApp) -> ASGIApp:
    """Uvicorn cancels the requests that outlast the grace, and would answer them with a bare 500."""

    async def answering(scope: Scope, receive: Receive, send: Send) -> None:
        begun = False

        async def sending(message: Message) -> None:
            nonlocal begun
            begun = True
            await send(message)

        try:
            await app(scope, receive, sending)
        except asyncio.CancelledError:
            if begun or scope["type"] != "http":
                raise
            cut = Unavailable("Retold shut down during this request; see what of it took effect once Retold is back")
            await refusal(cut)(scope, receive, send)

    return answering


def _listening(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise Misconfigured(f"cannot listen on {host}:{port}: {cause}; choose another --port or --host") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio leaves it off on a socket made so
    return Listener(listener)
