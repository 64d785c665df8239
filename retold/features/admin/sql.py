"""Read-only SQL for the operator."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import Buffer, Loader
from psycopg.types.string import TextLoader

from retold.projections.db.database import VIEWS, first_line
from retold.schemas.errors import InvalidInput, Unavailable
from retold.system import System


class Table(NamedTuple):
    columns: list[str]
    rows: Iterator[tuple[Any, ...]]


class _Time(Loader):
    """Postgres has times that Python lacks, such as infinity. They stay text."""

    def load(self, data: Buffer) -> datetime | date | str:
        text = bytes(data).decode()
        try:
            return (datetime if " " in text else date).fromisoformat(text)
        except ValueError:
            return text


def _distinct(names: Sequence[str]) -> Iterator[str]:
    """A JSON object would drop all but the last column of one name."""
    seen = Counter[str]()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}_{seen[name]}"


@contextmanager
def query(system: System, text: str) -> Iterator[Table]:
    """Runs one statement in a read-only transaction that is never committed."""
    connection = system.database.connect()
    try:
        connection.adapters.register_loader("interval", TextLoader)
        for kind in ("date", "timestamp", "timestamptz"):
            connection.adapters.register_loader(kind, _Time)
        connection.execute(f"SET search_path = {VIEWS}, public; BEGIN READ ONLY; SELECT")
        with connection.pipeline():  # the extended protocol, which refuses a second statement
            cursor = connection.execute(text.encode(errors="replace"))
        columns = list(_distinct([each.name for each in cursor.description or ()]))
        yield Table(columns, iter(cursor) if cursor.description else iter(()))
    except psycopg.Error as error:
        if connection.closed:
            raise Unavailable(f"Postgres: {first_line(error)}") from None
        hint = f" ({error.diag.message_hint})" if error.diag.message_hint else ""
        raise InvalidInput(f"SQL: {first_line(error)}{hint}") from None
    finally:
        connection.close()
