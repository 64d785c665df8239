"""Times recall and context, the query's embedding included: `python -m benchmarks.recall --messages 3000`."""

import argparse
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import accumulate

import numpy as np
import orjson

from retold.operations import recall
from retold.operations.evaluate import scratch_system
from retold.operations.ingest import IngestOptions, ingest
from retold.projections.search.encoders import Vector
from retold.settings import Settings
from retold.streams.embedding import Embedding
from retold.streams.extraction.queue import NOTING
from retold.streams.intake import Arrival
from retold.streams.projection import PROJECTION
from retold.streams.stage import catch_up
from retold.system import System

NAMES = ("Ann Lee", "Ben Ode", "Cat Roy")
_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
_WORDS = [first + second + "n" for first in _SYLLABLES for second in _SYLLABLES]
_ZIPF = list(accumulate(1 / (rank + 10) for rank in range(len(_WORDS))))
_FACTS = ("I live in Oslo", "I work at Norvik", "I am allergic to peanuts", "My wife Masha is a nurse")


class RandomVectors:
    """Fills the index at once. A search takes as long whatever the stored vectors mean."""

    name = ""

    def embed(self, text: str) -> Vector:
        vector = np.random.default_rng(abs(hash(text))).standard_normal(384, np.float32)
        return np.asarray(vector / np.linalg.norm(vector))


def talk(spaces: int, numbers: range) -> Iterator[Arrival]:
    chance = random.Random(1)
    for space in range(spaces):
        for n in numbers:
            sender, text = (
                chance.choice(NAMES),
                " ".join(chance.choices(_WORDS, cum_weights=_ZIPF, k=chance.randint(3, 20))),
            )
            sender, text = (NAMES[0], _FACTS[n]) if n < len(_FACTS) else (sender, text)
            sent_at = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=8 * (n // 25), minutes=n % 25)
            event = {"space": str(space), "chat": f"chat {n // 500 % 10}", "id": n, "sent_at": sent_at}
            yield Arrival("", orjson.dumps(event | {"sender": sender, "text": text}))


def fill(settings: Settings, system: System, spaces: int, messages: int) -> None:
    """Only the first few messages of a space hold facts, so the others are indexed without being read."""
    with System(replace(system.settings, embeddings=None)) as keywords_only:
        ingest(keywords_only, talk(spaces, range(len(_FACTS))), IngestOptions())
        ingest(keywords_only, talk(spaces, range(len(_FACTS), messages)), IngestOptions(wait=False))
    catch_up(system.store, NOTING)
    catch_up(system.store, PROJECTION)
    Embedding(system.store, settings.embeddings or "", RandomVectors).finish()
    with system.database.connection() as connection:
        connection.execute("VACUUM ANALYZE")  # as autovacuum would within a minute or so


def milliseconds(call: Callable[[], object], times: int) -> Sequence[float]:
    taken = []
    for _ in range(20 + times):
        began = time.perf_counter()
        call()
        taken.append(1000 * (time.perf_counter() - began))
    return taken[20:]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--messages", type=int, default=3000, help="in each space")
    parser.add_argument("--spaces", type=int, default=1)
    options, settings, chance = parser.parse_args(), Settings.load(), random.Random(2)
    settings = replace(settings, extractor="local", providers=())

    def query() -> str:
        return f"What did Ann say about the {' '.join(chance.choices(_WORDS, cum_weights=_ZIPF, k=4))}?"

    def space() -> str:
        return str(chance.randrange(options.spaces))

    with scratch_system(settings) as system:
        fill(settings, system, options.spaces, options.messages)
        assert recall.recall(system, "0", query()).messages
        assert system.embedder()

        def uncached() -> object:
            vars(system).pop("cards", None)
            return recall.recall(system, space(), query())

        for name, call in {
            "recall just after a change": uncached,
            "recall": lambda: recall.recall(system, space(), query()),
            "context": lambda: recall.context(system, space(), "Ann Lee"),
            "context with a query": lambda: recall.context(system, space(), "Ann Lee", query()),
        }.items():
            p50, p95, p99 = np.percentile(milliseconds(call, 300), [50, 95, 99])
            size = f"{options.spaces:,} x {options.messages:,} messages"
            print(f"{name}, {size}: p50 {p50:.1f} ms, p95 {p95:.1f} ms, p99 {p99:.1f} ms")


if __name__ == "__main__":
    main()
