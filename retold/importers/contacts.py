"""Turns contacts into stated facts and relations, one for each value."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime, time
from functools import lru_cache
from typing import NamedTuple

from retold.agents.values import tidy, value_key
from retold.importers import columns
from retold.importers.dates import DateOrders, dotted_is_day_first, parse_cell
from retold.importers.reading import Reading, refused
from retold.importers.records import Json, Kind, Person, Record, Relationship, Skip, Statement, fingerprint, folded

_LISTS = ("phone", "email", "language", "hobby", "pet", "allergy", "likes", "dislikes")
_NOTHING = re.compile(r"(?i)[-–—?.\s]*|n/?a|#n/a|null|none|nan|unknown|нет|0/0/00")
_HONORIFIC = re.compile(r"(?i)(mr|mrs|ms|miss|dr|prof|herr|frau)\.?")
_SPOILED_PHONE = re.compile(r"(?i)(?P<rounded>\d[.,]\d+e\+?\d+)|-\d+|#[^\W\d]+[?!]")  # +1-555-0100 is a sum
_PARTIAL = re.compile(r"\d{4}(-\d\d)?|--\d\d-\d\d")


class Contact(NamedTuple):
    name: str
    values: list[tuple[str, str]]
    id: str = ""
    stated_at: str = ""
    nicknames: tuple[str, ...] = ()
    relatives: tuple[tuple[str, str], ...] = ()  # what each is to the contact, and their name
    elsewhere: frozenset[str] = frozenset()  # the cities in `values` that are not where they live
    unused: tuple[str, ...] = ()

    @property
    def mark(self) -> str:
        """What tells it from a namesake."""
        cells = dict(reversed(self.values))
        return self.id or value_key(cells.get("email") or re.sub(r"\D", "", cells.get("phone", "")) or str(self.values))


@lru_cache(maxsize=64)
def _meanings(names: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
    predicates = {name: predicate for name in names if (predicate := columns.predicate_of(name))}
    return columns.matched("contacts", names), predicates


def home_city(addresses: Sequence[tuple[str, str]], *, firm: bool) -> str:
    """From labels and cities. A work address says nothing of where someone lives."""
    labelled = [(label.casefold().strip("* ").split(), city) for label, city in addresses if city]
    homes = [city for label, city in labelled if set(label) & set(columns.word_list("contacts")["home"])]
    return next(iter(homes + [city for label, city in labelled if firm or not label]), "")


def is_fax(label: str) -> bool:
    """And nothing that can be called."""
    return bool(re.search(r"(?i)fax\b|факс", label)) and not re.search(r"(?i)voice|cell", label)


def _labelled(row: Json, column: str) -> list[tuple[str, str]]:
    """Google has "Address 1 - Label" (once "Type") beside "Address 1 - City", and ":::" between a cell's values."""
    stem = re.sub(r"[\W_]", "", column.casefold()).removesuffix("city").removesuffix("value")
    keys = (key for key in row if re.sub(r"[\W_]", "", key.casefold()) in (f"{stem}label", f"{stem}type"))
    labels = row[key].split(":::") if stem and (key := next(keys, None)) else ["home" * (stem == "home")]
    values = enumerate(map(tidy, row[column].split(":::")))
    return [(labels[min(at, len(labels) - 1)].strip("* "), value) for at, value in values if value]


def contact_in(row: Json) -> Contact:
    fields, predicates = _meanings(tuple(row))
    cell = {field: tidy(row[name]) for field, name in fields.items()}
    name, first, last = (cell.get(key, "") for key in ("name", "first_name", "last_name"))
    if not name or (" " not in name and bool(first) != bool(last) and name not in (first, last)):
        # "Name" is the given name beside "Surname", and the family name beside "Vorname".
        name = tidy(f"{first or name} {cell.get('middle_name', '')} {last or (name if first else '')}")
    values = []
    for column, predicate in predicates.items():
        splitter = r":::|[;,\n]" if predicate in _LISTS else ":::"
        text = row[column]
        if predicate == "phone":
            labelled = _labelled(row | {column: text.replace("\n", ";")}, column)
            text = ":::".join(value for label, value in labelled if not is_fax(label))
        for value in map(tidy, re.split(splitter, text)):
            if not _NOTHING.fullmatch(value) and not (predicate == "position" and _HONORIFIC.fullmatch(value)):
                values.append((predicate, value))
    addresses = [pair for column in predicates if predicates[column] == "city" for pair in _labelled(row, column)]
    cities = {city for label, city in addresses if any(label for label, _ in addresses)}
    relatives, nicknames, unused = list[tuple[str, str]](), list[str](), list[str]()
    for column in (column for column in row if row[column].strip() and column not in (*predicates, *fields.values())):
        key = re.sub(r"[\W_]|(?<=')s name$", "", column.casefold())
        listed = [value for value in map(tidy, re.split(":::|[;,]", row[column])) if not _NOTHING.fullmatch(value)]
        if re.fullmatch(r"relation\d+value", key):
            relatives += _labelled(row, column)
        elif key in columns.word_list("contacts")["relations"]:
            relatives += [(key, value) for value in listed]
        elif key in columns.word_list("contacts")["nickname"]:
            nicknames += listed
        elif not re.search(r"(?i)\d\W*(label|type)$", column):
            unused.append(column)
    elsewhere = frozenset(cities - {home_city(addresses, firm=not name)})
    own_id, stated_at = cell.get("id", ""), cell.get("stated_at", "")
    return Contact(name, values, own_id, stated_at, tuple(nicknames), tuple(relatives), elsewhere, tuple(unused))


