"""Made-up chats: sittings of 22 messages, of about 120 characters, in words with a natural skew."""

import random
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path

import orjson

from retold.streams.stages.intake import Arrival

Message = dict[str, object]

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_WORDS = [first + second + "n" for first in _SYLLABLES for second in _SYLLABLES]
_ZIPF = list(accumulate(1 / (rank + 10) for rank in range(len(_WORDS))))
_FIRST_NAMES = ("Anna", "Peter", "Maria", "John", "Laura", "David", "Emma", "Thomas", "Julia", "Robert", "Helen")
SITTING = 22


def words(chance: random.Random, count: int) -> str:
    return " ".join(chance.choices(_WORDS, cum_weights=_ZIPF, k=count))


def name(n: int) -> str:
    """Many people share a first name, and no two a surname."""
    surname = "".join(_SYLLABLES[n // len(_SYLLABLES) ** place % len(_SYLLABLES)] for place in range(3))
    return f"{_FIRST_NAMES[n % len(_FIRST_NAMES)]} {surname.capitalize()}nd"


def sent_at(n: int) -> datetime:
    return datetime(2015, 1, 1, tzinfo=UTC) + timedelta(hours=8 * (n // SITTING), minutes=n % SITTING)


def chat(
    messages: int, space: str = "default", name: str = "main", senders: Sequence[str] = ("Ann Lee", "Ben Ode")
) -> Iterator[Message]:
    """No two messages have the same text."""
    chance = random.Random(f"{space} {name}")
    for n in range(messages):
        text, sender = f"{words(chance, chance.randint(5, 35))} {n}", senders[n % len(senders)]
        yield {"space": space, "chat": name, "id": str(n), "sender": sender, "sent_at": sent_at(n), "text": text}


def first_space(path: Path) -> list[Message]:
    messages = [orjson.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    return [message for message in messages if message.get("space") == messages[0].get("space")]


def arrivals(events: Iterable[Message]) -> Iterator[Arrival]:
    return (Arrival("", orjson.dumps(event)) for event in events)


def written(events: Iterable[Message], path: Path) -> Path:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(event) + b"\n" for event in events)
    return path
