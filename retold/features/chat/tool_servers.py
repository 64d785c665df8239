"""The tools of a chat or an agent: our own operations, and the servers that start when they are first needed."""

from collections.abc import Collection, Sequence
from functools import cache, partial
from threading import Lock
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from retold.adapters.tool_servers.listing import listed_servers
from retold.adapters.tool_servers.pool import Pool
from retold.agents.chat.tools import OWN_SERVER, Arguments, Bounds, OfferedTool, Toolkit, ToolOutput, trace_of
from retold.agents.models.interface import Tool
from retold.features.memory import messages, people, search
from retold.features.operation import Call, Operation
from retold.features.work.search import search_memories
from retold.schemas.errors import InvalidInput, RetoldError, Unavailable
from retold.settings import Settings
from retold.system import System

if TYPE_CHECKING:
    from retold.adapters.tool_servers.pool import Pool

_KEPT: "WeakKeyDictionary[System, ToolServers]" = WeakKeyDictionary()
_keeping = Lock()

_FOR_A_VIEWER: tuple[Operation[..., Any], ...] = (
    search.recall,
    people.profile,
    people.list_entities,
    people.list_relations,
    messages.get_conversation,
)
# A work memory belongs to no chat, and an agent may have copied anyone's words into it.
OFFERED = (*_FOR_A_VIEWER, search_memories)


class ToolServers:
    def __init__(self, settings: Settings) -> None:
        self._entries = listed_servers(settings)
        self._timeouts = settings.tool_timeout, settings.tool_start_timeout
        self._max_text = settings.tool_result_limit
        self._pool: Pool | None = None
        self._opening, self._closed = Lock(), False
        self.names = [OWN_SERVER, *self._entries]

    def check(self, blocked: Collection[str]) -> None:
        """A misspelt name must not leave open the server that it was to block."""
        if unknown := [name for name in blocked if name not in self.names]:
            raise InvalidInput(f"no tool server is called {unknown[0]!r}; there are: {', '.join(self.names)}")

    def toolkit(self, own: Sequence[OfferedTool], blocked: Collection[str], max_attached: int) -> Toolkit:
        """A blocked server is not even started."""
        wanted = [name for name in self._entries if name not in blocked]
        offers, down = self._opened().offers(wanted) if wanted else ([], {})
        return Toolkit([*(() if OWN_SERVER in blocked else own), *offers], down, Bounds(self._max_text, max_attached))

    def _opened(self) -> "Pool":
        from retold.adapters.tool_servers.pool import Pool  # the SDK takes a second to import

        with self._opening:
            if self._closed:  # a turn that is still under way must not start them again
                raise Unavailable("Retold is shutting down")
            self._pool = self._pool or Pool(self._entries, *self._timeouts)
            return self._pool

    def close(self) -> None:
        with self._opening:
            self._closed = True
            if pool := self._pool:
                self._pool = None
                pool.close()


def servers_of(system: System) -> ToolServers:
    with _keeping:
        if system not in _KEPT:
            _KEPT[system] = servers = ToolServers(system.settings)
            system.exits.callback(servers.close)
        return _KEPT[system]


def own_tools(call: Call) -> list[OfferedTool]:
    """Confined to the call's space, key and viewer. No argument names another."""
    operations = _FOR_A_VIEWER if call.viewer else OFFERED
    return [OfferedTool(OWN_SERVER, _tool(operation), partial(_run, call, operation)) for operation in operations]


@cache
def _tool(operation: Operation[..., Any]) -> Tool:
    return Tool(operation.name, operation.description, operation.arguments.model_json_schema())


def _run(call: Call, operation: Operation[..., Any], arguments: Arguments) -> ToolOutput:
    try:
        result = operation.perform(call, operation.parse(arguments))
    except RetoldError as error:
        return ToolOutput(str(error), True, may_retry=isinstance(error, Unavailable))
    trace = trace_of(call.space, result.model_dump(mode="json"))
    return ToolOutput(result.model_dump_json(exclude_none=True), trace=trace)
