"""Describes operations to a model: short schemas, and examples in the form of the tool that is called."""

from functools import cache
from typing import Any

from pydantic import JsonValue

from retold.agents.thinking.stages import REVEALED_BY, Stage
from retold.features.admin.keys import Access, Scope
from retold.mcp.offering import CATALOGUES, GATEWAY, OPERATIONS, PLAIN, Offered, stage_of, tool_for
from retold.schemas.base import Frozen

Json = dict[str, JsonValue]


class Description(Frozen):
    operation: str
    description: str
    scope: Scope
    destructive: bool
    stage: Stage | None = None
    revealed_by: str | None = None
    input_schema: Json
    example: Json


class Catalogue(Frozen):
    operations: list[Description]


class Index(Frozen):
    """Each operation's summary, by catalogue."""

    catalogues: dict[str, dict[str, str]]
    more: str = "For schemas and examples, call help with args {operation: NAME} or {catalogue: NAME}."


def _short(node: dict[str, Any]) -> dict[str, Any]:
    """Without titles, and without null as an option: leaving an argument out says the same."""
    short = {key: each for key, each in node.items() if key != "title" and (key, each) != ("default", None)}
    for key in short.keys() & {"properties", "$defs"}:
        short[key] = {name: _short(each) for name, each in short[key].items()}
    for key in short.keys() & {"items", "additionalProperties"}:
        short[key] = _short(short[key]) if isinstance(short[key], dict) else short[key]
    if options := [_short(each) for each in short.pop("anyOf", ()) if each.get("type") != "null"]:
        return options[0] | short if len(options) == 1 else short | {"anyOf": options}
    return short


@cache
def schema_of(operation: Offered) -> dict[str, Any]:
    schema = _short(operation.arguments.model_json_schema())
    schema.pop("description", None)
    return schema


def example_of(operation: Offered, tool: str | None = None) -> Json:
    """A whole call: of `tool`, or else of the one that is meant for it."""
    tool = tool if tool == GATEWAY else tool_for(operation.name)
    given: Json = {**dict.fromkeys(schema_of(operation).get("required", ()), "…"), **operation.example}
    if tool in PLAIN:
        return {"tool": tool, "arguments": given}
    arguments: Json = {"operation": operation.name}
    if stage_of(operation.name) and (given.pop("session_id", None) or stage_of(operation.name) != "entry"):
        arguments["session_id"] = "…"
    return {"tool": tool, "arguments": arguments | ({"args": given} if given else {})}


def described(operation: Offered, tool: str | None = None) -> Description:
    return Description(
        operation=operation.name,
        description=operation.description,
        scope=operation.scope,
        destructive=operation.destructive,
        stage=stage_of(operation.name),
        revealed_by=REVEALED_BY.get(operation.name),
        input_schema=schema_of(operation),
        example=example_of(operation, tool),
    )


def _allowed(name: str, access: Access) -> list[Offered]:
    return [each for each in map(OPERATIONS.__getitem__, CATALOGUES[name]) if access.allows(each.scope)]


def catalogue(name: str, access: Access) -> Catalogue:
    return Catalogue(operations=[described(each) for each in _allowed(name, access)])


def index(access: Access) -> Index:
    def line(operation: Offered) -> str:
        return operation.summary + " Destructive." * operation.destructive

    return Index(catalogues={name: {each.name: line(each) for each in _allowed(name, access)} for name in CATALOGUES})
