"""The operations that a model may call as tools. They only read, so its words never become a fact about anyone."""

from functools import cache, partial
from typing import Any

from retold.agents.chat.tools import OWN_SERVER, Arguments, Offer, Returned
from retold.agents.chat.traces import trace_of
from retold.agents.models.interface import Tool
from retold.features.memory import messages, people, search
from retold.features.operation import Call, Operation
from retold.features.work.search import search_memories
from retold.schemas.errors import RetoldError, Unavailable

_FOR_A_VIEWER: tuple[Operation[..., Any], ...] = (
    search.recall,
    people.profile,
    people.list_entities,
    people.list_relations,
    messages.get_conversation,
)
# A work memory belongs to no chat, and an agent may have copied anyone's words into it.
OFFERED = (*_FOR_A_VIEWER, search_memories)


def own_tools(call: Call) -> list[Offer]:
    """Confined to the call's space, key and viewer. No argument names another."""
    operations = _FOR_A_VIEWER if call.viewer else OFFERED
    return [Offer(OWN_SERVER, _tool(each), partial(_run, call, each)) for each in operations]


@cache
def _tool(operation: Operation[..., Any]) -> Tool:
    return Tool(operation.name, operation.description, operation.arguments.model_json_schema())


def _run(call: Call, operation: Operation[..., Any], arguments: Arguments) -> Returned:
    try:
        result = operation.perform(call, operation.parse(arguments))
    except RetoldError as error:
        return Returned(str(error), True, may_retry=isinstance(error, Unavailable))
    trace = trace_of(call.space, result.model_dump(mode="json"))
    return Returned(result.model_dump_json(exclude_none=True), trace=trace)
