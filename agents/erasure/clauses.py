"""Finds the stretches of a text that name an erased entity, or say something about it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from retold.agents.erasure.names import WORD, words
from retold.agents.names.spelling import fold, is_cyrillic
from retold.schemas.events.claims import Span


class Said(NamedTuple):
    """What a claim took from the text: its quote, and the values and labels in it."""

    quote: str
    values: tuple[str, ...]


@cache
def _boundary() -> re.Pattern[str]:
    joining = "|".join(sorted(words("conjunctions")))
    return re.compile(rf"""(?:[.!?…,;:]+(?!\w)|[\n()\[\]{{}}"“”«»|]|\s[-–—]\s|(?<=\s)(?i:{joining})(?=\s))""")


def overlapping(span: Span, spans: Iterable[Span]) -> list[Span]:
    return [other for other in spans if other[0] < span[1] and span[0] < other[1]]


def _clauses(text: str, whole: Sequence[Span]) -> Iterator[Span]:
    """Without the white space around them. No boundary falls within one of `whole`."""
    start = 0
    boundaries = (match.span() for match in _boundary().finditer(text))
    for end, after in (*(span for span in boundaries if not overlapping(span, whole)), (len(text), len(text))):
        if clause := text[start:end].strip():
            yield (start := text.index(clause, start)), start + len(clause)
        start = after


def place_of(quote: str, text: str) -> Span:
    return (start, start + len(quote)) if quote and (start := text.find(quote)) >= 0 else (0, 0)


def _values(said: Said, text: str) -> Iterator[Span]:
    """A claim holds base forms, so a Russian word is found by its start."""
    for value in filter(str.strip, said.values):
        parts = (
            rf"{re.escape(word[: max(3, len(word) - 2)])}\w*" if is_cyrillic(word.lower()) else re.escape(word)
            for word in value.split()
        )
        pattern = re.compile(r"(?<!\w)" + r"\s+".join(parts) + r"(?!\w)", re.IGNORECASE)
        yield from (match.span() for match in pattern.finditer(text, *place_of(said.quote, text)))


def rests_on(said: Said, text: str, spans: Sequence[Span]) -> bool:
    """Whether a claim was read from these stretches: all its values, or with none in the text, all its words."""
    words_read = (word.span() for word in WORD.finditer(text, *place_of(said.quote, text)))
    places = list(_values(said, text)) or list(words_read)
    return bool(places) and all(overlapping(place, spans) for place in places)


def spans_about(text: str, names: Sequence[Span], gone: Sequence[Said] = (), kept: Sequence[Said] = ()) -> list[Span]:
    """`names` are where the entity is named, `gone` the claims about it, and `kept` the claims that survive."""
    needed = [span for said in kept for span in _values(said, text) if not overlapping(span, names)]
    told = [span for said in gone for span in _values(said, text) if not overlapping(span, needed)]
    quotes = [place_of(said.quote, text) for said in gone]
    unexplained = [quote for quote in quotes if not overlapping(quote, [*names, *told])]
    spans: list[Span] = []
    last_end, was_named, was_subject = 0, False, False
    for clause in _clauses(text, [*names, *needed, *told]):
        start, end = clause
        named, values, own = (overlapping(clause, some) for some in (names, told, needed))
        first = match[0] if (match := WORD.search(text, start, end)) else ""
        same_sentence = not re.search(r"[.!?…\n\"\]}]", text[last_end:start])
        goes_on = (was_named and fold(first) in words("third_person")) or (
            was_subject and same_sentence and not first[:1].isupper() and fold(first) not in words("new_subject")
        )
        is_claimed = values or overlapping(clause, quotes if named else unexplained)
        was_named = bool(named or values or goes_on or is_claimed)
        was_subject = bool(goes_on or is_claimed or (named and named[0][0] == start)) and not own
        if own:
            spans += [*named, *values]
            if any(at >= max(own)[1] for at, _ in (*named, *values)) and (rest := WORD.search(text, max(own)[1], end)):
                spans.append((rest.start(), end))
        elif goes_on and same_sentence and spans and spans[-1][1] == last_end and text[last_end] != "(":
            spans.append((last_end, end))
        elif goes_on or is_claimed:
            spans.append(clause)
        elif named:
            spans.append((named[0][0], end))
        last_end = end
    return joined([*spans, *names], text)


def joined(spans: Iterable[Span], text: str) -> list[Span]:
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and not text[whole[-1][1] : start].strip(" "):
            whole[-1] = whole[-1][0], max(end, whole[-1][1])
        else:
            whole.append((start, end))
    return whole


def within(quote: str, text: str, spans: Iterable[Span]) -> list[Span]:
    """The text's spans as they fall on a quote from it, which is thus still found in the text afterwards."""
    first, last = place = place_of(quote, text)
    return [(max(start, first) - first, min(end, last) - first) for start, end in overlapping(place, spans)]
