"""`/mcp`: the MCP server over streamable HTTP."""

from contextlib import AbstractAsyncContextManager

from fastapi import FastAPI
from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from retold.api.calls import call_of
from retold.api.limits import MIB
from retold.mcp.asking import Caller
from retold.mcp.server import Context, create_server
from retold.system import System

_IDLE_SECONDS = 4 * 3600  # for a connection of the older protocol; a thinking session never expires


class _Endpoint:
    def __init__(self, sessions: StreamableHTTPSessionManager) -> None:
        self._sessions = sessions

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        call = call_of(request, request.query_params.get("space"))
        request.state.mcp_caller = Caller(call.system, call.access, call.space)
        # With this, the SDK keeps a connection of the older protocol to the key that opened it.
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=call.access.key_id or "", scopes=[]))
        await self._sessions.handle_request(scope, receive, send)


def _caller_of(context: Context) -> Caller:
    """Of this very request, so a revoked key ends with its next call."""
    assert context.request
    caller: Caller = context.request.state.mcp_caller
    return caller


def attach(app: FastAPI, system: System) -> AbstractAsyncContextManager[object]:
    """Adds the route. What it returns is entered for as long as the server runs."""
    sessions = StreamableHTTPSessionManager(
        create_server(_caller_of),
        # The guard has checked Host and Origin, against the names that the operator gave.
        security_settings=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        session_idle_timeout=_IDLE_SECONDS,
        max_request_body_size=system.settings.max_body_mb * MIB,
    )
    # No GET: the server never speaks first, and an idle stream would hold up its shutdown.
    for path in ("/mcp", "/mcp/"):
        app.router.routes.append(Route(path, _Endpoint(sessions), methods=["POST", "DELETE"]))
    return sessions.run()
