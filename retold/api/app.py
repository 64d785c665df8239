"""Puts the HTTP interface together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

from anyio import to_thread
from fastapi import FastAPI
from pydantic.json_schema import models_json_schema

from retold.api import chat, events, imports, mcp, observatory, probes, sessions
from retold.api.guard import Guard
from retold.api.origins import Hosts
from retold.api.problems import MEDIA_TYPE, explain_errors
from retold.api.routes import router_of
from retold.features.listing import CATALOGUE
from retold.schemas.inbound import INBOUND_TYPES
from retold.schemas.problems import Problem
from retold.system import System
from retold.web import routes as web

_THREADS = 256  # a request that waits for the projection holds one, and must starve no reader
_SCHEMAS = "#/components/schemas/"


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    """Adds to FastAPI's OpenAPI document what the guard and the error handlers do outside its sight."""
    components = document["components"]
    schemas = components["schemas"]
    for unused in ("HTTPValidationError", "ValidationError"):
        schemas.pop(unused, None)

    inbound = list(dict.fromkeys(INBOUND_TYPES.values()))
    refs, found = models_json_schema(
        [(model, "validation") for model in inbound], ref_template=_SCHEMAS + "Inbound{model}"
    )
    schemas |= {f"Inbound{name}": schema for name, schema in found["$defs"].items()}
    schemas |= {"InboundEvent": {"anyOf": list(refs.values())}, "Problem": Problem.model_json_schema()}

    problem = {"description": "An error", "content": {MEDIA_TYPE: {"schema": {"$ref": _SCHEMAS + "Problem"}}}}
    for path in document["paths"].values():
        for route in path.values():
            route["responses"].pop("422", None)
            route["responses"] |= {"4XX": problem, "503": problem}
    components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer", "description": "See `retold keys`"}}
    document["security"] = [{"key": []}]
    return document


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
    for router in (
        *by_hand,
        router_of(operation for operation in CATALOGUE.values() if operation.name not in taken),
        web.router,
    ):
        app.router.routes += router.routes  # an included router is searched twice, and set up in the first request
    serving_mcp = mcp.attach(app, system)
    explain_errors(app)
    app.add_middleware(Guard, system=system, hosts=hosts)
    generate = app.openapi
    vars(app)["openapi"] = cache(lambda: _completed(generate()))
    return app
