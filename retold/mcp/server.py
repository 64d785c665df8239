"""The MCP server, for either transport. Only a tool call or the status page needs the database."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from anyio import CapacityLimiter, to_thread
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import ServerRequestContext

from retold.mcp import resources
from retold.mcp.asking import Caller
from retold.mcp.calls import answer_call, explained
from retold.mcp.catalogue import tools
from retold.mcp.client_peer import ClientPeer, OpenQuestions
from retold.mcp.resources import filled_prompt, listed_prompts
from retold.schemas.errors import Forbidden, InvalidInput, NotFound

Context = ServerRequestContext[Any]
Paging = types.PaginatedRequestParams | None
_AT_ONCE = 200


@contextmanager
def _as_protocol_error() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        theirs = isinstance(error, NotFound | InvalidInput | Forbidden)
        raise MCPError(types.INVALID_PARAMS if theirs else types.INTERNAL_ERROR, str(explained(error))) from None


def create_server(caller_of: Callable[[Context], Caller]) -> Server[Any]:
    # Threads of their own: calls that wait for the client must not take those that stdio needs to reach it.
    threads, questions = CapacityLimiter(_AT_ONCE), OpenQuestions()

    async def list_tools(context: Context, _: Paging) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools())

    async def call_tool(
        context: Context, asked: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        caller = caller_of(context)
        peer = ClientPeer(context, asked.input_responses or {}, bool(asked.request_state), questions)
        return await to_thread.run_sync(
            answer_call, caller, peer, asked.name, asked.arguments or {}, asked.request_state, limiter=threads
        )

    async def list_resources(context: Context, _: Paging) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=list(resources.listed()))

    async def list_templates(context: Context, _: Paging) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=resources.TEMPLATES)

    async def read_resource(context: Context, asked: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        with _as_protocol_error():
            found = await to_thread.run_sync(resources.read, caller_of(context), asked.uri, limiter=threads)
        return types.ReadResourceResult(contents=[found])

    async def list_prompts(context: Context, _: Paging) -> types.ListPromptsResult:
        return types.ListPromptsResult(prompts=listed_prompts())

    async def get_prompt(context: Context, asked: types.GetPromptRequestParams) -> types.GetPromptResult:
        with _as_protocol_error():
            return filled_prompt(asked.name, (asked.arguments or {}).get("problem"))

    return Server(
        "retold",
        title="Retold",
        version=version("retold"),
        instructions=(files(__package__) / "instructions.txt").read_text("utf-8"),
        get_tool_input_schema=lambda name: next((tool.input_schema for tool in tools() if tool.name == name), None),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_resources=list_resources,
        on_list_resource_templates=list_templates,
        on_read_resource=read_resource,
        on_list_prompts=list_prompts,
        on_get_prompt=get_prompt,
    )
