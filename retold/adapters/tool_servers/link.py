"""The lasting connection to one MCP server, which is opened again when the server dies."""

import logging
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

import anyio
import httpx2
from anyio.abc import TaskGroup
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError
from pydantic import JsonValue, RootModel, ValidationError

from retold.adapters.tool_servers.listing import Entry
from retold.adapters.tool_servers.transports import connected
from retold.agents.chat.results import read_result
from retold.agents.chat.tools import Arguments, Returned
from retold.agents.intake import storable

log = logging.getLogger(__name__)

_RAW = RootModel[dict[str, JsonValue]]
_MAX_PAGES = 20
_ALIVE_WITHIN = 10
_REST = 60  # seconds without a new try, after one that everybody had to sit out


class Down(Exception):
    """Says why in our own words: a library's may hold the URL, and a secret with it."""


@dataclass
class _Session:
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    settled: anyio.Event = field(default_factory=anyio.Event)
    client: Client | None = None
    failure: str = "it closed the connection"
    calls: int = 0  # under way


class Link:
    """All its methods run on one event loop."""

    def __init__(self, name: str, entry: Entry, tasks: TaskGroup, call_timeout: float, start_timeout: float) -> None:
        self._name, self._entry, self._tasks = name, entry, tasks
        self._call_timeout, self._start_timeout = call_timeout, start_timeout
        self._session: _Session | None = None
        self._opening, self._rests_until = anyio.Lock(), 0.0
        self._last_words = deque[str](maxlen=1)
        self._tools: list[types.Tool] = []

    async def tools(self) -> list[types.Tool]:
        await self._alive()
        return self._tools

    async def call(self, tool: types.Tool, arguments: Arguments) -> Returned:
        try:
            session, client = await self._alive()
        except Down as why:
            return Returned(f"the server {self._name!r} is down, so the tool did not run: {why}", True, may_retry=True)
        hints = tool.annotations or types.ToolAnnotations()
        harmless = bool(hints.read_only_hint or hints.idempotent_hint)
        doubt = "" if harmless else "; it may or may not have taken effect"
        request = types.CallToolRequest(params=types.CallToolRequestParams(name=tool.name, arguments=arguments))
        session.calls += 1
        try:
            with anyio.fail_after(self._call_timeout + 1):  # the SDK's own limit leaves out the sending
                result = (await client.session.send_request(request, _RAW, self._call_timeout)).root
        except (RequestTimeoutError, TimeoutError):
            return Returned(f"the tool timed out after {self._call_timeout:g} s{doubt}", True, may_retry=harmless)
        except (ConnectionClosedError, SessionNotFoundError):
            return Returned(f"the server {self._name!r} went down during the call{doubt}", True, may_retry=harmless)
        except MCPError as error:
            return Returned(f"the server refused the call: {storable(str(error))}", True)
        except ValidationError:
            return Returned(f"the server's answer is not an MCP result{doubt}", True)
        except Exception as error:  # whatever a server does, the turn goes on
            return Returned(f"the call failed: {_cause(error)}{doubt}", True)
        finally:
            session.calls -= 1
        if result.get("resultType") == "input_required":
            return Returned("the tool asks for input from a person, which cannot be given here", True)
        clean = storable(result)
        return read_result(tool.name, clean) if isinstance(clean, dict) else Returned("its result is unreadable", True)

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
