"""Lasting connections to MCP servers, kept on a thread of their own and opened again when a server dies."""

import logging
import os
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from threading import Thread

import anyio
import httpx2
from anyio.abc import TaskGroup, TaskStatus
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from mcp.types import Implementation
from pydantic import JsonValue, RootModel, ValidationError

from retold.adapters.tool_servers.listing import Entry
from retold.adapters.tool_servers.results import read_result
from retold.agents.chat.tools import Arguments, OfferedTool, Offers, ToolOutput
from retold.agents.intake import storable
from retold.agents.models.interface import Tool

log = logging.getLogger(__name__)

_RAW = RootModel[dict[str, JsonValue]]
_MAX_PAGES = 20
_ALIVE_WITHIN = 10
_REST = 60  # seconds without a new try, after one that everybody had to sit out

_MAX_EVENT = 32 * 1024 * 1024


class Down(Exception):
    """Says why in our own words: a library's may hold the URL, and a secret with it."""


@dataclass
class _Session:
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    settled: anyio.Event = field(default_factory=anyio.Event)
    client: Client | None = None
    failure: str = "it closed the connection"
    calls: int = 0  # under way


class ServerConnection:
    """All its methods run on one event loop."""

    def __init__(self, name: str, entry: Entry, tasks: TaskGroup, call_timeout: float, start_timeout: float) -> None:
        self._name, self._entry, self._tasks = name, entry, tasks
        self._call_timeout, self._start_timeout = call_timeout, start_timeout
        self._session: _Session | None = None
        self._opening, self._rests_until = anyio.Lock(), 0.0
        self._last_words = deque[str](maxlen=1)
        self._tools: list[types.Tool] = []

    async def tools(self) -> tuple[list[types.Tool], str]:
        """With the server's instructions."""
        _, client = await self._alive()
        return self._tools, str(storable(client.instructions or ""))

    async def call(self, tool: types.Tool, arguments: Arguments) -> ToolOutput:
        try:
            session, client = await self._alive()
        except Down as why:
            return ToolOutput(
                f"the server {self._name!r} is down, so the tool did not run: {why}", True, may_retry=True
            )
        hints = tool.annotations or types.ToolAnnotations()
        harmless = bool(hints.read_only_hint or hints.idempotent_hint)
        doubt = "" if harmless else "; it may or may not have taken effect"
        request = types.CallToolRequest(params=types.CallToolRequestParams(name=tool.name, arguments=arguments))
        session.calls += 1
        try:
            with anyio.fail_after(self._call_timeout + 1):  # the SDK's own limit leaves out the sending
                result = (await client.session.send_request(request, _RAW, self._call_timeout)).root
        except (RequestTimeoutError, TimeoutError):
            return ToolOutput(f"the tool timed out after {self._call_timeout:g} s{doubt}", True, may_retry=harmless)
        except (ConnectionClosedError, SessionNotFoundError):
            return ToolOutput(f"the server {self._name!r} went down during the call{doubt}", True, may_retry=harmless)
        except MCPError as error:
            return ToolOutput(f"the server refused the call: {storable(str(error))}", True)
        except ValidationError:
            return ToolOutput(f"the server's answer is not an MCP result{doubt}", True)
        except Exception as error:  # whatever a server does, the turn goes on
            return ToolOutput(f"the call failed: {_cause(error)}{doubt}", True)
        finally:
            session.calls -= 1
        if result.get("resultType") == "input_required":
            return ToolOutput("the tool asks for input from a person, which cannot be given here", True)
        clean = storable(result)
        return (
            read_result(tool.name, clean) if isinstance(clean, dict) else ToolOutput("its result is unreadable", True)
        )

    async def _alive(self) -> tuple[_Session, Client]:
        """Listing the tools shows that the server still answers, so no call is sent to one that has died."""
        async with self._opening:
            if (session := self._session) and (client := session.client):
                # A server that does one thing at a time is silent during a call, and must not be ended for it.
                with suppress(Exception), anyio.fail_after(min(_ALIVE_WITHIN, self._start_timeout)):
                    self._tools = self._tools if session.calls else await _listed(client)
                    return session, client
                session.scope.cancel()
            return await self._open()

    async def _open(self) -> tuple[_Session, Client]:
        if self._session and time.monotonic() < self._rests_until:
            raise Down(self._session.failure)
        self._last_words.clear()
        self._session = session = _Session()
        self._tasks.start_soon(self._keep, session)
        with anyio.move_on_after(self._start_timeout):
            await session.settled.wait()
        if session.client:
            return session, session.client
        if not session.settled.is_set():
            session.failure = f"it did not answer within {self._start_timeout:g} s"
            self._rests_until = time.monotonic() + _REST
            session.scope.cancel()
        words = "".join(f". Its last words: {line}" for line in list(self._last_words))
        log.warning("The tool server %r is down: %s%s", self._name, session.failure, words)
        raise Down(session.failure)

    async def _keep(self, session: _Session) -> None:
        try:
            with session.scope:
                async with connected(self._entry, self._last_words) as client:
                    self._tools, session.client = await _listed(client), client
                    session.settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            session.failure = _cause(error)
        finally:
            session.client = None
            session.settled.set()


