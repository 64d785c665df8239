"""The list of all operations but the local ones, which the Python client inherits and the other interfaces walk."""

from difflib import get_close_matches
from typing import Any

from retold.features.chat.listing import AgentOperations
from retold.features.memory.listing import MemoryOperations
from retold.features.notebooks.listing import NotebookOperations
from retold.features.operation import Operation
from retold.features.thinking.listing import ThinkingOperations
from retold.features.work.listing import WorkOperations
from retold.schemas.errors import NotFound


class Operations(MemoryOperations, WorkOperations, ThinkingOperations, NotebookOperations, AgentOperations):
    pass


def listed_in(part: type) -> list[Operation[..., Any]]:
    return [value for value in vars(part).values() if isinstance(value, Operation)]


CATALOGUE = {operation.name: operation for part in Operations.__bases__ for operation in listed_in(part)}


def named(name: str) -> Operation[..., Any]:
    if found := CATALOGUE.get(name):
        return found
    close = get_close_matches(name, CATALOGUE, 3, 0.5)
    raise NotFound(f"no operation is called {name!r}" + (f"; did you mean {' or '.join(close)}?" if close else ""))
