"""Cuts a long text down to the part that bears on a query."""

import re
from collections.abc import Collection

from retold.agents.recall.terms import terms

_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])|\s*\n\s*")


def sentences(text: str) -> list[str]:
    return list(filter(None, _SENTENCE_END.split(text.strip())))


def excerpt(text: str, wanted: Collection[str], limit: int) -> str:
    """The stretch with most of the wanted terms. It runs on past them, since an answer follows its topic."""
    if len(text) <= limit:
        return text
    width = limit // 3
    pieces = [
        piece.strip()
        for sentence in sentences(text)
        for piece in re.findall(rf".{{1,{width}}}(?=\s|$)|.{{{width}}}", sentence)
    ]
    found = [set(terms(piece)).intersection(wanted) for piece in pieces]

    def end_from(start: int) -> int:
        end, size = start, 0
        while end < len(pieces) and (size := size + len(pieces[end]) + 1) <= limit:
            end += 1
        return end

    def worth(start: int) -> tuple[int, int]:
        return len(set().union(*found[start : end_from(start)])), len(found[start])

    start = max((at for at, matched in enumerate(found) if matched), key=worth, default=0)
    end = end_from(start)
    while start and end_from(start - 1) >= end:
        start -= 1
    return "…" * bool(start) + " ".join(pieces[start:end]) + "…" * (end < len(pieces))


def question_in(text: str) -> str | None:
    """The last question that it asks."""
    return next((sentence for sentence in reversed(sentences(text)) if re.search("[?？]", sentence)), None)
