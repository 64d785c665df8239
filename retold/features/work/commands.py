"""The kinds of operation on work memory: a command is one commit, and a query reads one snapshot."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import wraps
from inspect import unwrap
from typing import Any, Concatenate, get_type_hints

import orjson
from pydantic_core import to_jsonable_python

from retold.agents.work.unit_of_work import R as RecordT
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.notebooks.folders import drop_erased
from retold.features.operation import Call, Operation, P, R, T
from retold.features.paging import Page, after, page
from retold.projections.db.database import Connection
from retold.projections.erasures.scope import Scope, record_scope
from retold.projections.work.records import Reader
from retold.schemas.work.record import Record
from retold.schemas.work.workflows import Workflow
from retold.streams.admin import erasure
from retold.streams.runtime.commands import Once, execute, execute_once
from retold.system import System


@dataclass(frozen=True)
class Command(Call):
    once: Once[Any] | None = None
    arguments: Mapping[str, object] = field(default_factory=dict)

    def arguments_as(self, kind: type[T], **others: object) -> T:
        """A dataclass, filled with the operation's arguments that have its fields' names."""
        named = {name: value for name, value in self.arguments.items() if name in kind.__annotations__}
        return kind(**named | others)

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
        return function(Command(call.system, call.space, call.access, once, kwargs), *args, **kwargs)

    return perform


def transaction(decide: Callable[Concatenate[UnitOfWork, P], R]) -> Callable[Concatenate[Call, P], R]:
    """A command that only works on its unit of work. It may run more than once, and `run_in` can nest it."""

    @command
    @wraps(decide)
    def perform(call: Command, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return call.run(lambda unit: decide(unit, *args, **kwargs))

    return perform


def run_in(unit: UnitOfWork, operation: Operation[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """Runs a `transaction` as a part of another command's commit."""
    result: R = unwrap(operation.function)(unit, *args, **kwargs)
    return result


def query(read: Callable[Concatenate[Reader, P], R]) -> Callable[Concatenate[Call, P], R]:
    """An operation that only reads records, all from one snapshot."""

    @wraps(read)
    def perform(call: Call, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with reading(call) as reader:
            return read(reader, *args, **kwargs)

    return perform


@contextmanager
def reading(call: Call) -> Iterator[Reader]:
    """Several reads of one state."""
    with call.system.database.snapshot() as connection:
        yield Reader(connection, call.space)


def check_workflow(reader: Reader, workflow_id: str | None) -> None:
    """A filter that names no workflow of this space is an error, and not an empty result."""
    if workflow_id:
        reader.get(Workflow, workflow_id)


def page_of(
    reader: Reader, kind: type[RecordT], cursor: str | None, limit: int, order: str = "-created_at", **filters: object
) -> Page[RecordT]:
    """`order` is a field that is never null, with `-` for descending. A filter that is None is left out."""
    found = reader.page(kind, order, after(cursor, 2), limit + 1, **filters)
    return page(found, limit, lambda record: (getattr(record, order.lstrip("-")), record.id))


def erase_record(system: System, space: str, kind: type[Record], record_id: str) -> erasure.Receipt:
    def find(connection: Connection) -> Scope:
        return record_scope(connection, space, kind, record_id)

    try:
        return erasure.erase(system.store, space, find)
    finally:
        drop_erased(system, space)
