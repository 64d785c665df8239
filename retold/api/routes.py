"""Makes a documented route of each listed operation."""

import re
from collections.abc import Awaitable, Callable, Iterable
from functools import cached_property, partial
from inspect import Parameter, Signature
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Body, Header, Path, Query, Request, Response
from fastapi.routing import APIRoute
from pydantic import ConfigDict, Field, create_model
from starlette.concurrency import run_in_threadpool
from starlette.routing import Match
from starlette.types import Scope

from retold.api.calls import SPACE_HELP, SpaceQuery, call_of, check_query, permitted
from retold.api.limits import Turns
from retold.features.arguments import Arguments, fields_of
from retold.features.operation import Operation
from retold.schemas.errors import InvalidInput

_SPACE_FIELD: Any = (Annotated[str | None, Field(min_length=1, max_length=128, description=SPACE_HELP)], None)
_KEY_HEADER = Annotated[str | None, Header(alias="Idempotency-Key", max_length=256)]
_BREAKS_A_STEP = re.compile(rb"%2F|%0A", re.IGNORECASE)
_NO_MATCH: tuple[Match, Scope] = Match.NONE, {}


class _EscapedRoute(APIRoute):
    """The server unescapes a path before it is matched, which would make two steps of `user%2F42`."""

    @cached_property
    def _start(self) -> str:
        return self.path.partition("{")[0]

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        if self._start not in scope["path"]:  # each request is tried on most routes
            return _NO_MATCH
        if not _BREAKS_A_STEP.search(raw := scope.get("raw_path") or b""):
            return super().matches(scope)
        path = "/".join(quote(unquote(step), "") for step in raw.split(b"/"))
        match, child = super().matches({**scope, "path": path})
        if match is not Match.NONE:
            child["path_params"] = {name: unquote(value) for name, value in child["path_params"].items()}
        return match, child


def router_of(operations: Iterable[Operation[..., Any]]) -> APIRouter:
    router = APIRouter(prefix="/v1", route_class=_EscapedRoute)
    turns = Turns()
    for operation in sorted(operations, key=_precedence):
        route = _Route(operation)
        router.add_api_route(
            operation.path.replace("{entity}", "{entity:path}"),  # a name may hold a slash
            route.endpoint(turns.run if operation.method == "GET" else run_in_threadpool),
            methods=[operation.method],
            response_model=operation.result,
            dependencies=[permitted(operation.scope)],
            **documented(operation),
        )
    return router


def documented(operation: Operation[..., Any]) -> dict[str, Any]:
    """The keywords that describe its route."""
    more = operation.description.removeprefix(operation.summary).strip()
    return {
        "operation_id": operation.name,
        "summary": operation.summary.removesuffix("."),
        "description": f"{more}\n\nScope: {operation.scope}.".strip(),
        "tags": [operation.part],
    }


def _precedence(operation: Operation[..., Any]) -> tuple[bool, int]:
    """A fixed word is matched before a parameter that would take it too."""
    return operation.path.endswith("{entity}"), operation.path.count("{")


class _Route:
    def __init__(self, operation: Operation[..., Any]) -> None:
        self._operation = operation
        self._in_path = re.findall(r"{(\w+)}", operation.path)
        self._others = {
            name: parameter for name, parameter in operation.signature.parameters.items() if name not in self._in_path
        }
        self._in_body = operation.method not in ("GET", "DELETE")

    def endpoint(self, run: Callable[[Callable[[], Response]], Awaitable[Response]]) -> Any:
        def answer(request: Request, rest: Arguments | None, **given: Any) -> Response:
            operation, named = self._operation, {given.pop("space", None), getattr(rest, "space", None)} - {None}
            if len(named) > 1:
                raise InvalidInput("the query and the body name different spaces; name one")
            call = call_of(request, named.pop() if named else None, operation.scope)
            self._refuse_misplaced(request)
            key = given.pop("idempotency_key", None)
            given |= {name: getattr(rest, name) for name in (rest.model_fields_set - {"space"} if rest else ())}
            if key is not None:
                if given.get("idempotency_key") not in (None, key):
                    raise InvalidInput("the Idempotency-Key header and idempotency_key differ; give one")
                given["idempotency_key"] = key
            result = operation.perform(call, operation.parse(given))
            return Response(result.model_dump_json(), media_type="application/json")

        async def endpoint(**given: Any) -> Response:
            return await run(partial(answer, **given))

        vars(endpoint)["__signature__"] = Signature(list(self._parameters()))
        return endpoint

    def _refuse_misplaced(self, request: Request) -> None:
        """An argument that was passed over could widen an erasure, or send a write to another space."""
        if self._in_body:
            check_query(request, "space")
        elif int(request.headers.get("content-length", 0)) > len("null"):  # some clients send that, or {}, for none
            raise InvalidInput(f"a {request.method} takes no body; give its arguments in the query")

    def _parameters(self) -> Iterable[Parameter]:
        def parameter(name: str, annotation: object, default: object = Parameter.empty) -> Parameter:
            return Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation, default=default)

        yield parameter("request", Request)
        for name in self._in_path:
            yield parameter(name, Annotated[self._operation.signature.parameters[name].annotation, Path()])
        if "idempotency_key" in self._others:
            yield parameter("idempotency_key", _KEY_HEADER, None)
        model = self._model()
        if not self._in_body:
            yield parameter("rest", Annotated[model, Query()])
            return
        yield parameter("space", SpaceQuery, None)
        needed = any(argument.default is argument.empty for argument in self._others.values())
        yield parameter("rest", Annotated[model, Body()], Parameter.empty if needed else None)

    def _model(self) -> Any:
        fields = fields_of(self._others)
        example = {name: value for name, value in self._operation.example.items() if name in fields}
        config = ConfigDict(defer_build=False, json_schema_extra={"examples": [example]} if example else None)
        name = self._operation.arguments.__name__.removesuffix("Arguments") + "Request"
        return create_model(name, __base__=Arguments, __cls_kwargs__=dict(config), **fields, space=_SPACE_FIELD)
