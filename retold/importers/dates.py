"""Reads dates and times as people write them, and settles whether the day or the month comes first.

dateparser 1.5 cannot replace the reading. It takes under 700 cells a second where this takes 28,000 or more. Of 200 of
the month names that the docs promise, it missed one and took two for January, and a row's id is made from its time.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, timezone
from functools import cache
from typing import NamedTuple

from retold.importers.columns import word_list
from retold.importers.options import DateOrder, ImportOptions, Tally
from retold.schemas.errors import InvalidInput

Digits = tuple[str, str, str]
Calendar = Callable[[str, int, int], date]
ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")

_SPREADSHEET_EPOCH = datetime(1899, 12, 30)
_CLOCK = re.compile(r"(?<![\d:])(\d{1,2})[:h](\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)?|(?<= )(\d\d?)\.(\d\d)(?:\.(\d\d))?$")
_OFFSET = re.compile(r"\s*(?:(?:UTC|GMT|Z)|(?:UTC|GMT)?\s?([+-])(\d\d?):?(\d\d)?)(?: \(.*\))?(?=$| \d{4}$)", re.I)
_FILLERS = re.compile(
    r"(?i)(?<=\d)(st|nd|rd|th|er|t)\b|\b(of|at|de|um|à|в|г|года|р|uhr|(mon|tue|wed|thu|fri|sat|sun)\w*)\b"
)


@cache
def _words(table: str) -> dict[str, float]:
    return {word: float(number) for number, words in word_list("calendar")[table].items() for word in words.split()}


def _key(word: str) -> str:
    return re.sub(r"[\s.,]", "", unicodedata.normalize("NFKC", word).casefold())


def hour_of(hour: int, period: str) -> int | None:
    """The hour on a 24-hour clock; None if `period` is no part of the day."""
    middle = _words("periods").get(_key(period))
    if middle is None or hour > 12:
        return None if middle is None else hour
    return hour % 12 if abs((hour % 12 + 0.5 - middle + 12) % 24 - 12) <= 6 else hour % 12 + 12


def gregorian(year: str, month: int, day: int) -> date:
    if len(year) not in (2, 4):
        raise ValueError(year)
    return date(int(year) + (0 if len(year) == 4 else 2000 if int(year) < 69 else 1900), month, day)


def readings(digits: Digits, calendar: Calendar = gregorian) -> dict[DateOrder, date]:
    """The date in each order that makes it one."""
    a, b, c = digits
    if len(a) > 2:
        layouts = dict.fromkeys(ORDERS, (a, b, c))
    elif len(b) > 2:
        layouts = {"dmy": (b, c, a), "mdy": (b, a, c)}
    else:
        layouts = {"dmy": (c, b, a), "mdy": (c, a, b)} | ({"ymd": (a, b, c)} if len(c) <= 2 else {})  # type: ignore[assignment]
    found = {}
    for order, (year, month, day) in layouts.items():
        with suppress(ValueError, OverflowError):
            found[order] = calendar(year, int(month), int(day))
    return found


@dataclass
class _Evidence:
    impossible: Counter[DateOrder] = field(default_factory=Counter)
    backwards: Counter[DateOrder] = field(default_factory=Counter)
    last: dict[DateOrder, date] = field(default_factory=dict)
    doubt: str | None = None  # the first date that reads in two ways


class DateOrders:
    """Sees every date of a file, and then reads each. Dates of one `shape` share an order."""

    def __init__(self, options: ImportOptions, tally: Tally, *, chronological: bool = False) -> None:
        self._given, self._tally, self._chronological = options.date_order, tally, chronological
        self._evidence: dict[Hashable, _Evidence] = {}
        self._orders: dict[Hashable, DateOrder] = {}

    def see(self, shape: Hashable, found: dict[DateOrder, date], location: str, written: str) -> None:
        if not found:
            return
        evidence = self._evidence.get(shape) or self._evidence.setdefault(shape, _Evidence())
        for order in ORDERS:
            if order not in found:
                evidence.impossible[order] += 1
            elif found[order] < evidence.last.get(order, date.min):
                evidence.backwards[order] += 1
        evidence.last |= found
        if not evidence.doubt and "dmy" in found and found["dmy"] != found.get("mdy", found["dmy"]):
            evidence.doubt = f"{location}: {written!r} could be day-first or month-first"

    def settle(self, usual: Callable[[Hashable], DateOrder | None] = lambda shape: None) -> None:
        proven = {shape: order for shape, seen in self._evidence.items() if (order := self._proven(seen))}
        agreed = next(iter(proven.values())) if len(set(proven.values())) == 1 else None
        for shape, evidence in self._evidence.items():
            order = proven.get(shape) or self._given or agreed
            if self._given and order != self._given:
                self._tally.warn(f"some dates cannot be {self._given}, as --date-order says, and were read as {order}")
            if not order and evidence.doubt:
                mixed = evidence.impossible["dmy"] and evidence.impossible["mdy"]
                order = None if mixed else self._in_sequence(evidence) or usual(shape)
                if not order:
                    rest = "the file has dates of both kinds" if mixed else "so could every date like it"
                    raise InvalidInput(f"{evidence.doubt}, and {rest}; give --date-order dmy or --date-order mdy")
                self._tally.warn(f"{evidence.doubt}, and was read as {order}; if that is wrong, give --date-order")
            self._orders[shape] = order or "dmy"

    def _proven(self, evidence: _Evidence) -> DateOrder | None:
        if self._given and not evidence.impossible[self._given]:
            return None
        possible = [order for order in ORDERS[:2] if not evidence.impossible[order]]
        # Nearly any short date also reads year-first, which few people write: only disorder speaks for it.
        disorder = self._chronological and all(evidence.backwards[order] > 1 for order in possible)
        if not evidence.impossible["ymd"] and not evidence.backwards["ymd"] and disorder:
            return "ymd"
        return possible[0] if len(possible) == 1 else None

    def _in_sequence(self, evidence: _Evidence) -> DateOrder | None:
        forwards = [order for order in ORDERS[:2] if not evidence.backwards[order]]
        return forwards[0] if self._chronological and len(forwards) == 1 else None

    def pick(self, shape: Hashable, found: dict[DateOrder, date]) -> date | None:
        return found.get(self._orders.get(shape, "dmy")) or found.get("dmy") or found.get("mdy")


class DateCell(NamedTuple):
    """A cell's date, before the order of its day and month is known."""

    shape: str
    found: dict[DateOrder, date]
    clock: time | None = None
    year: str = ""  # as written; empty if there was none


