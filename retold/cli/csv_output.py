"""Prints rows as CSV in which people's text stays text, in a spreadsheet and on a terminal."""

import csv
import re
import sys
from collections.abc import Iterable, Sequence
from datetime import date
from decimal import Decimal

from retold.cli.output import as_json, inert

# Where the list separator is a semicolon, a spreadsheet also starts a cell after one, and after a line break.
_FORMULA = re.compile(r"(^|[;\t\n])(?=[\s\"\ufeff]{0,64}[-=+@＝＋－＠])|^(?=[\t\r])")


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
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
