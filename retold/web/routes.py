"""Serves the page and its files."""

from fastapi import APIRouter
from starlette.responses import HTMLResponse, Response

router = APIRouter(include_in_schema=False)

PUBLIC_FILES: frozenset[str] = frozenset()
"""The paths that the sign-in page loads, which need no key."""


def sign_in_page() -> Response:
    return HTMLResponse("", 401, {"WWW-Authenticate": "Bearer"})
