"""What ranking needs to know of each text, packed so that a whole space's worth is read at once."""

from dataclasses import dataclass
from datetime import datetime
from enum import IntFlag
from functools import lru_cache
from hashlib import blake2b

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


@dataclass(frozen=True, slots=True)
class Document:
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


def metadata_of(document: Document, n: int, length: int) -> tuple[int, ...]:
    text = fold(document.text[:4000])
    traits = 0
    if "?" in text:
        traits = Trait.HAS_QUESTION.value + Trait.ENDS_IN_QUESTION.value * text.rstrip().endswith("?")
    if pattern("tells_when", only_ascii=text.isascii()).search(text):
        traits += Trait.TELLS_WHEN.value
    if pattern("first_person", only_ascii=text.isascii()).search(text):
        traits += Trait.FIRST_PERSON.value
    if pattern("names_a_place", only_ascii=text.isascii()).search(document.text[:4000]):
        traits += Trait.NAMES_A_PLACE.value
    hashes = _recurring_hash(document.chat), _recurring_hash(document.owner), short_hash(document.text)
    return n, microseconds(document.time), document.seq, *hashes, length, traits
