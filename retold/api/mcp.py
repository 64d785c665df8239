"""`/mcp`: the MCP server over streamable HTTP."""

from contextlib import AbstractAsyncContextManager, nullcontext

from fastapi import FastAPI

from retold.system import System


def attach(app: FastAPI, system: System) -> AbstractAsyncContextManager[object]:
    """Adds the route. What it returns is entered for as long as the server runs."""
    return nullcontext()
