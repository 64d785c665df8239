"""A system's tool servers. Each is started when first needed, and kept until the system closes."""

from collections.abc import Collection, Sequence
from threading import Lock
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from retold.adapters.tool_servers.listing import listed_servers
from retold.agents.chat.tools import OWN_SERVER, Bounds, Offer, Toolkit
from retold.schemas.errors import InvalidInput, Unavailable
from retold.settings import Values
from retold.system import System

if TYPE_CHECKING:
    from retold.adapters.tool_servers.pool import Pool

_KEPT: "WeakKeyDictionary[System, ToolServers]" = WeakKeyDictionary()
_keeping = Lock()


class ToolServers:
    def __init__(self, values: Values) -> None:
        self._entries = listed_servers(values)
        self._timeouts = (
            values.number("TOOL_TIMEOUT", above_zero=True) or 60,
            values.number("TOOL_START_TIMEOUT", above_zero=True) or 30,
        )
        self._max_text = values.count("TOOL_RESULT_LIMIT") or 50_000
        self._pool: Pool | None = None
        self._opening, self._closed = Lock(), False
        self.names = [OWN_SERVER, *self._entries]

    def check(self, blocked: Collection[str]) -> None:
        """A misspelt name must not leave open the server that it was to block."""
        if unknown := [name for name in blocked if name not in self.names]:
            raise InvalidInput(f"no tool server is called {unknown[0]!r}; there are: {', '.join(self.names)}")

    def toolkit(self, own: Sequence[Offer], blocked: Collection[str], max_attached: int) -> Toolkit:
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
            _KEPT[system] = servers = ToolServers(system.settings.values)
            system.exits.callback(servers.close)
        return _KEPT[system]
