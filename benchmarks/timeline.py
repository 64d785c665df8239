"""Whether a claim costs the same on a long timeline as on a short one."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.model import fake_model
from benchmarks.rig.scratch import Scratch, scratch
from retold.features.memory.ingest import IngestOptions, ingest


def said(claims: int, space: str) -> Iterator[talk.Message]:
    return talk.chat(claims, space, senders=["Ann Lee"])


def stated(claims: int, space: str) -> Iterator[talk.Message]:
    for n in range(claims):
        fact = {"entity": {"id": "ann", "name": "Ann Lee"}, "predicate": "city", "value": f"Town {n}"}
        yield {"type": "fact.stated", "space": space, "id": str(n), "stated_at": talk.sent_at(n), **fact}


def measure(run: Run) -> Iterator[Figure]:
    many = run.size(5_000, 500)
    with fake_model() as model, scratch(None, **model.settings) as retold:
        for what, events in (("likes, from a chat", said), ("cities, stated", stated)):
            _warm, *few = (_milliseconds(retold, list(events(many // 10, f"{what} {n}"))) for n in range(4))
            value, baseline = _milliseconds(retold, list(events(many, what))), Baseline(f"at {many // 10}", median(few))
            yield Figure(
                f"Time a claim, one person's {many:,} {what}", value, "ms", at_most=2, baseline=baseline, relative=True
            )


def _milliseconds(retold: Scratch, events: list[talk.Message]) -> float:
    before, began = retold.facts(), time.perf_counter()
    ingest(retold.system, talk.arrivals(events), IngestOptions())
    seconds = time.perf_counter() - began
    retold.expect_facts(before + len(events))
    return 1000 * seconds / len(events)
