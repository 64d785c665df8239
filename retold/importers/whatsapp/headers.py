"""Finds the date and time that open a WhatsApp line, by their shape and not by their locale."""

import re
from datetime import date, time, timedelta
from functools import lru_cache
from typing import NamedTuple

from retold.importers.columns import word_list
from retold.importers.dates import Digits, hour_of, readings
from retold.importers.options import DateOrder

MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\ufeff\u200b"
_LONGEST = 72
# Each character becomes one other, so that a match's end is also its end in the line.
_PLAIN = str.maketrans(
    dict.fromkeys(MARKS, "\0") | dict.fromkeys("\u00a0\u202f\u2009\t", " ") | {"،": ",", "，": ",", "–": "-"}
)
_GAP = r"[ \0]*"
_ERAS = {"R": 2018, "令和": 2018, "Reiwa": 2018, "H": 1988, "平成": 1988, "Heisei": 1988}  # the year before each began
_ERA = "|".join(sorted(_ERAS, key=len, reverse=True))
_DATE = (
    rf"(?P<a>\d{{1,4}}|(?:{_ERA}) ?(?:\d\d?|元))\0*(?P<mark>[-./年년]){_GAP}(?P<b>\d{{1,4}})\0*[-./月월]{_GAP}"
    rf"(?P<c>\d\d? (?:{_ERA})\b|\d{{1,4}}|(?:{_ERA}) ?\d\d?)[.日일]?"
    rf"(?:[ \0]+(?:г|р|ж|AH|AP|BE|هـ|ه\.ش|พ\.ศ)\.?)?"
)
_CLOCK = r"(?P<hour>\d\d?)(?:[:.：]| h )(?P<minute>\d\d)(?:[:.：](?P<second>\d\d))?"
_BEFORE, _AFTER = r"(?P<before>[^\d\[\]:]{1,24}?)", r"(?P<after>[^\d\[\]:]{0,20}?)"
_STYLES = {
    "bracket": rf"\[{_GAP}{_DATE}{_BEFORE}{_CLOCK}{_AFTER}\]:? ?(?:- )?",
    "dash": rf"{_DATE}{_BEFORE}{_CLOCK}{_AFTER} \0*-(?: |$)",
    "bracket, time first": rf"\[{_BEFORE}?{_CLOCK}{_AFTER}{_DATE}{_GAP}\] ?",
    "dash, time first": rf"{_BEFORE}?{_CLOCK}{_AFTER}{_DATE}{_GAP} \0*-(?: |$)",
    "colon": rf"{_DATE}{_BEFORE}{_CLOCK}(?! [A-Za-z]:){_AFTER}: ",  # one letter is a name, not a.m.
    "space": rf"{_DATE}{_BEFORE}{_CLOCK}(?P<after> [AaPp]\.? ?[Mm]\.?)? (?=[^:]{{1,60}}:)",
}
_PATTERNS = {style: re.compile(_GAP + pattern) for style, pattern in _STYLES.items()}
_HAS_CLOCK = re.compile(r"\d(?:[:.：]| h )\d\d")


class Header(NamedTuple):
    style: str
    mark: str
    digits: Digits
    clock: time | None  # None if it is no time, or its part of the day is an unknown word
    end: int
    era: bool = False

    @property
    def shape(self) -> tuple[str | bool, ...]:
        return self.era, self.style, self.mark, *(len(number) > 2 for number in self.digits)

    @property
    def dates(self) -> dict[DateOrder, date]:
        return _dates(self.digits)


def header_of(line: str) -> Header | None:
    if not _HAS_CLOCK.search(line, 0, _LONGEST):
        return None
    plain = line[: _LONGEST * 2].rstrip("\n").translate(_PLAIN)
    for style, pattern in _PATTERNS.items():
        if found := pattern.match(plain):
            clock = _clock(found)
            if clock or style.startswith(("bracket", "dash")):
                digits = _without_era(found["a"]), found["b"], _without_era(found["c"])
                return Header(style, found["mark"], digits, clock, found.end(), not found["c"].isdecimal())
    return None


def _without_era(number: str) -> str:
    """The Japanese calendar's R6 is 2024."""
    if number.isdecimal():
        return number
    return str(_ERAS[re.sub(r"[\d 元]", "", number)] + int(re.sub(r"\D", "", number) or 1))


def _clock(found: re.Match[str]) -> time | None:
    hour: int | None = int(found["hour"])
    for side in ("before", "after"):
        words = (found[side] or "").replace("\0", "").strip(" ,").casefold()
        if words and words not in word_list("calendar")["clock"]["fillers"] and hour is not None:
            hour = hour_of(hour, words) if hour_of(hour, words) is not None else hour_of(hour, words.split()[-1])
    try:
        return None if hour is None else time(hour, int(found["minute"]), int(found["second"] or 0))
    except ValueError:
        return None


@lru_cache(maxsize=1024)
def _dates(digits: Digits) -> dict[DateOrder, date]:
    return readings(digits, _phone_calendar)


def _phone_calendar(written: str, month: int, day: int) -> date:
    """WhatsApp began in 2009, so a year's number tells its calendar."""
    year = int(written)
    if len(written) <= 2 and year >= 9:
        return date(2000 + year if year < 52 else 2500 + year - 543, month, day)
    if 2552 <= year < 2650:  # Buddhist
        return date(year - 543, month, day)
    if 1388 <= year < 1430:
        return _persian(year, month, day)
    if 1430 <= year <= 1500:
        from hijridate import Hijri

        return date(*Hijri(year, month, day).to_gregorian().datetuple())
    if 98 <= year < 200:  # Republic of China
        return date(year + 1911, month, day)
    if 2000 <= year < 2200:
        return date(year, month, day)
    raise ValueError(written)


def _persian(year: int, month: int, day: int) -> date:
    """By the 33-year rule, which agrees with the astronomical calendar until 2123."""

    def new_year(of: int) -> date:
        return date(2021, 3, 21) + timedelta(365 * (of - 1400) + (8 * of + 21) // 33 - (8 * 1400 + 21) // 33)

    found = new_year(year) + timedelta(30 * (month - 1) + min(month - 1, 6) + day - 1)
    if not (1 <= month <= 12 and 1 <= day <= (31 if month <= 6 else 30) and found < new_year(year + 1)):
        raise ValueError(day)
    return found
