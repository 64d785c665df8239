"""Opens the way to one MCP server: a subprocess, or HTTP."""

import os
from collections import deque
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from importlib.metadata import version
from threading import Thread

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from retold.adapters.tool_servers.listing import Entry

_MAX_EVENT = 32 * 1024 * 1024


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