def read_contacts(contacts: Callable[[], Iterator[tuple[str, Contact]]], reading: Reading) -> Iterator[Record]:
    orders, marks = DateOrders(reading.options, reading.tally), defaultdict[str, set[str]](set)
    unused = Counter[str]()
    for location, contact in contacts():
        marks[folded(contact.name)].add(contact.mark)
        unused.update(contact.unused)
        for text in (contact.stated_at, *(value for predicate, value in contact.values if predicate == "birthday")):
            if text and not _PARTIAL.fullmatch(text) and (found := parse_cell(text)):
                orders.see(found.shape, found.found, location, text)
    orders.settle(dotted_is_day_first)
    if unused:
        reading.tally.warn(f"these columns are no predicates, and were left out: {', '.join(list(unused)[:12]):.300}")
    for location, contact in contacts():
        about = _subject(contact, namesake=len(marks[folded(contact.name)]) > 1)
        if not about and contact.values:
            yield refused(location, dict(contact.values), "it has no name, firm, email or phone; add one")
            continue
        records = list(_records(location, contact, about, orders, reading)) if about else []
        yield from records or [Skip(Kind.EMPTY)]


def _subject(contact: Contact, *, namesake: bool) -> Person | None:
    """With no name, a contact is its firm, or else someone known by an email or a phone."""
    # Bare numbers count the rows of one file, and would join strangers from two.
    own_id = contact.id if contact.id and not contact.id.isdigit() else None
    if contact.name:
        apart = f"contact:{fingerprint(folded(contact.name), contact.mark)}" if namesake else None
        return Person(own_id or apart, contact.name)
    cells = dict(reversed(contact.values))
    if "company" in cells and not cells.keys() & {"position", "birthday"}:
        return Person(own_id, cells["company"], kind="organization")
    name = cells.get("email") or cells.get("phone")
    return Person(own_id or f"contact:{fingerprint(contact.mark)}", name) if name else None


def _records(location: str, contact: Contact, about: Person, orders: DateOrders, reading: Reading) -> Iterator[Record]:
    stated_at = reading.options.now
    if (found := parse_cell(contact.stated_at)) and (day := orders.pick(found.shape, found.found)) and found.year:
        stated_at = datetime.combine(day, found.clock or time())
    yield from (records := list(_facts(location, contact, about, stated_at, orders, reading)))
    facts = [record for record in records if isinstance(record, Statement)]
    subject, beside = about.id or folded(about.name or ""), tuple(fact.id for fact in facts)
    if facts and contact.nicknames:
        # No event states only a name, so the nicknames go with a repeat of a fact, if possible one that ends no other.
        fact = min(facts, key=lambda fact: fact.predicate not in _LISTS)
        own_id = f"contact:{fingerprint(subject, 'nickname', *map(folded, contact.nicknames))}"
        yield fact._replace(id=own_id, aliases=contact.nicknames[:100], beside=beside)
    aliases = () if facts else contact.nicknames[:100]
    if aliases and not contact.relatives:  # with no fact to go with, they go with a note
        own_id = f"contact:{fingerprint(subject, 'nickname', *map(folded, contact.nicknames))}"
        note = f"Also called {', '.join(aliases)}"[:1000]
        yield Statement(location, own_id, about, "note", note, stated_at, aliases, item=True)
    for label, name in contact.relatives:
        if not (known := columns.word_list("contacts")["relations"].get(label.casefold())):
            reading.tally.warn(
                f"contacts' relations of the kind {label!r:.40} have no relation type, and were left out"
            )
        elif folded(name) != folded(about.name or ""):
            # A first name alone would join the wives or the sons of different contacts.
            other = Person(None if " " in name else f"contact:{fingerprint(subject, folded(name))}", name)
            own_id = f"contact:{fingerprint(subject, *known, folded(name))}"
            roles, label = (known[1], known[2]), label.casefold().replace("children", "child")
            yield Relationship(location, own_id, about, other, known[0], roles, label, stated_at, beside, aliases)


def _facts(
    location: str, contact: Contact, about: Person, stated_at: datetime, orders: DateOrders, reading: Reading
) -> Iterator[Record]:
    for predicate, value in contact.values:
        if (predicate == "city" and value in contact.elsewhere) or (predicate == "company" and about.kind):
            continue
        if predicate == "birthday":
            value = _birthday(value, orders, reading.options.now.year)
        if predicate == "email" and value.lower().startswith("/o="):  # Exchange's own name for a mailbox
            continue
        if predicate == "phone" and (spoiled := _SPOILED_PHONE.fullmatch(value)):
            harm = "rounded" if spoiled["rounded"] else "computed"
            problem = f"a spreadsheet has {harm} the phone number; format the column as text, and type it again"
            yield refused(location, {"entity": contact.name, "phone": value}, problem)
            continue
        if predicate == "phone":
            value = re.sub(r"^(\d+)\.0$", r"\1", value)
        key = re.sub(r"\D", "", value) if predicate == "phone" else value_key(value)
        statement = f"contact:{fingerprint(about.id or folded(about.name or ''), predicate, key)}"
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
