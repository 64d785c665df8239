"""The tools of a chat or an agent: the servers that start when they are first needed, beside our own."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from retold.adapters.tool_servers.listing import listed_servers
from retold.adapters.tool_servers.pool import Pool
from retold.agents.chat.tools import OWN_SERVER, Bounds, OfferedTool, Offers, Toolkit
from retold.schemas.errors import InvalidInput, Unavailable
from retold.settings import Settings
from retold.system import System

if TYPE_CHECKING:
    from retold.adapters.tool_servers.pool import Pool

_KEPT: "WeakKeyDictionary[System, ToolServers]" = WeakKeyDictionary()
_keeping = Lock()

MAX_RESULT = 100_000  # characters that are kept of a result: in any script, they fit in one event


class ToolServers:
    def __init__(self, settings: Settings) -> None:
        self._entries = listed_servers(settings)
        self._timeouts = settings.tool_timeout, settings.tool_start_timeout
        self._max_text = max(settings.tool_result_limit, MAX_RESULT)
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
        offers = self._opened().offers(wanted) if wanted else Offers()
        tools = [*(() if OWN_SERVER in blocked else own), *offers.tools]
        return Toolkit(replace(offers, tools=tools), Bounds(self._max_text, max_attached))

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
