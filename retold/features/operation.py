"""How an operation is defined: a typed function, from which each interface derives a route, method or tool."""

import inspect
import re
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, wraps
from threading import Event
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, get_type_hints, overload

from pydantic import BaseModel, JsonValue, ValidationError, create_model

from retold.features.arguments import Arguments, explained, fields_of
from retold.projections.db.user_input import refusing_bad_values
from retold.schemas.errors import Forbidden, InvalidInput
from retold.schemas.topics import ALL_SPACES
from retold.system import System

P = ParamSpec("P")
R = TypeVar("R", bound=BaseModel)
T = TypeVar("T")


class Scope(StrEnum):
    """Each includes those before it."""

    READ = "read"
    WRITE = "write"
    ADMIN = "admin"


@dataclass(frozen=True)
class Access:
    """No `space` means all of them. No `key_id` means the operator, or anyone local while no key exists."""

    scope: Scope
    space: str | None = None
    key_id: str | None = None
    remote: bool = False  # a server's caller, who may be another user or on another machine

    def allows(self, scope: Scope) -> bool:
        return list(Scope).index(self.scope) >= list(Scope).index(scope)

    def check(self, space: str | None, scope: Scope) -> None:
        """No `space` asks for all of them."""
        if self.space is not None and space != self.space:
            raise Forbidden(f"this key is for the space {self.space!r} alone")
        if not self.allows(scope):
            raise Forbidden(f"this needs the {scope} scope, and the key has {self.scope}")


OPERATOR = Access(Scope.ADMIN)


@dataclass(frozen=True)
class Call:
    """What every operation is given: the system, the one space that it may touch, and who asks."""

    system: System
    space: str
    access: Access = OPERATOR
    viewer: str | None = field(default=None, kw_only=True)
    """The entity of the person for whom a chat's tool reads. Only the operations that a chat offers keep to it."""
    report: Callable[[str, int], None] = field(default=lambda stage, left: None, kw_only=True)
    """Is told, by a long operation, a stage's name and how much it has left."""
    on_step: Callable[[Any], None] = field(default=lambda step: None, kw_only=True)
    """Is told each step of a chat or of an agent as it happens."""
    stop: Event | None = field(default=None, kw_only=True)
    """The caller sets it to ask an agent to stop."""
    traceparent: str | None = field(default=None, kw_only=True)
    """The caller's trace, which the events that it publishes carry on."""

    @property
    def space_filter(self) -> str | None:
        """None when the operator asks about all spaces."""
        return None if self.space == ALL_SPACES else self.space


class Blocking:
    """A class that lists operations and has this base gets them as methods."""

    def _perform(self, operation: "Operation[..., R]", arguments: Arguments) -> R:
        raise NotImplementedError


class Awaiting:
    """The same, as coroutines."""

    async def _perform(self, operation: "Operation[..., R]", arguments: Arguments) -> R:
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Operation(Generic[P, T]):
    function: Callable[Concatenate[Call, P], T]
    part: str
    method: str
    path: str
    scope: Scope
    destructive: bool = False
    example: Mapping[str, JsonValue] = field(default_factory=dict)
    local: bool = False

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
        fields = fields_of(self.signature.parameters)
        return create_model(self.name.title().replace("_", "") + "Arguments", __base__=Arguments, **fields)

    @cached_property
    def result(self) -> type[T]:
        result: type[T] = get_type_hints(self.function)["return"]
        return result

    def parse(self, given: object) -> Arguments:
        try:
            return self.arguments.model_validate(given)
        except ValidationError as error:
            raise InvalidInput(f"{self.name}: {explained(error.errors())}") from None

    def perform(self, call: Call, arguments: Arguments | Mapping[str, object]) -> T:
        """The one way in for every interface, so that none can forget the key's space and scope.

        The arguments come from `parse`, or as a mapping from an interface that has parsed them in its own way.
        """
        if (self.local or call.space == ALL_SPACES) and call.access != OPERATOR:
            raise Forbidden(f"{self.name}: only the operator may do this, on the command line")
        call.access.check(call.space, self.scope)
        function: Callable[..., T] = self.function
        with refusing_bad_values(self.name):
            return function(call, **dict(arguments))

    def __call__(self, call: Call, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self.perform(call, self._bound(args, kwargs))

    def _bound(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> Any:
        given = self.signature.bind(*args, **kwargs).arguments
        return given if self.local else self.parse(given)

    def __set_name__(self, listing: type, name: str) -> None:
        if self.local:
            raise TypeError(f"{self.name} is local, and a listing would give it a route, an MCP entry and a method")

    @overload
    def __get__(self, client: Blocking, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: Awaiting, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    @overload
    def __get__(self, client: object, owner: type) -> Self: ...
    def __get__(self, client: Any, owner: type) -> object:
        if not isinstance(client, Blocking | Awaiting):
            return self
        operation: Operation[..., Any] = self

        @wraps(self.function)
        def method(*args: object, **kwargs: object) -> object:
            return client._perform(operation, self._bound(args, kwargs))

        vars(method)["__signature__"] = self.signature
        return method


def local(function: Callable[Concatenate[Call, P], T]) -> Operation[P, T]:
    """Makes an operation that is the operator's alone. It has no route, so it may take files and return anything."""
    return Operation(function, "", "", "", Scope.ADMIN, local=True)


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
