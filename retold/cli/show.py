"""Commands that only read: `show` and `sql`."""

from datetime import datetime

import click

from retold.cli.csv_output import write_csv
from retold.cli.options import Instant, Text, json_option, open_system, space_option
from retold.cli.output import answer, as_json, counted, say, table
from retold.cli.profile_text import profile_lines


@click.command()
@click.argument("name", type=Text())
@click.option("--as-of", type=Instant(closing=True), help="What was true then. A date means its end.")
@click.option("--known-at", type=Instant(closing=True), metavar="TIME", help="What was known then.")
@click.option("--ids", is_flag=True, help="Show the ids of facts and relations, for `retold review`.")
@space_option
@json_option
def show(name: str, as_of: datetime | None, known_at: datetime | None, ids: bool, space: str, json: bool) -> None:
    """Show a profile: facts, history and relations, each with its quote."""
    from retold.features.memory.profile import profile

    found = profile(open_system(), space, name, as_of, known_at)
    answer(json, found, *(() if json else profile_lines(found, ids=ids)))


@click.command(context_settings={"ignore_unknown_options": True})  # a query may begin with a comment
@click.argument("query")
@click.option("--csv", is_flag=True, help="Print CSV that a spreadsheet won't take for formulas.")
@json_option
def sql(query: str, csv: bool, json: bool) -> None:
    """Run one read-only SQL statement on the views, across all spaces."""
    from retold.features.admin import sql as operation

    if csv and json:
        raise click.UsageError("--csv and --json are two forms of one answer; choose one")
    with operation.query(open_system(), query) as (columns, rows):
        if json:
            print("[" + ",\n".join(as_json(dict(zip(columns, row, strict=True))) for row in rows) + "]")
        elif csv:
            write_csv(columns, rows)
        else:
            cells = [[as_json(cell) if isinstance(cell, dict | list) else cell for cell in row] for row in rows]
            say(*table(columns, cells), f"({counted(len(cells), 'row')})")


COMMANDS = (show, sql)
