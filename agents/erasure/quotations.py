"""Finds an erased person's own words in what others wrote."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import accumulate

from retold.schemas.events.claims import Span

_UNSPACED = r"\u0e00-\u0eff\u3040-\u9fff"  # each character counts as half a word
_TOKEN = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_QUOTED_LINE = re.compile(r"^[ \t]*>.*", re.MULTILINE)
_MARKED = re.compile(r'^[ \t]*>.*|"[^"]*"|[“„][^“„”]*[“”]|«[^«»]*»|「[^「」]*」', re.MULTILINE)
_LEAST_QUOTED, _LEAST_SURE, _LEAST_COPIED = 3, 5, 8  # in words. Fewer are shared by chance


def _tokens(text: str) -> list[str]:
    return [token.lower() for token in _TOKEN.findall(text)]


def _runs(tokens: Sequence[str]) -> Iterator[int]:
    return map(hash, zip(*(tokens[start:] for start in range(_LEAST_COPIED)), strict=False))


class OwnWords:
    """What one sender wrote, and when. Words that someone else wrote earlier are no quotation of them."""

    def __init__(self, messages: Iterable[tuple[datetime, str]] = ()) -> None:
        said = sorted((at, _tokens(_QUOTED_LINE.sub("", text))) for at, text in messages)
        lines = [f"\n {' '.join(tokens)} " for _, tokens in said]
        self._text, self._ends = "".join(lines) + "\n", list(accumulate(map(len, lines)))
        self._times = [at for at, _ in said]
        self._runs = {run: at for at, tokens in reversed(said) for run in _runs(tokens)}

    def __bool__(self) -> bool:
        return bool(self._times)

    def quoted_in(self, text: str, at: datetime | None) -> tuple[list[Span], list[Span]]:
        """The places that are marked as a quotation of them, and those that only have the same words."""
        if not self:
            return [], []
        copied, sure, doubtful = self._copied(text, at), list[Span](), list[Span]()
        for mark in _MARKED.finditer(text):
            if not (found := list(_TOKEN.finditer(text, *mark.span()))):
                continue
            start, end = found[0].start(), found[-1].end()
            size = (len(found) + len(re.findall(r"[^\W_]+", mark[0]))) / 2
            phrase = f" {' '.join(_tokens(mark[0]))} "
            if size >= _LEAST_QUOTED and self._has(phrase, at):
                is_sure = size >= _LEAST_SURE or _QUOTED_LINE.match(mark[0]) or self._has(f"\n{phrase}\n", at)
                (sure if is_sure else doubtful).append((start, end))
            else:  # shortened, or wrapped over several lines
                sure += [(max(start, first), min(end, last)) for first, last in copied if first < end and start < last]
        for start, end in copied:
            if any(not any(s <= word.start() < e for s, e in sure) for word in _TOKEN.finditer(text, start, end)):
                doubtful.append((start, end))
        return sure, doubtful

    def _has(self, phrase: str, at: datetime | None) -> bool:
        place = self._text.find(phrase)
        return place >= 0 and (at is None or self._times[bisect_right(self._ends, place)] <= at)

    def _copied(self, text: str, at: datetime | None) -> list[Span]:
        runs = enumerate(map(self._runs.get, _runs(_tokens(text))))
        starts = [number for number, said_at in runs if said_at and (at is None or said_at <= at)]
        places, spans = [token.span() for token in _TOKEN.finditer(text)] if starts else [], list[Span]()
        for number in starts:
            start, end = places[number][0], places[number + _LEAST_COPIED - 1][1]
            spans.append((spans.pop()[0] if spans and start < spans[-1][1] else start, end))
        return spans
