"""Keeps other sites from using the server through a browser: the Host, Origin and CSRF checks."""

import hmac
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_address

from starlette.requests import HTTPConnection

from retold.destinations import is_loopback
from retold.schemas.errors import Forbidden

CSRF_COOKIE, CSRF_HEADER = "retold_csrf", "X-CSRF-Token"
_SAFE = ("GET", "HEAD")


@dataclass(frozen=True)
class Hosts:
    """The names that the server answers to. Any other may be an attacker's name, pointed at this machine."""

    named: Collection[str] = ()
    any_address: bool = False

    @cached_property
    def are_local(self) -> bool:
        return not self.any_address and all(map(is_loopback, self.named))

    def check(self, connection: HTTPConnection) -> None:
        header = connection.headers.get("host", "").lower()
        name, _, port = header.rpartition(":")
        host = (name if port.isdecimal() else header).removeprefix("[").removesuffix("]")
        if not (is_loopback(host) or host in self.named or (self.any_address and _is_address(host))):
            raise Forbidden(f"this server does not answer to the host {host[:100]!r}; see --allow-host")


def _is_address(host: str) -> bool:
    try:
        return bool(ip_address(host))
    except ValueError:
        return False


def check_origin(connection: HTTPConnection) -> None:
    headers = connection.headers
    own = [f"{scheme}://{headers.get('host', '').lower()}" for scheme in ("http", "https")]
    if "origin" in headers and headers["origin"].lower() not in own:
        raise Forbidden("the request comes from another origin; only this server's own pages may call it")
    # A page elsewhere may link to ours. It may not load our routes as images, scripts or frames.
    followed_link = headers.get("sec-fetch-dest") == "document" and connection.scope.get("method") in _SAFE
    if headers.get("sec-fetch-site") in ("cross-site", "same-site") and not followed_link:
        raise Forbidden("the request comes from another site; only this server's own pages may call it")


def check_token(connection: HTTPConnection, *, by_cookie: bool) -> None:
    """A browser's write repeats the cookie's token in a header, which no other origin can do."""
    if connection.scope.get("method", "GET") in _SAFE or not (by_cookie or "origin" in connection.headers):
        return
    expected, given = connection.cookies.get(CSRF_COOKIE, ""), connection.headers.get(CSRF_HEADER, "")
    if not (expected and hmac.compare_digest(expected.encode(), given.encode())):
        raise Forbidden(f"a browser must repeat the cookie {CSRF_COOKIE} in the header {CSRF_HEADER}; reload the page")
