"""What a query says besides its topic: whom it names, and when."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from retold.agents.recall.terms import fold, lexicons, listed, pattern, stem, words

MAX_QUERY = 2000
_MAX_TERMS = 32
_EPOCH = date(1970, 1, 1)
_NUMERIC = re.compile(r"\b(\d\d?)([./])(\d\d?)\2((?:19|20)\d\d)\b")
_ISO = re.compile(r"\b((?:19|20)\d\d)-(0[1-9]|1[0-2])(?:-(0[1-9]|[12]\d|3[01]))?\b")
_DAY, _YEAR = re.compile(r"(0?[1-9]|[12]\d|3[01])(?:st|nd|rd|th|го)?"), re.compile(r"(?:19|20)\d\d")


@dataclass(frozen=True)
class Period:
    """A date of which any part may be unsaid."""

    year: int | None = None
    month: int | None = None
    day: int | None = None

    def _span(self, year: int) -> tuple[int, int]:
        """Its first day in a year, and the day after its last, counted from 1970."""
        month = self.month or 1
        first = (date(year, month, 1) - _EPOCH).days + (self.day or 1) - 1
        following = date(year + month // 12, month % 12 + 1, 1) if self.month else date(year + 1, 1, 1)
        return first, first + 1 if self.day else (following - _EPOCH).days

    def days_since(self, days: NDArray[np.int64]) -> NDArray[np.float64]:
        """For ascending days, counted from 1970: 0 within the period, and infinity before it has ever been."""
        first, last = ((_EPOCH + timedelta(days=int(day))).year for day in days[[0, -1]])
        starts, ends = np.array(
            [self._span(year) for year in ([self.year] if self.year else range(first - 1, last + 1))]
        ).T
        latest = np.searchsorted(starts, days, side="right") - 1
        return np.where(latest < 0, np.inf, np.maximum(0, days - ends[latest] + 1))


@dataclass(frozen=True)
class Query:
    text: str
    topic: str  # the text without the names of the people in it
    keywords: str
    terms: tuple[str, ...]
    period: Period | None

    def asks(self, what: Literal["when", "where", "of_both"]) -> bool:
        return bool(pattern(f"asks_{what}").search(fold(self.text)))


@cache
def _months() -> dict[str, int]:
    whole = {name: number for lexicon in lexicons() for number, name in enumerate(lexicon.months.split(), 1)}
    return {name[:length]: n for name, n in whole.items() for length in (3, 4)} | {stem(m): n for m, n in whole.items()}


@cache
def _plain_months() -> frozenset[str]:
    """Those that are months wherever they stand. A short form, such as Jan, may be a name."""
    named = {name for lexicon in lexicons() for name in lexicon.months.split()}
    return frozenset(map(stem, named - listed("doubtful_months")))


def read_query(text: str, speakers: Collection[str] = ()) -> Query:
    """`speakers` are its words that name a sender. As keywords they would find only messages addressed to them."""
    text = text[:MAX_QUERY]
    topic = text
    for name in speakers:
        topic = re.sub(rf"(?<!\w)@?{re.escape(name)}(?:['’]s)?(?!\w)", "", topic)
    topic = " ".join(topic.split())
    period, dated = _period(text)
    said = [word for word in words(topic) if word not in listed("stop")]
    telling = [word for word in said if word not in listed("framing") and word not in dated] or said
    if not telling:  # it is all names, so they are what to look for
        topic, telling = text, [word for word in words(text) if word not in listed("stop")]
    terms = tuple(dict.fromkeys(map(stem, telling)))[:_MAX_TERMS]
    return Query(text, topic, " ".join(telling), terms, period)


def is_foreign(text: str) -> bool:
    """Whether most of its letters are not Latin ones."""
    letters = [char for char in text[:MAX_QUERY] if char.isalpha()]
    return 2 * sum(char > "\u024f" for char in letters) > len(letters)


def _period(text: str) -> tuple[Period | None, set[str]]:
    """The first date that it names, and the words that do."""
    if found := _ISO.search(text):
        return Period(*(int(part) if part else None for part in found.groups())), set(found.groups())
    if found := _NUMERIC.search(text):
        first, second = int(found[1]), int(found[3])
        day_first = first > 12 or (second <= 12 and found[2] == ".")
        month, of_month = (second, first) if day_first else (first, second)
        if 1 <= month <= 12 and 1 <= of_month <= 31:
            return Period(int(found[4]), month, of_month), set(found.groups())
    tokens = words(text)
    year = next((word for word in tokens if _YEAR.fullmatch(word)), None)
    for at, word in enumerate(tokens):
        if month := _months().get(stem(word), 0):
            near = [token for token in tokens[max(0, at - 2) : at + 2] if _DAY.fullmatch(token)]
            led = at and tokens[at - 1] in listed("before_month")
            if stem(word) in _plain_months() or near or led or (year and year in tokens[at + 1 : at + 2]):
                day = int(re.sub(r"\D", "", near[0])) if near else None
                return Period(int(year) if year else None, month, day), {word, *near, year or ""}
    return (Period(int(year)), set()) if year else (None, set())
