"""The list of tools. It is the same for every client, and short, since a model pays for it in each turn."""

from functools import cache
from typing import Any

from mcp.types import Tool, ToolAnnotations

from retold.features.admin.keys import Scope
from retold.mcp.descriptions import schema_of
from retold.mcp.offering import DEFAULTS, GATEWAY, HELP, HUBS, OPERATIONS, PLAIN, Offered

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


def _hints(operations: list[Offered], *, open_world: bool = False) -> ToolAnnotations:
    return ToolAnnotations(
        read_only_hint=all(each.method == "GET" and each.scope is Scope.READ for each in operations),
        destructive_hint=any(each.destructive for each in operations),
        open_world_hint=open_world,
    )


def _unbounded(field: dict[str, Any]) -> dict[str, Any]:
    return {key: _unbounded(each) if key == "items" else each for key, each in field.items() if key not in _BOUNDS}


def _plain(operation: Offered) -> Tool:
    schema = schema_of(operation)
    fields = {name: _unbounded(each) for name, each in schema["properties"].items()}
    return Tool(
        name=operation.name,
        description=" ".join(operation.description.split()),
        input_schema=schema | {"properties": fields | _SPACE},
        annotations=_hints([operation]),
    )


def _hub(name: str) -> Tool:
    names = HUBS.get(name, tuple(OPERATIONS))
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
        annotations=_hints([OPERATIONS[each] for each in names], open_world=name in (GATEWAY, "notebook")),
    )


@cache
def tools() -> list[Tool]:
    return [*(_plain(OPERATIONS[each]) for each in PLAIN), *map(_hub, (GATEWAY, *HUBS))]