async def _listed(client: Client) -> list[types.Tool]:
    tools, cursor = list[types.Tool](), None
    for _ in range(_MAX_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            break
    return tools


def _cause(error: BaseException) -> str:
    match error:
        case BaseExceptionGroup():
            return _cause(error.exceptions[0])
        case httpx2.HTTPStatusError():
            return f"it answered {error.response.status_code}; check its url and headers"
        case httpx2.HTTPError():
            return "it cannot be reached; check its url"
        case OSError():
            return f"its command cannot be run ({error.strerror}); check command and cwd"
        case ConnectionClosedError():
            return "it closed the connection"
        case MCPError():
            return f"it answered with the error {error.code}; check its entry in the servers file"
    return f"it does not speak MCP as expected ({type(error).__name__})"


@asynccontextmanager
async def connected(entry: Entry, last_words: deque[str]) -> AsyncIterator[Client]:
    """A subprocess gets its own `env`, and of ours only HOME, LOGNAME, PATH, SHELL, TERM and USER."""
    async with AsyncExitStack() as stack:
        if entry.command:
            reading, writing = os.pipe()
            Thread(target=_keep_tail, args=(reading, last_words), name="tool server's stderr", daemon=True).start()
            program = StdioServerParameters(command=entry.command, args=list(entry.args), env=entry.env, cwd=entry.cwd)
            transport = stdio_client(program, stack.enter_context(os.fdopen(writing, "w")))
        elif entry.type == "sse":
            transport = sse_client(entry.url, entry.headers, sse_read_timeout=24 * 3600, max_sse_event_size=_MAX_EVENT)
        else:
            http = httpx2.AsyncClient(headers=entry.headers, timeout=httpx2.Timeout(30, read=None))
            await stack.enter_async_context(http)
            transport = streamable_http_client(entry.url, http_client=http, max_sse_event_size=_MAX_EVENT)
        us = Implementation(name="retold", version=version("retold"))
        mode = "legacy" if entry.type == "sse" else "auto"
        yield await stack.enter_async_context(Client(transport, client_info=us, cache=None, mode=mode))


def _keep_tail(descriptor: int, lines: deque[str]) -> None:
    """A server's log may hold people's words, so it is not passed on. Its end explains a failure to start."""
    with open(descriptor, errors="replace") as stream:
        while line := stream.readline(500):
            if line.strip():
                lines.append(line.strip())


async def _hold_tasks(*, task_status: TaskStatus[TaskGroup]) -> None:
    async with anyio.create_task_group() as tasks:
        task_status.started(tasks)
        await anyio.sleep_forever()


class Pool:
    def __init__(self, entries: Mapping[str, Entry], call_timeout: float, start_timeout: float) -> None:
        self._stack = ExitStack()
        self._portal = portal = self._stack.enter_context(start_blocking_portal(name="tool servers"))
        self._stack.callback(portal.call, portal.stop, True)  # ends the servers, and gives up calls under way
        _, tasks = portal.start_task(_hold_tasks)
        self._links = {
            name: portal.call(ServerConnection, name, entry, tasks, call_timeout, start_timeout)
            for name, entry in entries.items()
        }

    def offers(self, names: Sequence[str]) -> Offers:
        """The tools of these servers, which start side by side; and why some have none."""
        offers, down, instructions = list[OfferedTool](), dict[str, str](), dict[str, str]()
        for name, listing in [(name, self._portal.start_task_soon(self._links[name].tools)) for name in names]:
            try:
                tools, instructions[name] = listing.result()
                for listed in tools:
                    tool = Tool(listed.name, listed.description or listed.title or "", listed.input_schema)
                    offers.append(OfferedTool(name, tool, partial(self._call, name, listed)))
            except Down as why:
                down[name] = str(why)
        return Offers(offers, down, instructions)

    def _call(self, server: str, tool: types.Tool, arguments: Arguments) -> ToolOutput:
        return self._portal.call(self._links[server].call, tool, arguments)

    def close(self) -> None:
        self._stack.close()
