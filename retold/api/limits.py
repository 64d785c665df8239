"""The stated limits on size and rate."""

import time
from dataclasses import dataclass, field
from typing import Self

from starlette.datastructures import Headers
from starlette.types import Message, Receive

from retold.schemas.errors import RateLimited, TooLarge
from retold.settings import Values

_MIB = 1024 * 1024


@dataclass(frozen=True)
class Limits:
    body: int
    upload: int
    rate: int  # requests a second for each key, and the size of a burst
    at_once: int  # requests under way for each key

    @classmethod
    def of(cls, values: Values) -> Self:
        return cls(
            body=(values.count("MAX_BODY_MB") or 8) * _MIB,
            upload=(values.count("MAX_UPLOAD_MB") or 2048) * _MIB,
            rate=values.count("RATE_LIMIT") or 1000,
            at_once=values.count("MAX_REQUESTS") or 200,
        )


@dataclass
class Allowance:
    """One key's token bucket. It is used on the event loop alone, so it needs no lock."""

    limits: Limits
    under_way: int = 0
    _spent: float = 0
    _at: float = field(default_factory=time.monotonic)

    def take(self) -> None:
        rate, now = self.limits.rate, time.monotonic()
        self._spent, self._at = max(0, self._spent - (now - self._at) * rate), now
        if self._spent + 1 > rate:
            raise RateLimited(f"more than {rate:,} requests a second came with this key; slow down", 1)
        if self.under_way >= self.limits.at_once:
            raise RateLimited(f"{self.under_way:,} requests with this key are under way; wait for their answers", 1)
        self._spent += 1


def bounded(receive: Receive, headers: Headers, limit: int) -> Receive:
    """Refuses a body that is declared too large before any of it is read, and any other when it gets there."""
    refusal, read = TooLarge(f"the body is larger than {limit // _MIB} MiB; send it in parts"), 0
    if int(headers.get("content-length", 0)) > limit:
        raise refusal

    async def counted() -> Message:
        nonlocal read
        message = await receive()
        if (read := read + len(message.get("body", b""))) > limit:
            raise refusal
        return message

    return counted
