"""`Retold` and `AsyncRetold`: every listed operation as a typed method."""

import asyncio
import re
from copy import copy
from functools import partial
from os import PathLike, fspath
from typing import Any, Self
from urllib.parse import quote

import orjson

from retold.client.http import Server
from retold.features.arguments import Arguments
from retold.features.listing import Operations
from retold.features.memory.messages import publish
from retold.features.operation import Awaiting, Blocking, Call, Operation, R
from retold.forking import PerProcess
from retold.schemas.errors import Misconfigured
from retold.schemas.inbound import DEFAULT_SPACE, checked_space, event_bytes
from retold.settings import Settings
from retold.system import System


class _Local:
    def __init__(self, settings: Settings | None, home: str | PathLike[str] | None) -> None:
        embedded = {"RETOLD_HOME": fspath(home), "RETOLD_DATABASE_URL": "", "RETOLD_KAFKA": ""} if home else {}
        self._system = PerProcess(partial(System, settings or Settings.load(None, **embedded)))

    def perform(self, operation: Operation[..., R], space: str | None, arguments: Arguments) -> R:
        return operation.perform(Call(self._system.get(), space or DEFAULT_SPACE), arguments)

    def close(self) -> None:
        self._system.close()


class _Remote:
    def __init__(self, url: str, key: str | None) -> None:
        self._server = Server(url, key)

    def perform(self, operation: Operation[..., R], space: str | None, arguments: Arguments) -> R:
        if operation is publish:  # its body is the contract's bare array
            events = b"[%b]" % b",".join(map(event_bytes, vars(arguments)["events"]))
            answer = self._server.request("POST", "/events", {"space": space, "wait": vars(arguments)["wait"]}, events)
            return operation.result.model_validate_json(answer)
        given: dict[str, Any] = arguments.model_dump(mode="json", exclude_unset=True, warnings=False)
        # Dots are escaped too, or a name such as ".." would be read as a step in the path.
        path = re.sub(r"{(\w+)}", lambda at: quote(str(given.pop(at[1])), "").replace(".", "%2E"), operation.path)
        if operation.method in ("GET", "DELETE"):
            answer = self._server.request(operation.method, path, given | {"space": space})
        else:
            answer = self._server.request(operation.method, path, {"space": space}, orjson.dumps(given))
        return operation.result.model_validate_json(answer)

    def close(self) -> None:
        self._server.close()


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
        if sum(choice is not None for choice in (url, home, settings)) > 1 or (key and url is None):
            raise Misconfigured("give a url with its key, or a home, or settings, and not several of them")
        self._space = None if space is None else checked_space(space)
        self._backend = _Local(settings, home) if url is None else _Remote(url, key)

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
