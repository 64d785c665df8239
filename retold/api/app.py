"""Puts the HTTP door together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version

from anyio import to_thread
from fastapi import FastAPI

from retold.api import chat, events, imports, mcp, observatory, probes, sessions
from retold.api.document import completed
from retold.api.guard import Guard
from retold.api.origins import Hosts
from retold.api.problems import explain_errors
from retold.api.routes import router_of
from retold.features.listing import CATALOGUE
from retold.system import System
from retold.web import routes as web

_THREADS = 256  # a request that waits for the projection holds one, and must starve no reader


def create_app(system: System, hosts: Hosts) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        to_thread.current_default_thread_limiter().total_tokens = _THREADS
        async with serving_mcp:
            yield

    # FastAPI's own documentation pages load from a CDN.
    app = FastAPI(title="Retold", version=version("retold"), docs_url=None, redoc_url=None, lifespan=lifespan)
    by_hand = [events.router, chat.router, imports.router, sessions.router, observatory.router, probes.router]
    taken = {getattr(route, "operation_id", None) for router in by_hand for route in router.routes}
    for router in (*by_hand, router_of(each for each in CATALOGUE.values() if each.name not in taken), web.router):
        app.include_router(router)
    serving_mcp = mcp.attach(app, system)
    explain_errors(app)
    app.add_middleware(Guard, system=system, hosts=hosts)
    generate = app.openapi
    vars(app)["openapi"] = cache(lambda: completed(generate()))
    return app
