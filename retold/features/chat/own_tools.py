"""The operations that a chat or an agent is offered as tools, each with the few arguments that a model needs."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from pydantic import BaseModel

from retold.agents.chat.tool_schemas import own_schema
from retold.agents.chat.tools import OWN_SERVER, Arguments, OfferedTool, ToolOutput, trace_of
from retold.agents.models.interface import Tool
from retold.agents.work.package import memory_line
from retold.features.memory import messages, people, search
from retold.features.operation import Call, Operation
from retold.features.work.search import search_memories
from retold.schemas.errors import RetoldError, Unavailable
from retold.schemas.work.details import MemoryHits

_DATE = "A date or time"
_NAME = "A name or id"

OFFERED: Mapping[Operation[..., Any], Mapping[str, str]] = {
    search.recall: {"query": "", "k": "", "entity": _NAME, "since": _DATE, "until": _DATE},
    people.profile: {"entity": _NAME, "as_of": "What was true at this date", "known_at": "What was known at this date"},
    people.list_entities: {"search": "", "kind": "", "cursor": ""},
    people.list_relations: {"entity": _NAME, "relation_type": "", "cursor": ""},
    messages.get_conversation: {"chat": "", "id": "", "reach": ""},
    search_memories: {"query": "", "limit": ""},
}
"""The arguments that are shown, with their descriptions."""
_DESCRIPTIONS = {search_memories.name: "Search what agents have learned in their work."}
_DEFAULTS: Mapping[Operation[..., Any], Arguments] = {search_memories: {"actions": False, "limit": 5}}
_HIT = 600  # characters


def own_tools(call: Call) -> list[OfferedTool]:
    """Confined to the call's space, key and viewer. No argument names another."""
    # A work memory belongs to no chat, and an agent may have copied anyone's words into it.
    operations = (operation for operation in OFFERED if not (call.viewer and operation is search_memories))
    return [OfferedTool(OWN_SERVER, _tool(one), partial(_run, call, one)) for one in operations]


@cache
def _tool(operation: Operation[..., Any]) -> Tool:
    whole = own_schema(operation.arguments)
    shown = {
        name: {"type": whole["properties"][name].get("type", "string")} | ({"description": said} if said else {})
        for name, said in OFFERED[operation].items()
    }
    required = [name for name in whole.get("required", ()) if name in shown]
    description = _DESCRIPTIONS.get(operation.name, operation.summary)
    return Tool(operation.name, description, {"properties": dict(shown), "required": list(required)})


def _run(call: Call, operation: Operation[..., Any], arguments: Arguments) -> ToolOutput:
    try:
        result: BaseModel = operation.perform(call, operation.parse(_DEFAULTS.get(operation, {}) | arguments))
    except RetoldError as error:
        return ToolOutput(str(error), True, may_retry=isinstance(error, Unavailable))
    if isinstance(result, MemoryHits):
        text = "\n".join(memory_line(hit).text(_HIT, set()) for hit in result.items) or "No memory matches."
    else:
        text = result.model_dump_json(exclude_none=True)
    return ToolOutput(text, trace=trace_of(call.space, result.model_dump(mode="json")))
