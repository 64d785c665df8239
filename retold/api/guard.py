"""Stands before every route, page and socket: checks the host, the origin, the key and the limits."""

import secrets
from collections import defaultdict

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from retold.api import origins
from retold.api.limits import Allowance, Slot, bounded
from retold.api.problems import refusal
from retold.api.sessions import SignIns
from retold.features.admin import keys
from retold.schemas.errors import RetoldError, Unauthorized
from retold.system import System
from retold.web.routes import PUBLIC_FILES, sign_in_page

_PROBES = ("/healthz", "/readyz")
_UPLOADS = "/v1/imports"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, system: System, hosts: origins.Hosts) -> None:
        self._app, self._system, self._hosts = app, system, hosts
        self._sign_ins = SignIns()
        self._allowances = defaultdict[str | None, Allowance](lambda: Allowance(system.settings))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        connection = HTTPConnection(scope)
        connection.state.system, send = self._system, _with_headers(connection, send)
        connection.state.sign_ins = self._sign_ins
        try:
            allowance = await self._admit(connection)
            settings = self._system.settings
            limit = settings.max_upload_mb if scope["path"] == _UPLOADS else settings.max_body_mb
            receive = bounded(receive, connection.headers, limit)
            slot = Slot(allowance, is_socket=scope["type"] == "websocket")
        except RetoldError as error:
            return await _refusal_for(connection, error)(scope, receive, send)
        with slot:
            return await self._app(scope, slot.receiving(receive), slot.sending(send))

    async def _admit(self, connection: HTTPConnection) -> Allowance:
        self._hosts.check(connection)
        origins.check_origin(connection)
        path = connection.scope["path"]
        if path in _PROBES or path in PUBLIC_FILES:
            return Allowance(self._system.settings)
        if given := connection.headers.get("authorization"):
            scheme, _, key = given.partition(" ")
            if scheme.lower() != "bearer":
                raise Unauthorized("send the key as `Authorization: Bearer KEY`")
            access = await run_in_threadpool(keys.authenticate, self._system, key.strip())
        else:
            access = await run_in_threadpool(keys.access_by_id, self._system, self._sign_ins.key_of(connection))
            if access.key_id is None and not self._hosts.are_local:  # the keys went with a lost database
                raise Unauthorized("this server needs a key, and has none; make one with `retold keys create`")
            origins.check_token(connection, by_cookie=access.key_id is not None)
        connection.state.access, allowance = access, self._allowances[access.key_id]
        allowance.take()
        return allowance


def _is_page(connection: HTTPConnection) -> bool:
    return connection.scope.get("method") == "GET" and "text/html" in connection.headers.get("accept", "")


def _refusal_for(connection: HTTPConnection, error: RetoldError) -> Response:
    return sign_in_page() if isinstance(error, Unauthorized) and _is_page(connection) else refusal(error)


def _with_headers(connection: HTTPConnection, send: Send) -> Send:
    async def sending(message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            for name, value in _HEADERS.items():
                headers.setdefault(name, value)
            if (
                headers.get("content-type", "").startswith("text/html")
                and origins.CSRF_COOKIE not in connection.cookies
            ):
                headers.append("Set-Cookie", f"{origins.CSRF_COOKIE}={secrets.token_hex(16)}; Path=/; SameSite=Lax")
        await send(message)

    return sending
