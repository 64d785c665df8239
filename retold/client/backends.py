"""Where a client's operations run: in this process, or on a server."""

import re
from functools import partial
from os import PathLike, fspath
from typing import Any
from urllib.parse import quote

import orjson

from retold.client.http import Server
from retold.features.arguments import Arguments
from retold.features.memory.messages import publish
from retold.features.operation import Call, Operation, R
from retold.forking import PerProcess
from retold.schemas.inbound import DEFAULT_SPACE, event_bytes
from retold.settings import Settings
from retold.system import System


class Local:
    def __init__(self, settings: Settings | None, home: str | PathLike[str] | None) -> None:
        embedded = {"RETOLD_HOME": fspath(home), "RETOLD_DATABASE_URL": "", "RETOLD_KAFKA": ""} if home else {}
        self._system = PerProcess(partial(System, settings or Settings.load(None, **embedded)))

    def perform(self, operation: Operation[..., R], space: str | None, arguments: Arguments) -> R:
        return operation.perform(Call(self._system.get(), space or DEFAULT_SPACE), arguments)

    def close(self) -> None:
        self._system.close()


class Remote:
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
