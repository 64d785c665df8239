"""Makes an operation a command: one commit, and the same answer to a retry."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, get_type_hints

import orjson
from pydantic_core import to_jsonable_python

from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.operation import Call, P, R
from retold.projections.work.records import Reader
from retold.streams.stages.work.commands import Once, execute, execute_once


@dataclass(frozen=True)
class Command(Call):
    once: Once[Any] | None = None

    def run(self, decide: Callable[[UnitOfWork], R]) -> R:
        """Once in an operation, and what it returns is the operation's result."""
        if self.once:
            once: Once[R] = self.once
            return execute_once(self.system.store, self.space, decide, once)
        return execute(self.system.store, self.space, decide)


def command(function: Callable[Concatenate[Command, P], R]) -> Callable[Concatenate[Call, P], R]:
    """Takes care of the function's `idempotency_key`. A retry doesn't enter the function, so it pays no model."""

    @wraps(function)
    def perform(call: Call, /, *args: P.args, **kwargs: P.kwargs) -> R:
        once = None
        if key := kwargs.get("idempotency_key"):
            asked = to_jsonable_python({name: value for name, value in kwargs.items() if value is not None})
            request = orjson.dumps([function.__name__, asked], option=orjson.OPT_SORT_KEYS).decode()
            once = Once[R](str(key), request, get_type_hints(function)["return"])
            with call.system.database.connection() as connection:
                if (earlier := once.answered(Reader(connection, call.space))) is not None:
                    return earlier
        return function(Command(call.system, call.space, call.access, once), *args, **kwargs)

    return perform


@contextmanager
def reading(call: Call) -> Iterator[Reader]:
    """Several reads of one state."""
    with call.system.database.snapshot() as connection:
        yield Reader(connection, call.space)
