"""Serves the page and its files."""

from pathlib import Path

from fastapi import APIRouter, Request
from starlette.responses import HTMLResponse, Response
from starlette.staticfiles import StaticFiles

_FOLDER = Path(__file__).parent
_FILES = StaticFiles(directory=_FOLDER / "static")
_TYPES = {".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml"}

router = APIRouter(include_in_schema=False)

PUBLIC_FILES = frozenset(
    f"/static/{name}" for name in ("icon.svg", "theme.js", "sign-in.js", "css/base.css", "css/controls.css")
)
"""The paths that the sign-in page loads, which need no key."""


def sign_in_page() -> Response:
    return HTMLResponse((_FOLDER / "sign-in.html").read_bytes(), 401, {"WWW-Authenticate": "Bearer"})


@router.get("/")
def page() -> Response:
    return HTMLResponse((_FOLDER / "index.html").read_bytes())


@router.get("/static/{name:path}")
async def file(request: Request, name: str) -> Response:
    response = await _FILES.get_response(name, request.scope)
    response.headers["Cache-Control"] = "no-cache"  # kept, and checked by its ETag, so an upgrade shows at once
    if kind := _TYPES.get(Path(name).suffix):  # a browser runs no module that the system's own table mistypes
        response.headers["Content-Type"] = kind
    return response
