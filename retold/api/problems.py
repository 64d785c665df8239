"""Every error as problem+json (RFC 9457)."""

from http import HTTPStatus
from math import ceil

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from retold.features.arguments import explained
from retold.schemas.errors import InvalidInput, RetoldError, Unavailable
from retold.schemas.problems import Problem, problem_of

MEDIA_TYPE = "application/problem+json"


def _response(problem: Problem, headers: dict[str, str]) -> Response:
    return Response(problem.model_dump_json(), problem.status, headers, MEDIA_TYPE)


def refusal(error: RetoldError) -> Response:
    problem = problem_of(error)
    headers = {"WWW-Authenticate": "Bearer"} if problem.status == HTTPStatus.UNAUTHORIZED else {}
    if isinstance(error, Unavailable):
        headers["Retry-After"] = str(ceil(error.retry_after or 5))
    return _response(problem, headers)


def _plain(status: int, detail: str, headers: dict[str, str]) -> Response:
    problem = Problem(type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=detail)
    return _response(problem, headers)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(RetoldError)
    async def ours(request: Request, error: RetoldError) -> Response:
        return refusal(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            return refusal(InvalidInput(f"the body is not JSON: {first['ctx']['error']} at {first['loc'][1]}"))
        if isinstance(error.body, bytes):
            return refusal(InvalidInput("send the body as JSON, with Content-Type: application/json"))
        return refusal(InvalidInput(explained({**detail, "loc": detail["loc"][1:]} for detail in error.errors())))

    @app.exception_handler(HTTPException)
    async def of_http(request: Request, error: HTTPException) -> Response:
        if isinstance(error.__cause__, RetoldError):  # FastAPI wraps what is raised while it reads a body
            return refusal(error.__cause__)
        if isinstance(error.__cause__, ValueError | RecursionError):
            return refusal(InvalidInput("the body is not JSON in UTF-8, or its nesting or a number is beyond reason"))
        known = {404: "no such route; /openapi.json lists them", 405: "this route does not take that method"}
        return _plain(error.status_code, known.get(error.status_code, error.detail), dict(error.headers or {}))

    @app.exception_handler(ClientDisconnect)
    async def gone(request: Request, error: ClientDisconnect) -> Response:
        return _plain(400, "the client left before it had sent the body", {})

    @app.exception_handler(Exception)
    async def unforeseen(request: Request, error: Exception) -> Response:
        return _plain(500, f"Retold failed with {type(error).__name__}; the server's log has the trace", {})
