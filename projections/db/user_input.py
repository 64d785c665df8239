"""What callers hand to Postgres: the operator's own read-only SQL, and values that it may not be able to take."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import Buffer, Loader
from psycopg.types.string import TextLoader

from retold.projections.db.database import VIEWS, Database, first_line
from retold.schemas.errors import InvalidInput, Unavailable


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
def read_only_query(database: Database, text: str) -> Iterator[Table]:
    """Runs one statement in a read-only transaction that is never committed."""
    connection = database.connect()
    try:
        connection.adapters.register_loader("interval", TextLoader)
        for kind in ("date", "timestamp", "timestamptz"):
            connection.adapters.register_loader(kind, _Time)
        connection.execute(f"SET search_path = {VIEWS}, public; BEGIN READ ONLY; SELECT")
        with connection.pipeline():  # the extended protocol, which refuses a second statement
            cursor = connection.execute(text.encode(errors="replace"))
        columns = list(_distinct([column.name for column in cursor.description or ()]))
        yield Table(columns, iter(cursor) if cursor.description else iter(()))
    except psycopg.Error as error:
        if connection.closed:
            raise Unavailable(f"Postgres: {first_line(error)}") from None
        hint = f" ({error.diag.message_hint})" if error.diag.message_hint else ""
        raise InvalidInput(f"SQL: {first_line(error)}{hint}") from None
    finally:
        connection.close()


@contextmanager
def refusing_bad_values(operation: str) -> Iterator[None]:
    try:
        yield
    except (psycopg.DataError, psycopg.errors.ProgramLimitExceeded) as error:
        cause = error.diag.message_primary or error
        raise InvalidInput(f"{operation}: the database cannot take an argument: {cause}") from None
