"""Which operations each tool reaches, and how the tools and the operations are described to a model."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from mcp.types import Tool, ToolAnnotations
from pydantic import JsonValue

from retold.agents.thinking import stages
from retold.agents.thinking.stages import REVEALED_BY, Stage
from retold.features.chat.listing import AgentOperations
from retold.features.listing import CATALOGUE, listed_in
from retold.features.memory.listing import MemoryOperations
from retold.features.notebooks.listing import NotebookOperations
from retold.features.operation import Access, Operation, Scope
from retold.features.thinking.listing import ThinkingOperations
from retold.features.work.listing import WorkOperations
from retold.mcp.recall import RECALL
from retold.mcp.remember import REMEMBER
from retold.schemas.base import Frozen

Offered = Operation[..., Any]

GATEWAY, HELP = "gateway", "help"
OFFERED: dict[str, Offered] = {**CATALOGUE, REMEMBER.name: REMEMBER, RECALL.name: RECALL}
PLAIN = ("remember", "recall", "profile", "forget")

Json = dict[str, JsonValue]

_SPACE = {"space": {"type": "string", "description": "Another memory than the default"}}
_BOUNDS = {"minLength", "maxLength", "maxItems", "pattern"}  # an error tells of them soon enough
_ABOUT = {
    GATEWAY: "Run any operation: people, facts, corrections, work memory (workflows, goals, actions, memories), and "
    "all that the other tools do. `help` lists them; with args {operation} it gives a schema and an example.",
    "session": "Thinking sessions. start_new {title, project, task, aspect, domain, root} gives a session_id; cipher "
    "then unlocks thoughts and notebooks; navigate {domain} unlocks mental models. load_context picks up an earlier "
    "session, and get_state tells what is open. delete_session erases for good.",
    "think": "Reason in numbered steps, after cipher. add_thought (the default) takes {content, total, next_needed}; "
    "{branch_id, branch_from} to branch, {revises} to correct, {direction: backward}, {critique: true}.",
    "notebook": "Python notebooks, after cipher: create_notebook {title}, add_cell {notebook_id, source}, run_cell "
    "{notebook_id, cell_id}; `help` gives the rest. Running and installing work only if the operator allows them.",
    "mental_models": "Methods for the session's domain: debugging, design, planning, decisions or research. "
    "get_mental_model takes {name}.",
}


def _names(operations: Iterable[Offered]) -> tuple[str, ...]:
    return tuple(operation.name for operation in operations)


_THOUGHTS, _MODELS = stages.UNLOCKS["primed"], stages.UNLOCKS["domain"]
TOOL_GROUPS = {
    "session": tuple(name for name in _names(listed_in(ThinkingOperations)) if name not in _THOUGHTS + _MODELS),
    "think": _THOUGHTS,
    "notebook": _names(listed_in(NotebookOperations)),
    "mental_models": _MODELS,
}
DEFAULTS = {"think": "add_thought", "mental_models": "list_mental_models", GATEWAY: HELP}
CATALOGUES = {
    "memory": _names(listed_in(MemoryOperations)),
    "work": _names(listed_in(WorkOperations)),
    "agents": _names(listed_in(AgentOperations)),
    **TOOL_GROUPS,
}


def tool_for(operation: str) -> str:
    if operation in PLAIN:
        return operation
    return next((group for group, names in TOOL_GROUPS.items() if operation in names), GATEWAY)


def stage_of(operation: str) -> Stage | None:
    """None for an operation that no session governs."""
    return stages.NOTEBOOKS if operation in TOOL_GROUPS["notebook"] else stages.NEEDS.get(operation)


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
    short = {key: value for key, value in node.items() if key != "title" and (key, value) != ("default", None)}
    for key in short.keys() & {"properties", "$defs"}:
        short[key] = {name: _short(field) for name, field in short[key].items()}
    for key in short.keys() & {"items", "additionalProperties"}:
        short[key] = _short(short[key]) if isinstance(short[key], dict) else short[key]
    if options := [_short(option) for option in short.pop("anyOf", ()) if option.get("type") != "null"]:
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
    return [operation for operation in map(OFFERED.__getitem__, CATALOGUES[name]) if access.allows(operation.scope)]


def described_catalogue(name: str, access: Access) -> Catalogue:
    return Catalogue(operations=[described(operation) for operation in _allowed(name, access)])


def catalogue_index(access: Access) -> Index:
    def line(operation: Offered) -> str:
        return operation.summary + " Destructive." * operation.destructive

    return Index(
        catalogues={
            name: {operation.name: line(operation) for operation in _allowed(name, access)} for name in CATALOGUES
        }
    )


def _hints(operations: list[Offered], *, open_world: bool = False) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=all(operation.method == "GET" and operation.scope is Scope.READ for operation in operations),
        destructive_hint=any(operation.destructive for operation in operations),
        open_world_hint=open_world,
    )


def _unbounded(field: dict[str, Any]) -> dict[str, Any]:
    return {key: _unbounded(value) if key == "items" else value for key, value in field.items() if key not in _BOUNDS}


def _plain(operation: Offered) -> Tool:
    schema = schema_of(operation)
    fields = {name: _unbounded(field) for name, field in schema["properties"].items()}
    return Tool(
        name=operation.name,
        description=" ".join(operation.description.split()),
        input_schema=schema | {"properties": fields | _SPACE},
        annotations=_hints([operation]),
    )


def _group_tool(name: str) -> Tool:
    names = TOOL_GROUPS.get(name, tuple(OFFERED))
    fields = {
        "operation": {"type": "string"} | ({} if name == GATEWAY else {"enum": [*names, HELP]}),
        "session_id": {"type": "string", "description": "The thinking session"},
        "args": {"type": "object", "description": "The operation's arguments", "additionalProperties": True},
    }
    required = {} if name in DEFAULTS else {"required": ["operation"]}
    return Tool(
        name=name,
        description=_ABOUT[name],
        input_schema={"type": "object", "properties": fields | _SPACE, **required},
        annotations=_hints([OFFERED[member] for member in names], open_world=name in (GATEWAY, "notebook")),
    )


@cache
def tools() -> list[Tool]:
    return [*(_plain(OFFERED[name]) for name in PLAIN), *map(_group_tool, (GATEWAY, *TOOL_GROUPS))]
