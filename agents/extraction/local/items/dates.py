"""Finds the dates in a sentence, and resolves them in the speaker's own day."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from functools import cache
from typing import NamedTuple

from retold.agents.extraction.local.dates import Parts, when
from retold.agents.extraction.local.items.lexicon import Lexicon

_FRIDAY, _SATURDAY = 5, 6


class DatePhrase(NamedTuple):
    start: int
    end: int
    parts: Parts

    @property
    def is_today(self) -> bool:
        return self.parts == {"unit": "day", "shift": "0"}

    @property
    def way(self) -> int:
        """-1 or 1 where the words themselves point back or ahead."""
        shift = int(self.parts.get("way") or self.parts.get("shift") or 0)
        return (shift > 0) - (shift < 0)


class _Patterns:
    def __init__(self, lexicon: Lexicon) -> None:
        table = lexicon.dates
        self._values = {name: dict(table[f"{name}s"]) for name in ("unit", "shift")}
        for name in ("month", "weekday", "count", "ordinal"):
            self._values[name] = {str(n): words for n, words in enumerate(table.get(f"{name}s", "").split(), 1)}
        slots = {name: "|".join(values.values()) for name, values in self._values.items()}
        slots |= {
            "day": "3[01]|[12][0-9]|0?[1-9]",
            "year": "(?:19|20)[0-9][0-9]",
            "count": "[0-9]{1,3}|" + slots["count"],
        }
        self._each, plain = [], []
        for at, line in enumerate(table["patterns"]):
            source, _, implied = line.partition(" => ")
            source = re.sub(r"\{([a-z]+)\}", lambda slot: f"(?P<{slot[1]}>{slots[slot[1]]})", source)
            self._each.append((re.compile(source), dict(part.split("=") for part in implied.split())))
            plain.append(f"(?P<p{at}>{re.sub(r'[(][?]P<[a-z]+>', '(?:', source)})")
        self._any = re.compile(rf"(?<![\w$€£#:/.])(?=\w)(?:{'|'.join(plain)})(?![\w%])")

    def find(self, text: str, offset: int) -> list[DatePhrase]:
        phrases = []
        for found in self._any.finditer(text):
            pattern, implied = self._each[int((found.lastgroup or "")[1:])]
            if whole := pattern.fullmatch(text, *found.span()):
                said = {name: self._value(name, words) for name, words in whole.groupdict().items() if words}
                parts = {"day" if name == "ordinal" else name: value for name, value in said.items()}
                phrases.append(DatePhrase(offset + found.start(), offset + found.end(), parts | implied))
        return phrases

    def _value(self, name: str, words: str) -> str:
        values = self._values.get(name, {})
        return next((value for value, source in values.items() if re.fullmatch(source, words.strip())), words)


_patterns = cache(_Patterns)


def find_dates(folded: str, offset: int, lexicon: Lexicon) -> list[DatePhrase]:
    """In order. "Friday the 14th" and "next week on Tuesday" are one phrase each."""
    phrases: list[DatePhrase] = []
    for phrase in _patterns(lexicon).find(folded, offset):
        if phrases and (
            parts := _joined(phrases[-1], phrase, folded[phrases[-1].end - offset : phrase.start - offset])
        ):
            phrases[-1] = DatePhrase(phrases[-1].start, phrase.end, parts)
        else:
            phrases.append(phrase)
    return phrases


def _joined(first: DatePhrase, second: DatePhrase, between: str) -> Parts | None:
    if not re.fullmatch(r"[ ,(]*(?:(?:on|of|в|во|на) )?", between):
        return None
    for one, other in ((first.parts, second.parts), (second.parts, first.parts)):
        if "weekday" in one and "day" in other:
            return other
        if "weekday" in one and other.get("unit") == "week" and "shift" in other:
            return {**one, "shift": other["shift"], "unit": "week"}
        if one.keys() == {"day"} and other.get("unit") == "month" and "shift" in other:
            return {**one, **other}
    return None


def resolve(parts: Parts, today: date, *, ahead: bool, due: bool = False) -> str | None:
    """`ahead` picks the coming Monday rather than the last. A week is given as its month, or if `due` as its Friday."""
    try:
        return _resolve(parts, today, ahead, due)
    except (ValueError, OverflowError):
        return None


def _resolve(parts: Parts, today: date, ahead: bool, due: bool) -> str | None:
    unit, shift = parts.get("unit"), int(parts.get("shift", 0))
    if "way" in parts:
        count = int(parts.get("count", 1)) * int(parts["way"])
        unit, count = ("day", int(count / 24)) if unit == "hour" else (unit, count)
        return when({"unit": unit or "", "shift": str(count)}, today, ahead=ahead)
    if "weekday" in parts:
        if unit == "week" or shift > 0:
            return _in_week(today, shift, int(parts["weekday"])).isoformat()
        if "shift" in parts and not shift and int(parts["weekday"]) == today.isoweekday():
            return today.isoformat()
    elif "day" in parts and "month" not in parts:
        return _day_of_month(int(parts["day"]), today, shift if unit else None, ahead)
    elif unit == "weekend":
        is_over = shift < 0 or (not (shift or ahead) and today.isoweekday() < _SATURDAY)
        saturday = _in_week(today, -1 if is_over else shift, _SATURDAY)
        return (max(saturday, today) if ahead and not is_over else saturday).isoformat()
    elif unit == "week":
        if due or "end" in parts:
            friday = _in_week(today, shift, _FRIDAY)
            return (max(friday, today) if ahead else friday).isoformat()
        return (today + timedelta(weeks=shift)).isoformat()[:7]
    elif unit == "month" and "end" in parts:
        return (_first_of_month(today, shift + 1) - timedelta(1)).isoformat()
    elif unit == "season":
        return None  # which months "last summer" were depends on the hemisphere
    return when(parts, today, ahead=ahead)


def _in_week(today: date, shift: int, weekday: int) -> date:
    return today + timedelta(weeks=shift, days=weekday - today.isoweekday())


def _first_of_month(today: date, shift: int) -> date:
    year, month = divmod(today.year * 12 + today.month - 1 + shift, 12)
    return date(year, month + 1, 1)


def _day_of_month(day: int, today: date, shift: int | None, ahead: bool) -> str:
    if shift is None:
        shift = int(day < today.day) if ahead else -int(day > today.day)
    return _first_of_month(today, shift).replace(day=day).isoformat()


def fitting(phrases: Sequence[DatePhrase], *, ahead: bool) -> list[DatePhrase]:
    """Without those that point the other way: "yesterday I booked it for June" is a plan for June."""
    return [phrase for phrase in phrases if phrase.way != (-1 if ahead else 1)]
