"""Which operations each tool reaches, and the catalogues in which they are described."""

from collections.abc import Iterable
from typing import Any

from retold.agents.thinking import stages
from retold.agents.thinking.stages import Stage
from retold.features.chat.listing import AgentOperations
from retold.features.listing import CATALOGUE, listed_in
from retold.features.memory.listing import MemoryOperations
from retold.features.notebooks.listing import NotebookOperations
from retold.features.operation import Operation
from retold.features.thinking.listing import ThinkingOperations
from retold.features.work.listing import WorkOperations
from retold.mcp.remembering import REMEMBER

Offered = Operation[..., Any]

GATEWAY, HELP = "gateway", "help"
OPERATIONS: dict[str, Offered] = {REMEMBER.name: REMEMBER, **CATALOGUE}
PLAIN = ("remember", "recall", "profile")


def _names(operations: Iterable[Offered]) -> tuple[str, ...]:
    return tuple(each.name for each in operations)


_THOUGHTS, _MODELS = stages.UNLOCKS["primed"], stages.UNLOCKS["domain"]
HUBS = {
    "session": tuple(each for each in _names(listed_in(ThinkingOperations)) if each not in _THOUGHTS + _MODELS),
    "think": _THOUGHTS,
    "notebook": _names(listed_in(NotebookOperations)),
    "mental_models": _MODELS,
}
DEFAULTS = {"think": "add_thought", "mental_models": "list_mental_models", GATEWAY: HELP}
CATALOGUES = {
    "memory": (REMEMBER.name, *_names(listed_in(MemoryOperations))),
    "work": _names(listed_in(WorkOperations)),
    "agents": _names(listed_in(AgentOperations)),
    **HUBS,
}


def tool_for(operation: str) -> str:
    if operation in PLAIN:
        return operation
    return next((hub for hub, names in HUBS.items() if operation in names), GATEWAY)


def stage_of(operation: str) -> Stage | None:
    """None for an operation that no session governs."""
    return stages.NOTEBOOKS if operation in HUBS["notebook"] else stages.NEEDS.get(operation)
