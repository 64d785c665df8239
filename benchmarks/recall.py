"""Times recall and context in a warm process, the query's embedding included."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np

from benchmarks import Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.scratch import scratch
from benchmarks.rig.timing import percentile
from retold.features.memory import search
from retold.features.memory.ingest import IngestOptions, ingest
from retold.features.operation import Call
from retold.projections.search.encoders import Vector
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.embedding import Embedding
from retold.streams.stages.extraction.queue import ENQUEUE
from retold.streams.stages.projection import PROJECTION
from retold.system import System

NAMES = ("Ann Lee", "Ben Ode", "Cat Roy")
_FACTS = {"city": "Oslo", "company": "Norvik", "allergy": "peanuts"}
_CHANCE = random.Random(1)


class RandomVectors:
    """Fills the index at once. A search takes as long whatever the stored vectors mean."""

    name = ""

    def embed(self, text: str) -> Vector:
        vector = np.random.default_rng(abs(hash(text))).standard_normal(384, np.float32)
        return np.asarray(vector / np.linalg.norm(vector))

    def knows_words_of(self, text: str) -> bool:
        return True


def measure(run: Run) -> Iterator[Figure]:
    times = run.size(300, 30)
    for messages, limit in ((run.size(3_000, 300), 25), (run.size(100_000, 3_000), 80)):
        yield from _recall(messages, limit, times)
    spaces = run.size(10_000, 100)
    with _filled(spaces, 5) as system:

        def context(query: str | None) -> object:
            return search.context(Call(system, str(_CHANCE.randrange(spaces))), NAMES[0], query)

        for what, call in (("Context", lambda: context(None)), ("Context with a query", lambda: context(_query()))):
            yield Figure(f"{what} among {spaces:,} spaces, p99", percentile(call, times, 99), "ms", at_most=50)


def _recall(messages: int, limit: float, times: int) -> Iterator[Figure]:
    later = count(messages)
    with _filled(1, messages) as system:

        def warm() -> object:
            return search.recall(Call(system, "0"), _query())

        def change() -> None:
            message = next(_said(1, 1)) | {"id": next(later)}
            ingest(system, talk.arrivals([message]), IngestOptions(wait=False))
            _index(system)

        what = f"Recall in {messages:,} messages"
        yield Figure(f"{what}, p95", percentile(warm, times, 95), "ms", at_most=limit)
        yield Figure(f"{what}, just after a change, p95", percentile(warm, times // 3, 95, change), "ms")


def _query() -> str:
    return f"What did Ann say about the {talk.words(_CHANCE, 4)}?"


@contextmanager
def _filled(spaces: int, messages: int) -> Iterator[System]:
    """Facts are stated, and messages are indexed without being read."""
    with scratch(RETOLD_EMBEDDINGS="") as retold:
        system = retold.system
        with System(system.settings.model_copy(update={"embeddings": None})) as keywords_only:
            ingest(keywords_only, talk.arrivals(_stated(spaces)), IngestOptions())
            ingest(keywords_only, talk.arrivals(_said(spaces, messages)), IngestOptions(wait=False))
        _index(system)
        retold.execute("VACUUM ANALYZE")  # as autovacuum would within a minute or so
        retold.expect_facts(spaces * len(_FACTS))
        if not (system.embedder() and search.recall(Call(system, str(spaces - 1)), ", ".join(NAMES)).messages):
            raise RuntimeError("the embedding model is not at hand, or the last space was not indexed")
        yield system


def _index(system: System) -> None:
    catch_up(system.store, ENQUEUE)
    catch_up(system.store, PROJECTION)
    Embedding(system.store, system.settings.embeddings or "", RandomVectors).finish()


def _stated(spaces: int) -> Iterator[talk.Message]:
    common = {"type": "fact.stated", "entity": {"id": NAMES[0], "name": NAMES[0]}, "stated_at": talk.sent_at(0)}
    for space in range(spaces):
        for predicate, value in _FACTS.items():
            yield common | {"space": str(space), "id": predicate, "predicate": predicate, "value": value}


def _said(spaces: int, messages: int) -> Iterator[talk.Message]:
    for space in range(spaces):
        for n in range(messages):
            where = {"space": str(space), "chat": f"chat {n // 500 % 10}", "id": n, "sent_at": talk.sent_at(n)}
            yield where | {"sender": _CHANCE.choice(NAMES), "text": talk.words(_CHANCE, _CHANCE.randint(3, 20))}
