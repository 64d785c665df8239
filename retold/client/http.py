"""Talks to a server, and raises its problems as the errors that they were."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import httpx2
from pydantic import ValidationError

from retold.forking import PerProcess
from retold.schemas.errors import Misconfigured, RetoldError, TooLarge, Unavailable
from retold.schemas.problems import Problem, error_of


class Server:
    def __init__(self, url: str, key: str | None) -> None:
        if not url.startswith(("http://", "https://")):
            raise Misconfigured(f"{url!r} is not a server's URL; give one such as http://127.0.0.1:8765")
        if key and not (key.isascii() and key.strip().isprintable()):
            raise Misconfigured("the key holds a character that no key has; copy it as `retold keys create` printed it")
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {key.strip()}"} if key else {})
        # No limit on reading: a run or an erasure takes as long as it takes.
        timeout = httpx2.Timeout(30, read=None)
        self._client = PerProcess(partial(httpx2.Client, base_url=url, headers=headers, timeout=timeout))

    def request(self, method: str, path: str, query: Mapping[str, Any], body: bytes | None = None) -> bytes:
        given = {name: value for name, value in query.items() if value is not None}
        try:
            response = self._client.get().request(method, f"/v1{path}", params=given, content=body)
        except httpx2.InvalidURL:
            raise TooLarge("these arguments go in a URL, which holds at most 64 KiB; shorten them") from None
        except httpx2.HTTPError as error:
            raise Unavailable(f"cannot reach Retold at {self._client.get().base_url}: {error}") from None
        if response.is_success:
            return response.content
        raise self._error(response)

    def _error(self, response: httpx2.Response) -> RetoldError:
        try:
            error = error_of(Problem.model_validate_json(response.content))
        except ValidationError:
            kind = Unavailable if response.is_server_error else Misconfigured
            return kind(f"{self._client.get().base_url} answered {response.status_code}, and not as Retold does")
        if isinstance(error, Unavailable) and (seconds := response.headers.get("retry-after", "")).isdecimal():
            error.retry_after = float(seconds)
        return error

    def close(self) -> None:
        self._client.close()
