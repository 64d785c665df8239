"""Turns a result or an error into a tool's reply, with the resource that helps next."""

import orjson
from mcp.types import CallToolResult, EmbeddedResource, TextContent
from pydantic import BaseModel

from retold.agents.thinking.library import MentalModel
from retold.agents.thinking.stages import REVEALS, Locked
from retold.features.thinking.results import ThinkingState
from retold.mcp import resources
from retold.mcp.asking import Caller, ToolRequest, WrongCall
from retold.mcp.catalogue import TOOL_GROUPS, Json, example_of, schema_of
from retold.mcp.resources import CATALOGUE, CIPHER, GUIDE, MODEL, OPERATION
from retold.schemas.errors import InvalidInput, RetoldError
from retold.schemas.problems import problem_of

_MISCALLED = InvalidInput, Locked  # a locked call's arguments are unchecked, and may be wrong too


def _text(value: object) -> str:
    return orjson.dumps(value).decode()


def _embedded(caller: Caller, uris: list[str]) -> list[EmbeddedResource]:
    return [EmbeddedResource(resource=resources.read(caller, uri)) for uri in uris]


def _documents(request: ToolRequest, result: BaseModel) -> dict[str, str]:
    """The result's fields that are the text of a resource, and its URI."""
    if isinstance(result, MentalModel):
        return {"text": f"{MODEL}/{result.name}"}
    held = (
        {"guide": GUIDE, "primer": CIPHER} if request.name in (*TOOL_GROUPS["session"], *TOOL_GROUPS["think"]) else {}
    )
    return {field: uri for field, uri in held.items() if vars(result).get(field)}


def _unlocked(request: ToolRequest, result: BaseModel) -> list[str]:
    """The descriptions of what this call has opened."""
    uris = [f"{OPERATION}/{name}" for name in REVEALS.get(str(request.name), ())]
    if request.name == "cipher":
        uris.append(f"{CATALOGUE}/think")
    at_domain = isinstance(result, ThinkingState) and result.stage == "domain"
    if at_domain and (request.name == "cipher" or "domain" in request.arguments):
        uris.append(f"{CATALOGUE}/mental_models")
    return uris


def success(caller: Caller, request: ToolRequest, result: BaseModel) -> CallToolResult:
    """The structured form is the HTTP API's. The text, which a model reads, leaves out what is null."""
    documents = _documents(request, result)
    shown = result.model_dump(mode="json", exclude_none=True) | documents
    embedded = _embedded(caller, [*documents.values(), *_unlocked(request, result)])
    return CallToolResult(
        content=[TextContent(text=_text(shown)), *embedded], structured_content=result.model_dump(mode="json")
    )


def failure(caller: Caller, request: ToolRequest, error: RetoldError) -> CallToolResult:
    problem = problem_of(error)
    lines, uris = [problem.detail], []
    structured: Json = {"error": problem.model_dump(mode="json")}
    meant = error.meant if isinstance(error, WrongCall) else request.known if isinstance(error, _MISCALLED) else None
    if meant:
        structured |= {"example": example_of(meant, request.tool), "input_schema": schema_of(meant)}
        lines += [f"A right call: {_text(structured['example'])}", f"Its arguments: {_text(schema_of(meant))}"]
    elif isinstance(error, WrongCall):
        uris.append(f"{CATALOGUE}/{request.tool}" if request.tool in TOOL_GROUPS else CATALOGUE)
    said = TextContent(text="\n".join(lines))
    return CallToolResult(content=[said, *_embedded(caller, uris)], structured_content=structured, is_error=True)
