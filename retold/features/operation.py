"""How an operation is defined: a typed function, from which each door derives its route, method, command or tool."""

import inspect
import re
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import cached_property, wraps
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, get_type_hints, overload

import psycopg
from pydantic import BaseModel, JsonValue, ValidationError, create_model

from retold.features.admin.keys import OPERATOR, Access, Scope
from retold.features.arguments import Arguments, explained
from retold.schemas.errors import InvalidInput
from retold.system import System

P = ParamSpec("P")
R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True)
class Call:
    """What every operation is given: the system, the one space that it may touch, and who asks."""

    system: System
    space: str
    access: Access = OPERATOR
    viewer: str | None = field(default=None, kw_only=True)
    """The entity of the person for whom a chat's tool reads. Only the operations that a chat offers keep to it."""


class Blocking:
    """A class that lists operations and has this base gets them as methods."""

    def _perform(self, operation: "Operation[..., R]", arguments: Arguments) -> R:
        raise NotImplementedError


class Awaiting:
    """The same, as coroutines."""

    async def _perform(self, operation: "Operation[..., R]", arguments: Arguments) -> R:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Operation(Generic[P, R]):
    function: Callable[Concatenate[Call, P], R]
    part: str
    method: str
    path: str
    scope: Scope
    destructive: bool = False
    example: Mapping[str, JsonValue] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.function) or ""

    @property
    def summary(self) -> str:
        return self.description.partition("\n")[0]

    @cached_property
    def signature(self) -> inspect.Signature:
        """As callers see it: without the `Call`."""
        whole = inspect.signature(self.function, eval_str=True)
        return whole.replace(parameters=list(whole.parameters.values())[1:])

    @cached_property
    def arguments(self) -> type[Arguments]:
        fields: dict[str, Any] = {
            name: (each.annotation, ... if each.default is each.empty else each.default)
            for name, each in self.signature.parameters.items()
        }
        return create_model(self.name.title().replace("_", "") + "Arguments", __base__=Arguments, **fields)

    @cached_property
    def result(self) -> type[R]:
        result: type[R] = get_type_hints(self.function)["return"]
        return result

    def parse(self, given: object) -> Arguments:
        try:
            return self.arguments.model_validate(given)
        except ValidationError as error:
            raise InvalidInput(f"{self.name}: {explained(error.errors())}") from None

    def perform(self, call: Call, arguments: Arguments) -> R:
        """The one way in for every door, so that none can forget the key's space and scope."""
        call.access.check(call.space, self.scope)
        function: Callable[..., R] = self.function
        try:
            return function(call, **dict(arguments))
        except (psycopg.DataError, psycopg.errors.ProgramLimitExceeded) as error:
            cause = error.diag.message_primary or error
            raise InvalidInput(f"{self.name}: the database cannot take an argument: {cause}") from None

    def __call__(self, call: Call, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self.perform(call, self._bound(args, kwargs))

    def _bound(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Arguments:
        return self.parse(self.signature.bind(*args, **kwargs).arguments)

    @overload
    def __get__(self, door: Blocking, owner: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, door: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    @overload
    def __get__(self, door: object, owner: type) -> Self: ...
    def __get__(self, door: object, owner: type) -> object:
        if not isinstance(door, Blocking | Awaiting):
            return self

        @wraps(self.function)
        def method(*args: object, **kwargs: object) -> object:
            return door._perform(self, self._bound(args, kwargs))

        vars(method)["__signature__"] = self.signature
        return method


@dataclass(frozen=True)
class Part:
    """Operations that belong together, as a heading of the API's documentation.

    A route is a method and a path under `/v1`, in which `{name}` is an argument. The other arguments go in the query
    of a GET or DELETE, and else in the body. A GET needs the read scope and all else write, unless `scope` says more.
    """

    name: str

    def route(
        self,
        route: str,
        *,
        scope: Scope | None = None,
        destructive: bool = False,
        example: Mapping[str, JsonValue] | None = None,
    ) -> Callable[[Callable[Concatenate[Call, P], R]], Operation[P, R]]:
        method, path = route.split()
        needed = scope or (Scope.READ if method == "GET" else Scope.WRITE)
        whole = {**dict.fromkeys(re.findall(r"{(\w+)}", path), "…"), **example} if example else {}
        return lambda function: Operation(function, self.name, method, path, needed, destructive, whole)
