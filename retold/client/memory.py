"""`Retold` and `AsyncRetold`: every operation of the catalogue as a typed method."""

import asyncio
from copy import copy
from os import PathLike
from typing import Self

from retold.client.backends import Local, Remote
from retold.features.arguments import Arguments
from retold.features.listing import Operations
from retold.features.operation import Awaiting, Blocking, Operation, R
from retold.schemas.errors import Misconfigured
from retold.schemas.inbound import checked_space
from retold.settings import Settings


class _Client(Operations):
    def __init__(
        self,
        url: str | None = None,
        *,
        key: str | None = None,
        space: str | None = None,
        home: str | PathLike[str] | None = None,
        settings: Settings | None = None,
    ) -> None:
        """With a `url`, it talks to that server. With a `home`, it keeps an embedded memory in that folder.

        Otherwise the RETOLD_* settings choose the database and the log. `space` is by default the key's, or `default`.
        """
        if sum(each is not None for each in (url, home, settings)) > 1 or (key and url is None):
            raise Misconfigured("give a url with its key, or a home, or settings, and not several of them")
        self._space = None if space is None else checked_space(space)
        self._backend = Local(settings, home) if url is None else Remote(url, key)

    def in_space(self, space: str) -> Self:
        """The same connection, for another space."""
        other = copy(self)
        other._space = checked_space(space)
        return other


class Retold(_Client, Blocking):
    """A memory: embedded, on Kafka, or behind a server's URL. Threads may share one."""

    def _perform(self, operation: Operation[..., R], arguments: Arguments) -> R:
        return self._backend.perform(operation, self._space, arguments)

    def close(self) -> None:
        self._backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncRetold(_Client, Awaiting):
    """The same methods as `Retold`, to be awaited. None blocks the event loop."""

    async def _perform(self, operation: Operation[..., R], arguments: Arguments) -> R:
        return await asyncio.to_thread(self._backend.perform, operation, self._space, arguments)

    async def close(self) -> None:
        await asyncio.to_thread(self._backend.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
