"""The argument by which a call says which step of the plan it serves. The tool never sees it."""

from dataclasses import replace
from typing import Any

from pydantic import JsonValue

from retold.agents.models.interface import Tool


def with_step(tool: Tool) -> Tool:
    schema: dict[str, Any] = dict(tool.schema)
    schema["properties"] = {_name_in(tool): {"type": "string"}, **schema["properties"]}
    return replace(tool, schema=schema)


def split_step(arguments: JsonValue, tool: Tool | None) -> tuple[str | None, JsonValue]:
    """The step, and the tool's own arguments. `tool` is as it was before `with_step`."""
    if not isinstance(arguments, dict):
        return None, arguments
    own = dict(arguments)
    step = own.pop(_name_in(tool), None)
    return None if step is None else str(step).strip(), own


def _name_in(tool: Tool | None) -> str:
    name, taken = "plan_step", tool.schema.get("properties") if tool else None
    while isinstance(taken, dict) and name in taken:
        name = f"_{name}"
    return name
