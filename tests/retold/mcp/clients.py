"""The SDK's own client, made blocking, over either transport and in either era of the protocol."""

import os
import sys
from contextlib import asynccontextmanager, contextmanager
from functools import partial

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from tests.served import bearer

ERAS = ("auto", "legacy")


class Talk:
    """Has the client's methods, blocking, and shorthands for tool calls."""

    def __init__(self, portal, client):
        self._portal, self.client = portal, client

    def __getattr__(self, name):
        return lambda *args, **kwargs: self._portal.call(partial(getattr(self.client, name), *args, **kwargs))

    def ok(self, tool, /, **arguments):
        reply = self.call_tool(tool, arguments)
        assert not reply.is_error, reply.content[0].text
        return reply.structured_content

    def refused(self, tool, /, **arguments):
        reply = self.call_tool(tool, arguments)
        assert reply.is_error, reply.content[0].text
        return reply.content[0].text

    def do(self, operation, /, **args):
        return self.ok("gateway", operation=operation, args=args)

    def cannot(self, operation, /, **args):
        return self.refused("gateway", operation=operation, args=args)

    def primed(self, **args):
        session_id = self.do("start_new", **args)["session_id"]
        self.do("cipher", session_id=session_id)
        return session_id

    def text_of(self, uri):
        return self.read_resource(uri).contents[0].text


@contextmanager
def _talk(transport, era, **options):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Client(transport, mode=era, read_timeout_seconds=120, **options)) as client,
    ):
        yield Talk(portal, client)


def over_http(server, era="auto", *, space=None, key=None, **options):
    @asynccontextmanager
    async def transport():
        url = f"{server.url}/mcp" + (f"?space={space}" if space else "")
        async with (
            httpx2.AsyncClient(headers=bearer(key) if key else {}, timeout=120, trust_env=False) as http,
            streamable_http_client(url, http_client=http) as streams,
        ):
            yield streams

    return _talk(transport(), era, **options)


@contextmanager
def over_stdio(product, era="auto", *, space="default", **options):
    launch = StdioServerParameters(
        command=sys.executable,
        args=["-m", "retold", "mcp", "--space", space],
        env=os.environ | product.environment,
        cwd=product.folder,
    )
    with (product.folder / "stderr.log").open("a") as log, _talk(stdio_client(launch, log), era, **options) as talk:
        yield talk


def with_roots(*folders):
    async def list_roots(context):
        return types.ListRootsResult(roots=[types.Root(uri=item.as_uri(), name=item.name) for item in folders])

    return {"list_roots_callback": list_roots}


def with_sampling(text, asked):
    async def sample(context, parameters):
        asked.append(parameters)
        return types.CreateMessageResult(role="assistant", content=types.TextContent(text=text), model="theirs")

    return {"sampling_callback": sample}


def embedded(reply):
    return {part.resource.uri: part.resource.text for part in reply.content if part.type == "resource"}
