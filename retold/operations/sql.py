"""Read-only SQL for the operator."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import Buffer
from psycopg.types.datetime import IntervalLoader

from retold.projections.database import VIEWS, first_line
from retold.schemas.errors import InvalidInput, Unavailable
from retold.system import System


class Table(NamedTuple):
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


class _IntervalAsText(IntervalLoader):
    def load(self, data: Buffer) -> Any:
        return bytes(data).decode()


@contextmanager
def query(system: System, text: str) -> Iterator[Table]:
    """Runs one statement in a read-only transaction that is never committed."""
    connection = system.database.connect()
    try:
        connection.adapters.register_loader("interval", _IntervalAsText)
        connection.execute(f"SET search_path = {VIEWS}, public; BEGIN READ ONLY; SELECT")
        with connection.pipeline():  # the extended protocol, which refuses a second statement
            cursor = connection.execute(text.encode(errors="replace"))
        columns = [each.name for each in cursor.description or ()]
        yield Table(columns, iter(cursor) if cursor.description else iter(()))
    except psycopg.Error as error:
        if connection.closed:
            raise Unavailable(f"Postgres: {first_line(error)}") from None
        hint = f" ({error.diag.message_hint})" if error.diag.message_hint else ""
        raise InvalidInput(f"SQL: {first_line(error)}{hint}") from None
    finally:
        connection.close()
