"""Reads vCard 2.1, 3.0 and 4.0, as phones, Google, Apple and Outlook export it."""

import quopri
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from retold.agents.values import tidy
from retold.importers.contacts import Contact, home_city, is_fax, read_contacts
from retold.importers.reading import Reading
from retold.importers.records import Record
from retold.importers.sources import Source
from retold.schemas.errors import InvalidInput

_PROPERTY = re.compile(r'(?s)(?:([\w-]+)\.)?([\w-]+)((?:;(?:"[^"]*"|[^":;])*+)*+):(.*)')
_BINARY = re.compile(r"(?i)([\w-]+\.)?(PHOTO|LOGO|SOUND|KEY)\b")
_ANDROID_RELATIONS = {
    "2": "brother",
    "3": "child",
    "4": "partner",
    "5": "father",
    "6": "friend",
    "7": "manager",
    "8": "mother",
    "9": "parent",
    "10": "partner",
    "12": "relative",
    "13": "sister",
    "14": "spouse",
}


class _Property(NamedTuple):
    group: str
    parameters: str
    value: str

    def parts(self, separator: str = ";") -> list[str]:
        found = re.findall(rf"(?s)((?:\\.|[^{separator}])*){separator}", f"{self.value} {separator}")
        return [tidy(re.sub(r"\\(.)", lambda escape: " " if escape[1] in "nN" else escape[1], part)) for part in found]

    @property
    def text(self) -> str:
        return ";".join(self.parts())


def read_vcard(source: Source, reading: Reading) -> Iterator[Record]:
    yield from read_contacts(lambda: _cards(source, reading), reading)
    last = ""
    for _, line in _unfolded(source, reading):
        last = line.strip().upper() if line.upper().startswith(("BEGIN:", "END:")) else last
    if last != "END:VCARD":
        raise InvalidInput(f"{source.name}: the last card is cut off; export it again. What came before was read")


def _unfolded(source: Source, reading: Reading) -> Iterator[tuple[int, str]]:
    start, parts, printable, binary = 0, list[str](), False, False
    for number, line in enumerate(source.lines(reading.tally), 1):
        line = line.rstrip("\n").lstrip("\ufeff")
        if printable and parts[-1].endswith("=") and line.upper() != "END:VCARD":
            parts[-1:] = parts[-1][:-1], line
        elif parts and line.startswith((" ", "\t")):
            parts += [] if binary else [line[1:]]
        elif line:
            yield start, "".join(parts)
            start, parts, binary = number, [line], bool(_BINARY.match(line))
            printable = "QUOTED-PRINTABLE" in line.partition(":")[0].upper()
    yield start, "".join(parts)


def _cards(source: Source, reading: Reading) -> Iterator[tuple[str, Contact]]:
    location, card = "", defaultdict[str, list[_Property]](list)
    for number, line in _unfolded(source, reading):
        if not (found := _PROPERTY.match(line.strip())):
            continue
        name, parameters, value = found[2].upper(), found[3].lower(), found[4]
        if "quoted-printable" in parameters:
            data, charset = quopri.decodestring(value.encode()), re.search(r"charset=([\w-]+)", parameters)
            value = data.decode("cp1252", "replace")
            with suppress(LookupError, ValueError):
                value = data.decode(charset[1] if charset else "utf-8")
        if name == "BEGIN":
            location, card = f"{source.name}:{number}", defaultdict(list)
        elif name == "END" and location:
            yield location, _contact(card)
        else:
            card[name].append(_Property((found[1] or "").lower(), parameters, value))


def _contact(card: defaultdict[str, list[_Property]]) -> Contact:
    def first(name: str) -> str:
        return card[name][0].text if card[name] else ""

    def label(item: _Property) -> str:
        """Apple and Google write it in a property of the same group."""
        custom = (other.text for other in card["X-ABLABEL"] if item.group and other.group == item.group)
        types = (word for word in re.findall(r'(?:;|type=|,)"?([a-z-]+)(?=[;,"]|$)', item.parameters))
        ignored = ("pref", "postal", "parcel", "dom", "intl", "quoted-printable")
        return next(custom, "").strip("_$!<>") or " ".join(word for word in types if word not in ignored)

    family, given, middle = (*(card["N"][0].parts() if card["N"] else ()), "", "", "")[:3]
    company = card["ORG"][0].parts()[0] if card["ORG"] else ""
    name = first("FN") or tidy(f"{given} {middle} {family}")
    if given and family and (f"{given} " in name or name.startswith(f"{family}, ")):
        name = tidy(f"{given} {middle} {family}")  # FN may add "Dr." or "Jr.", or put the family name first
    values = [("company", company), ("position", first("TITLE") or first("ROLE"))]
    phones = (item for item in card["TEL"] if not is_fax(label(item)))
    values += [("phone", item.text.removeprefix("tel:").partition(";")[0]) for item in phones]
    values += [("email", item.text.removeprefix("mailto:")) for item in card["EMAIL"]]
    cities = [(label(item), (*item.parts(), "", "", "")[3]) for item in card["ADR"]]
    birthday = re.sub(
        r"^(--|\d{4}-?)(\d\d)-?(\d\d)(T.*)?$",
        lambda at: f"{at[1][:4]}{'-' * (at[1] != '--')}{at[2]}-{at[3]}",
        first("BDAY"),
    )
    nicknames = [nickname for item in card["NICKNAME"] for nickname in item.parts(",")]
    relatives = [(label(item), item.text) for item in (*card["X-ABRELATEDNAMES"], *card["RELATED"])]
    for key in ("X-SPOUSE", "X-MS-SPOUSE", "X-EVOLUTION-SPOUSE", "X-MANAGER", "X-MS-MANAGER", "X-MS-CHILD"):
        relatives += [(key.rpartition("-")[2], item.text) for item in card[key]]
    for kind, value, number, *_ in ((*item.parts(), "", "") for item in card["X-ANDROID-CUSTOM"]):
        nicknames += [value] * kind.endswith("/nickname")
        relatives += [(_ANDROID_RELATIONS.get(number, "other"), value)] * kind.endswith("/relation")
    firm = first("KIND").lower() == "org" or first("X-ABSHOWAS").upper() == "COMPANY" or (company and name == company)
    if firm:
        name, values = "", [("company", company or name), *values[2:]]
    values += [("city", home_city(cities, firm=bool(firm) or not name)), ("birthday", birthday)]
    return Contact(
        name,
        values=[(predicate, value) for predicate, value in values if value],
        nicknames=tuple(filter(None, nicknames)),
        relatives=tuple((kind, who) for kind, who in relatives if who and not re.match(r"\w+:\S", who)),
    )
