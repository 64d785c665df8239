"""Signs a browser in with a key. Its cookie names a session of this process, so a restart signs all out."""

import secrets
import time
from typing import NamedTuple

from fastapi import APIRouter, Request, Response
from starlette.requests import HTTPConnection

from retold.features.operation import Scope
from retold.schemas.base import Frozen

_SECONDS = 12 * 3600
_MOST_PER_KEY = 1000

router = APIRouter(prefix="/v1/session", tags=["Access"])


class Session(Frozen):
    """No `space` means all of them. No `key_id` means that the server has no keys."""

    scope: Scope
    space: str | None
    key_id: str | None


def _cookie(connection: HTTPConnection) -> str:
    """Browsers share cookies between the ports of a host."""
    return f"retold_session_{connection.scope['server'][1]}"


class _SignIn(NamedTuple):
    key_id: str
    until: float


class SignIns:
    """The live sessions, by their cookies. They are changed on the event loop alone."""

    def __init__(self) -> None:
        self._live: dict[str, _SignIn] = {}

    def key_of(self, connection: HTTPConnection) -> str | None:
        """The id of the key, if the browser has a live session."""
        found = self._live.get(connection.cookies.get(_cookie(connection), ""))
        return found.key_id if found and time.time() < found.until else None

    def begin(self, key_id: str) -> str:
        now, token = time.time(), secrets.token_urlsafe(32)
        self._live = {cookie: sign_in for cookie, sign_in in self._live.items() if now < sign_in.until}
        if len(same := [cookie for cookie, sign_in in self._live.items() if sign_in.key_id == key_id]) >= _MOST_PER_KEY:
            del self._live[same[0]]
        self._live[token] = _SignIn(key_id, now + _SECONDS)
        return token

    def end(self, connection: HTTPConnection) -> None:
        self._live.pop(connection.cookies.get(_cookie(connection), ""), None)


@router.get("", operation_id="get_access")
async def get_access(request: Request) -> Session:
    """Tell what the caller's key allows."""
    access = request.state.access
    return Session(scope=access.scope, space=access.space, key_id=access.key_id)


@router.post("", operation_id="sign_in")
async def sign_in(request: Request, response: Response) -> Session:
    """Trade the key in the Authorization header for a browser's cookie, which lasts 12 hours."""
    if request.headers.get("authorization"):  # a cookie buys no other, which would outlive its sign-out
        request.state.sign_ins.end(request)
        token, secure = request.state.sign_ins.begin(request.state.access.key_id), request.url.scheme == "https"
        response.set_cookie(_cookie(request), token, _SECONDS, httponly=True, samesite="strict", secure=secure)
    return await get_access(request)


@router.delete("", operation_id="sign_out", status_code=204)
async def sign_out(request: Request, response: Response) -> None:
    """End the browser's session. Its cookie, and any copy of it, is worthless from then on."""
    request.state.sign_ins.end(request)
    response.delete_cookie(_cookie(request))
