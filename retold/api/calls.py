"""Gives a route or a socket its caller's access, and the space that it asks for."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request
from starlette.requests import HTTPConnection

from retold.features.admin import keys
from retold.features.operation import Access, Call, Scope
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import DEFAULT_SPACE, checked_space
from retold.schemas.tracing import traceparent_in
from retold.system import System

SPACE_HELP = "The memory to use. By default, the key's own, or `default`"
SpaceQuery = Annotated[str | None, Query(min_length=1, max_length=128, description=SPACE_HELP)]


def system_of(connection: HTTPConnection) -> System:
    system: System = connection.state.system
    return system


def access_of(connection: HTTPConnection) -> Access:
    """As the guard found it."""
    access: Access = connection.state.access
    return access


def call_of(connection: HTTPConnection, space: str | None, scope: Scope = Scope.READ) -> Call:
    """Raises unless the caller has this scope in that space."""
    access = access_of(connection)
    space = checked_space(space or access.space or DEFAULT_SPACE)
    access.check(space, scope)
    return Call(system_of(connection), space, access, traceparent=traceparent_in(connection.headers.get("traceparent")))


def permitted(scope: Scope) -> Any:
    """A route's dependency, which refuses a caller before anything is said about its arguments."""

    async def check(request: Request) -> None:
        call_of(request, request.query_params.get("space"), scope)

    return Depends(check)


def check_query(request: Request, *known: str) -> None:
    for name in sorted(request.query_params.keys() - known):
        raise InvalidInput(f"the query takes only {' and '.join(known)}, not {name!r:.80}; the rest goes in the body")


def check_again(connection: HTTPConnection) -> None:
    """For a socket or a stream, which outlives its check: raises after a sign-out, a revocation or the first key."""
    by_key = connection.headers.get("authorization")
    key_id = access_of(connection).key_id if by_key else connection.state.sign_ins.key_of(connection)
    keys.access_by_id(system_of(connection), key_id)
