"""Commands that only read: `show` and `sql`."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from decimal import Decimal

import click

from retold.cli.memory_text import profile_lines
from retold.cli.options import Instant, Text, command, perform, space_option
from retold.cli.output import answer, as_json, counted, inert, say, table

# Where the list separator is a semicolon, a spreadsheet also starts a cell after one, and after a line break.
_FORMULA = re.compile(r"(^|[;\t\n])(?=[\s\"\ufeff]{0,64}[-=+@＝＋－＠])|^(?=[\t\r])")


@command(space_option)
@click.argument("name", type=Text())
@click.option("--as-of", type=Instant(closing=True), help="What was true then. A date means its end.")
@click.option("--known-at", type=Instant(closing=True), metavar="TIME", help="What was known then.")
@click.option("--ids", is_flag=True, help="Show the ids, for `retold review`, `items` and `forget`.")
def show(name: str, as_of: datetime | None, known_at: datetime | None, ids: bool, space: str, json: bool) -> None:
    """Show a profile: facts, history, relations and items, each with its quote."""
    from retold.features.memory.people import profile

    found = perform(profile, space, name, as_of=as_of, known_at=known_at)
    answer(json, found, *(() if json else profile_lines(found, ids=ids, dated=bool(as_of or known_at))))


@command(dashes=True)  # a query may begin with a comment
@click.argument("query")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that a spreadsheet won't take for formulas.")
def sql(query: str, as_csv: bool, json: bool) -> None:
    """Run one read-only SQL statement on the views, across all spaces."""
    from retold.features.admin import analysts

    if as_csv and json:
        raise click.UsageError("--csv and --json are two forms of one answer; choose one")
    with perform(analysts.sql, None, query) as (columns, rows):
        if json:
            print("[" + ",\n".join(as_json(dict(zip(columns, row, strict=True))) for row in rows) + "]")
        elif as_csv:
            _write_csv(columns, rows)
        else:
            cells = [[as_json(cell) if isinstance(cell, dict | list) else cell for cell in row] for row in rows]
            say(*table(columns, cells), f"({counted(len(cells), 'row')})")


def _write_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """People's text stays text, in a spreadsheet and on a terminal."""
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if value is None or isinstance(value, int | float | Decimal):
        return value
    if isinstance(value, date):
        return value.isoformat()
    text = as_json(value) if isinstance(value, dict | list) else str(value).replace("\r\n", "\n")
    text = re.sub(r"[^\t\n]+", lambda found: inert(found[0]), text)
    return _FORMULA.sub(lambda found: f"{found[0]}'", text)


COMMANDS = (show, sql)
