"""Turns a table of contacts into stated facts, one for each value."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, time
from functools import lru_cache
from typing import NamedTuple

from retold.agents.values import tidy, value_key
from retold.importers import columns
from retold.importers.dates import DateOrders, dotted_is_day_first, parse_cell
from retold.importers.reading import Reading, refused
from retold.importers.records import Json, Kind, Person, Record, Skip, Statement, fingerprint, folded

_LISTS = ("phone", "email", "language", "hobby", "pet", "allergy", "likes", "dislikes")
_NOTHING = re.compile(r"(?i)[-–—?.\s]*|n/?a|#n/a|null|none|nan|unknown|нет|0/0/00")
_HONORIFIC = re.compile(r"(?i)(mr|mrs|ms|miss|dr|prof|herr|frau)\.?")
_PARTIAL = re.compile(r"\d{4}(-\d\d)?|--\d\d-\d\d")


class _Contact(NamedTuple):
    name: str
    id: str
    stated_at: str
    values: list[tuple[str, str]]

    @property
    def mark(self) -> str:
        """What tells it from a namesake."""
        cells = dict(reversed(self.values))
        return self.id or value_key(cells.get("email") or re.sub(r"\D", "", cells.get("phone", "")) or str(self.values))


@lru_cache(maxsize=64)
def _meanings(names: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
    predicates = {name: predicate for name in names if (predicate := columns.predicate_of(name))}
    return columns.matched("contacts", names), predicates


def _contact(row: Json) -> _Contact:
    fields, predicates = _meanings(tuple(row))
    cell = {field: tidy(row[name]) for field, name in fields.items()}
    name, first, last = (cell.get(key, "") for key in ("name", "first_name", "last_name"))
    if not name or (" " not in name and bool(first) != bool(last) and name not in (first, last)):
        # "Name" is the given name beside "Surname", and the family name beside "Vorname".
        name = tidy(f"{first or name} {cell.get('middle_name', '')} {last or (name if first else '')}")
    values = []
    for column, predicate in predicates.items():
        splitter = r":::|[;,\n]" if predicate in _LISTS else ":::"
        for value in map(tidy, re.split(splitter, row[column])):
            if not _NOTHING.fullmatch(value) and not (predicate == "position" and _HONORIFIC.fullmatch(value)):
                values.append((predicate, value))
    return _Contact(name, cell.get("id", ""), cell.get("stated_at", ""), values)


def read_contacts(rows: Callable[[], Iterator[tuple[str, Json]]], reading: Reading) -> Iterator[Record]:
    orders, marks = DateOrders(reading.options, reading.tally), defaultdict[str, set[str]](set)
    unused = Counter[str]()
    for location, row in rows():
        contact, (fields, predicates) = _contact(row), _meanings(tuple(row))
        marks[folded(contact.name)].add(contact.mark)
        unused.update(name for name in row if row[name].strip() and name not in (*predicates, *fields.values()))
        for text in (contact.stated_at, *(value for predicate, value in contact.values if predicate == "birthday")):
            if text and (found := parse_cell(text)):
                orders.see(found.shape, found.found, location, text)
    orders.settle(dotted_is_day_first)
    if unused:
        reading.tally.warn(f"these columns are no predicates, and were left out: {', '.join(list(unused)[:12]):.300}")
    for location, row in rows():
        contact = _contact(row)
        if not contact.values:
            yield Skip(Kind.EMPTY)
        elif not contact.name:
            yield refused(location, row, "the name is empty; add one")
        else:
            yield from _statements(location, contact, len(marks[folded(contact.name)]) > 1, orders, reading)


def _statements(
    location: str, contact: _Contact, namesake: bool, orders: DateOrders, reading: Reading
) -> Iterator[Record]:
    # Bare numbers count the rows of one file, and would join strangers from two.
    own_id = contact.id if contact.id and not contact.id.isdigit() else None
    about = Person(
        own_id or (f"contact:{fingerprint(folded(contact.name), contact.mark)}" if namesake else None), contact.name
    )
    stated_at = reading.options.now
    if (found := parse_cell(contact.stated_at)) and (day := orders.pick(found.shape, found.found)) and found.year:
        stated_at = datetime.combine(day, found.clock or time())
    for predicate, value in contact.values:
        if predicate == "birthday":
            value = _birthday(value, orders, reading.options.now.year)
        if predicate == "phone" and re.fullmatch(r"(?i)\d[.,]\d+e\+?\d+", value):
            problem = "a spreadsheet has rounded the phone number; format the column as text, and type it again"
            yield refused(location, {"entity": contact.name, "phone": value}, problem)
            continue
        if predicate == "phone":
            value = re.sub(r"^(\d+)\.0$", r"\1", value)
        key = re.sub(r"\D", "", value) if predicate == "phone" else value_key(value)
        statement = f"contact:{fingerprint(about.id or folded(contact.name), predicate, key)}"
        yield Statement(location, statement, about, predicate, value, stated_at)


def _birthday(value: str, orders: DateOrders, this_year: int) -> str:
    """What cannot be read goes on as it is, for intake to refuse."""
    found = None if _PARTIAL.fullmatch(value) else parse_cell(value)
    if not found or not (day := orders.pick(found.shape, found.found)):
        return value
    if not found.year or day.year == 1604:  # Apple's way to say that the year is unknown
        return f"--{day:%m-%d}"
    if len(found.year) == 2 and day.year > this_year:
        with suppress(ValueError):
            day = day.replace(year=day.year - 100)
    return day.isoformat()
