"""The list of all operations, which the Python client inherits and the other doors walk."""

from difflib import get_close_matches
from typing import Any

from retold.catalogue.agents import AgentOperations
from retold.catalogue.memory import MemoryOperations
from retold.catalogue.notebooks import NotebookOperations
from retold.catalogue.operation import Operation
from retold.catalogue.thinking import ThinkingOperations
from retold.catalogue.work import WorkOperations
from retold.schemas.errors import NotFound


class Operations(MemoryOperations, WorkOperations, ThinkingOperations, NotebookOperations, AgentOperations):
    pass


def listed_in(part: type) -> list[Operation[..., Any]]:
    return [each for each in vars(part).values() if isinstance(each, Operation)]


CATALOGUE = {each.name: each for part in Operations.__bases__ for each in listed_in(part)}


def named(name: str) -> Operation[..., Any]:
    if found := CATALOGUE.get(name):
        return found
    close = get_close_matches(name, CATALOGUE, 3, 0.5)
    raise NotFound(f"no operation is called {name!r}" + (f"; did you mean {' or '.join(close)}?" if close else ""))
