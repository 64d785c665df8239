"""The stated limits on size and rate."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Send

from retold.schemas.errors import RateLimited, TooLarge
from retold.settings import Settings

Result = TypeVar("Result")

MIB = 1024 * 1024
_READS_AT_ONCE, _TURN_SECONDS = 8, 0.2


@dataclass
class Allowance:
    """One key's token bucket. It is used on the event loop alone, so it needs no lock."""

    settings: Settings
    under_way: Counter[str] = field(default_factory=Counter)  # requests, and sockets
    _spent: float = 0
    _at: float = field(default_factory=time.monotonic)

    def take(self) -> None:
        rate, now = self.settings.rate_limit, time.monotonic()
        self._spent, self._at = max(0, self._spent - (now - self._at) * rate), now
        if self._spent + 1 > rate:
            raise RateLimited(f"more than {rate:,} requests a second came with this key; slow down", 1)
        self._spent += 1


class Slot:
    """A request's place among its key's. It is given up while waiting for the client, who then blocks nobody."""

    def __init__(self, allowance: Allowance, *, is_socket: bool) -> None:
        self._counts, self._most = allowance.under_way, allowance.settings.max_requests
        self._kind = "sockets" if is_socket else "requests"
        self._has_body_left, self._held = not is_socket, False
        self._ended = False
        if self._is_full():
            raise RateLimited(f"{self._most:,} {self._kind} with this key are under way; wait for some to end", 1)

    def _is_full(self) -> bool:
        return self._counts[self._kind] >= self._most

    def _hold(self, held: bool) -> None:
        held = held and not self._ended
        self._counts[self._kind] += held - self._held
        self._held = held

    def __enter__(self) -> None:
        self._hold(True)

    def __exit__(self, *_: object) -> None:
        self._ended = True
        self._hold(False)

    def receiving(self, receive: Receive) -> Receive:
        async def received() -> Message:
            if not self._has_body_left:
                return await receive()
            self._hold(False)
            message = await receive()
            if message["type"] == "http.request" and not message.get("more_body"):
                self._has_body_left = False
                while self._is_full():  # bodies that end together must not all be worked on at once
                    await asyncio.sleep(0.02)
                self._hold(True)
            return message

        return received

    def sending(self, send: Send) -> Send:
        async def sent(message: Message) -> None:
            held = self._held
            self._hold(False)
            await send(message)
            self._hold(held or self._held)

        return sent


class Turns:
    """Reads run a few at a time: more threads would only take the interpreter from each other, and from commits.

    A slow read gives up its turn and goes on, so it holds up no other.
    """

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(_READS_AT_ONCE)

    async def run(self, read: Callable[[], Result]) -> Result:
        await self._free.acquire()
        release = cache(self._free.release)
        timer = asyncio.get_running_loop().call_later(_TURN_SECONDS, release)
        try:
            return await run_in_threadpool(read)
        finally:
            timer.cancel()
            release()


def bounded(receive: Receive, headers: Headers, mebibytes: int) -> Receive:
    """Refuses a body that is declared too large before any of it is read, and any other when it gets there."""
    refusal = TooLarge(f"the body is larger than {mebibytes} MiB; send it in parts")
    limit, read = mebibytes * MIB, 0
    if int(headers.get("content-length", 0)) > limit:
        raise refusal

    async def counted() -> Message:
        nonlocal read
        message = await receive()
        if (read := read + len(message.get("body", b""))) > limit:
            raise refusal
        return message

    return counted