def parse_cell(text: str) -> DateCell | None:
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    if len(text) > 80:
        return None
    if re.fullmatch(r"[1-7]\d{4}([.,]\d+)?", text):  # a spreadsheet's count of days
        at = _SPREADSHEET_EPOCH + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
        return DateCell("serial", dict.fromkeys(ORDERS, at.date()), at.time(), str(at.year))
    try:
        text, clock = _without_clock(text)
    except ValueError:
        return None
    text = _FILLERS.sub(" ", re.sub("[年月日년월일]", "/", text)).strip(" ,./-")
    if found := re.fullmatch(r"(\d{1,4}) ?([-./ ]) ?(\d{1,2}) ?\2 ?(\d{1,4})|(\d{4})()(\d\d)(\d\d)", text):
        a, mark, b, c = found.groups()[:4] if found[1] else found.groups()[4:]
        return DateCell("iso" if len(a) > 2 else mark, readings((a, b, c)), clock, a if len(a) > 2 else c)
    if found := re.fullmatch(r"(\d\d?)([-./])(\d\d?)", text):
        return DateCell(found[2], readings((found[1], found[3], "2000")), clock)  # a leap year
    numbers, names = re.findall(r"\d+", text), re.findall(r"[^\d\s,./-]+", text)
    month = _words("months").get(_key(names[0])) if len(names) == 1 else None
    if month and len(numbers) in (1, 2):
        day, year = reversed(numbers) if len(numbers) == 2 and len(numbers[0]) > 2 else (*numbers, "")[:2]
        with suppress(ValueError, OverflowError):
            return DateCell(
                "named", dict.fromkeys(ORDERS, gregorian(year or "2000", int(month), int(day))), clock, year
            )
    return None


def _without_clock(text: str) -> tuple[str, time | None]:
    found = _CLOCK.search(text)
    if not found:
        return text, None
    hour, minute, second, fraction = found.groups("")[:4] if found[1] else (*found.groups("")[4:], "")
    before, after, zone = text[: found.start()], text[found.end() :], None
    if offset := _OFFSET.search(after):
        span = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
        zone, after = timezone(-span if offset[1] == "-" else span), after[: offset.start()] + after[offset.end() :]
    hours = hour_of(int(hour), period := re.split(r"\d", after)[0])
    if hours is not None:
        after = after[len(period) :]
    elif before.strip() and (hours := hour_of(int(hour), period := before.split()[-1])) is not None:
        before = before.rstrip().removesuffix(period)
    microsecond = int(fraction.ljust(6, "0")[:6])
    return f"{before} {after}", time(
        int(hour) if hours is None else hours, int(minute), int(second or 0), microsecond, zone
    )


def dotted_is_day_first(shape: Hashable) -> DateOrder | None:
    """No spreadsheet locale writes month.day.year."""
    return "dmy" if shape == "." else None
