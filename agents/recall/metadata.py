"""What ranking needs to know of each text, packed so that a whole space's worth is read at once."""

from collections.abc import Callable
from datetime import datetime
from enum import IntFlag
from functools import cache, lru_cache
from hashlib import blake2b
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from retold.agents.recall.terms import fold, pattern

METADATA = np.dtype(
    [
        ("n", "<u4"),
        ("time", "<i8"),
        ("seq", "<u4"),
        ("chat", "<i8"),
        ("owner", "<i8"),
        ("text", "<i8"),
        ("length", "<u2"),
        ("traits", "u1"),
    ]
)
POSTING = np.dtype([("n", "<u4"), ("count", "u1")])

Metadata = NDArray[np.void]
Postings = NDArray[np.void]


class Trait(IntFlag):
    HAS_QUESTION = 1
    ENDS_IN_QUESTION = 2
    TELLS_WHEN = 4
    FIRST_PERSON = 8
    NAMES_A_PLACE = 16


class Document(NamedTuple):
    """A message or a fact, as it is indexed. `owner` is its sender, or its subject."""

    space: str
    key: str
    mark: str  # changes whenever it must be indexed again
    text: str
    owner: str
    time: datetime
    chat: str = ""
    seq: int = 0
    more: str = ""  # further words by which it is found


def short_hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(), digest_size=8).digest(), signed=True)


_recurring_hash = lru_cache(maxsize=1024)(short_hash)


def microseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6)


def metadata_of(document: Document, n: int, text_hash: int, length: int) -> tuple[int, ...]:
    written = document.text[:4000]
    text = fold(written)
    tells_when, first_person, names_a_place = _searches(text.isascii())
    traits = 0
    if "?" in text:
        traits = _HAS_QUESTION + _ENDS_IN_QUESTION * text.rstrip().endswith("?")
    if tells_when(text):
        traits += _TELLS_WHEN
    if first_person(text):
        traits += _FIRST_PERSON
    if names_a_place(written):
        traits += _NAMES_A_PLACE
    hashes = _recurring_hash(document.chat), _recurring_hash(document.owner), text_hash
    return n, microseconds(document.time), document.seq, *hashes, length, traits


_HAS_QUESTION, _ENDS_IN_QUESTION, _TELLS_WHEN, _FIRST_PERSON, _NAMES_A_PLACE = map(int, Trait)


@cache
def _searches(only_ascii: bool) -> list[Callable[[str], object]]:
    return [pattern(name, only_ascii=only_ascii).search for name in ("tells_when", "first_person", "names_a_place")]
