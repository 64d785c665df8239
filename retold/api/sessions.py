"""Signs a browser in with a key. Its cookie names the key, and does not hold it."""

import hmac
import secrets
import time

from fastapi import APIRouter, Request, Response
from starlette.requests import HTTPConnection

from retold.api.calls import access_of
from retold.operations.keys import Scope
from retold.schemas.base import Frozen

_SECRET = secrets.token_bytes(32)  # so a restart signs every browser out
_SECONDS = 12 * 3600

router = APIRouter(prefix="/v1/session", tags=["Access"])


class Session(Frozen):
    """No `space` means all of them. No `key_id` means that the server has no keys."""

    scope: Scope
    space: str | None
    key_id: str | None


def _cookie(connection: HTTPConnection) -> str:
    """Browsers share cookies between the ports of a host."""
    return f"retold_session_{connection.scope['server'][1]}"


def _signed(claim: str) -> str:
    return f"{claim}.{hmac.digest(_SECRET, claim.encode(), 'sha256').hex()}"


def signed_in_key(connection: HTTPConnection) -> str | None:
    """The id of the key, if the browser has a live session."""
    token = connection.cookies.get(_cookie(connection), "")
    claim = token.rpartition(".")[0]
    if not hmac.compare_digest(token.encode(), _signed(claim).encode()):
        return None
    key_id, until = claim.split(".")
    return key_id if time.time() < int(until) else None


@router.get("", operation_id="get_access")
def get_access(request: Request) -> Session:
    """Tell what the caller's key allows."""
    return Session.model_validate(vars(access_of(request)))


@router.post("", operation_id="sign_in")
def sign_in(request: Request, response: Response) -> Session:
    """Trade the key in the Authorization header for a browser's cookie, which lasts 12 hours."""
    if key_id := access_of(request).key_id:
        token, secure = _signed(f"{key_id}.{int(time.time()) + _SECONDS}"), request.url.scheme == "https"
        response.set_cookie(_cookie(request), token, _SECONDS, httponly=True, samesite="strict", secure=secure)
    return get_access(request)


@router.delete("", operation_id="sign_out", status_code=204)
def sign_out(request: Request, response: Response) -> None:
    """Drop the browser's cookie."""
    response.delete_cookie(_cookie(request))
