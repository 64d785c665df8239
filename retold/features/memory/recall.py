"""Search, for the chat and the benchmarks."""

from retold.agents.recall.hits import Recalled
from retold.features.memory import search
from retold.features.memory.search import profile_and_hits as profile_and_hits
from retold.features.operation import Call
from retold.system import System


def recall(system: System, space: str, query: str) -> Recalled:
    return search.recall(Call(system, space), query)


def context(system: System, space: str, name: str, query: str | None) -> search.Context:
    return search.context(Call(system, space), name, query)
