"""Drops the connections of clients that send or read too slowly. Uvicorn would wait for them for ever."""

import asyncio
import errno
import socket
import sys
from typing import Any
from weakref import WeakSet

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from retold.api.limits import MIB
from retold.api.problems import MEDIA_TYPE
from retold.schemas.problems import Problem
from retold.settings import Settings

_TICK = 0.25  # seconds
_LEAST_RATE = 1024  # bytes a second
_MOST_BUFFERED_BODIES = 64  # the memory for all unfinished bodies and unread answers, in bodies of the largest size
_SAFE_SECONDS = 1  # for so long, no client counts as slow

_TOO_SLOW = Problem(
    type="about:blank", title="Request Timeout", status=408, detail="the request came too slowly; send it again"
)


class _Connection(H11Protocol):
    watchdog: "_Watchdog"
    behind = 0.0  # the seconds that it has kept us waiting, less those that its bytes have earned
    waited = 0.0  # without a break
    _received = _earning = _unsent = 0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._socket = transport.get_extra_info("socket")
        self.watchdog.add(self)

    def data_received(self, data: bytes) -> None:
        self._received += len(data)
        self._earning += len(data)
        super().data_received(data)

    def on_response_complete(self) -> None:
        if self.conn.their_state is not h11.SEND_BODY:
            self._received, self.behind, self.waited = 0, 0.0, 0.0
        super().on_response_complete()

    @property
    def is_closed(self) -> bool:
        """Asked of the socket, since a connection that has become a WebSocket is told nothing more."""
        return bool(self._socket.fileno() < 0)

    def buffered(self, largest_body: int) -> int:
        """What is beyond the largest body is an upload, on disk."""
        return min(self._received, largest_body) + self._unsent

    def _owes_a_request(self) -> bool:
        is_http = self.transport.get_protocol() is self
        return is_http and self.conn.their_state in (h11.IDLE, h11.SEND_BODY) and not self.flow.read_paused

    def tick(self) -> None:
        unsent = self.transport.get_write_buffer_size()
        moved = self._earning + max(0, self._unsent - unsent)
        self._earning, self._unsent = 0, unsent
        if unsent or self._owes_a_request():
            self.behind, self.waited = max(0, self.behind + _TICK - moved / _LEAST_RATE), self.waited + _TICK
        else:
            self.behind = self.waited = 0

    def drop(self) -> None:
        if self._owes_a_request() and self.conn.our_state is h11.SEND_RESPONSE:
            body = _TOO_SLOW.model_dump_json()
            head = f"Content-Type: {MEDIA_TYPE}\r\nContent-Length: {len(body)}\r\nConnection: close"
            self.transport.write(f"HTTP/1.1 408 Request Timeout\r\n{head}\r\n\r\n{body}".encode())
        self.transport.abort()  # a close would wait until all is read


class _Watchdog:
    """It counts ticks and not the clock, so that a server that is busy does not blame its clients."""

    def __init__(self, settings: Settings) -> None:
        self._largest_body, self._timeout = settings.max_body_mb * MIB, settings.client_timeout
        self._open: set[_Connection] = set()

    def add(self, connection: _Connection) -> None:
        if not self._open:
            asyncio.get_running_loop().call_later(_TICK, self._tick)
        self._open.add(connection)

    def _tick(self) -> None:
        self._open = {connection for connection in self._open if not connection.is_closed}
        if self._open:
            asyncio.get_running_loop().call_later(_TICK, self._tick)
        for connection in self._open:
            connection.tick()
        largest, count, most_open = self._largest_body, len(self._open), _most_open()
        slow = [connection for connection in self._open if connection.waited >= min(_SAFE_SECONDS, self._timeout)]
        buffered = sum(connection.buffered(largest) for connection in slow)
        # When files or memory run short, the slowest go before their time, so that there is room for a newcomer.
        for connection in sorted(slow, key=lambda connection: (connection.behind, connection.waited), reverse=True):
            crowded = count > most_open or buffered > _MOST_BUFFERED_BODIES * largest
            if not (crowded or connection.behind > self._timeout):
                break
            count, buffered = count - 1, buffered - connection.buffered(largest)
            connection.drop()


class Listener(socket.socket):
    """Leaves newcomers in the kernel's queue rather than give them the last files, without which the stages fail."""

    def __init__(self, bound: socket.socket) -> None:
        super().__init__(fileno=bound.detach())
        self._accepted, self._pausing = WeakSet[socket.socket](), False

    def accept(self) -> tuple[socket.socket, Any]:
        most = 2 * _most_open()
        if len(self._accepted) >= most and sum(one.fileno() >= 0 for one in self._accepted) >= most:
            # The first error makes asyncio pause for a second, and the second ends its round of attempts.
            self._pausing = not self._pausing
            raise OSError(errno.EMFILE if self._pausing else errno.EAGAIN, "too many connections")
        connection, address = super().accept()
        self._accepted.add(connection)
        return connection, address


def _most_open() -> int:
    if sys.platform == "win32":
        return 10_000
    import resource

    files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return files // 3 if files > 0 else 10_000  # an upload takes two, and Postgres and Kafka need some


def protocol_for(settings: Settings) -> Any:
    """Uvicorn's `http` class, for one server."""
    return type("Connection", (_Connection,), {"watchdog": _Watchdog(settings)})
