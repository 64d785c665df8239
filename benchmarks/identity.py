"""Times finding who is meant, in a small space and a large one: `python -m benchmarks.identity`."""

import random
import time
from collections.abc import Iterator
from dataclasses import replace

import orjson

from retold.operations.evaluate import scratch_system
from retold.operations.ingest import IngestOptions, ingest
from retold.settings import Settings
from retold.streams.intake import Arrival

SIZES, MESSAGES = (1000, 100_000), 500
_GIVEN = ("Anna", "Robert", "Maria", "David", "Laura", "Peter", "Sarah", "Thomas", "Julia", "Daniel")
_SYLLABLES = [consonant + vowel for consonant in "bdgklmnprst" for vowel in "aeiou"]


def name(number: int) -> str:
    number, given = divmod(number, len(_GIVEN))
    surname = "".join(_SYLLABLES[number // len(_SYLLABLES) ** place % len(_SYLLABLES)] for place in range(3))
    return f"{_GIVEN[given]} {surname.title()}nd"


def people(count: int) -> Iterator[Arrival]:
    for n in range(count):
        stated = {"entity": {"id": n, "name": name(n)}, "predicate": "language", "value": "Dutch"}
        yield Arrival("", orjson.dumps({"type": "fact.stated", "id": n, "stated_at": 1600000000, **stated}))


def gossip(count: int, chat: str) -> Iterator[Arrival]:
    """Half by full name, and half by a given name that a tenth of the space has."""
    chance = random.Random(chat)
    for n in range(MESSAGES):
        who = name(chance.randrange(count)) if n % 2 else chance.choice(_GIVEN)
        said = {"sender": f"Sender {n // 50}", "sent_at": 1700000000 + n, "text": f"{who} lives in Oslo"}
        yield Arrival("", orjson.dumps({"chat": f"{chat} {n // 50}", "id": n, **said}))


def main() -> None:
    for count in SIZES:
        with scratch_system(replace(Settings.load(), extractor="local", providers=(), embeddings=None)) as system:
            began = time.perf_counter()
            ingest(system, people(count), IngestOptions())
            stating = (time.perf_counter() - began) / count
            ingest(system, gossip(count, "warm"), IngestOptions())
            began = time.perf_counter()
            ingest(system, gossip(count, "timed"), IngestOptions())
            naming = (time.perf_counter() - began) / MESSAGES
        print(
            f"{count:,} people: {1000 * stating:.2f} ms to state one, {1000 * naming:.2f} ms a message that names one"
        )


if __name__ == "__main__":
    main()
