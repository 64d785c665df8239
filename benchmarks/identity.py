"""Whether finding who is meant by a name takes as long among many people as among few."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.scratch import Scratch, scratch
from retold.features.memory.ingest import IngestOptions, ingest

MENTIONS, ROUNDS = 100, 4


def measure(run: Run) -> Iterator[Figure]:
    people, few = run.size(100_000, 2_000), MENTIONS * ROUNDS
    with scratch() as retold:
        baseline = Baseline(f"among {few}", _milliseconds(retold, few))
        value = _milliseconds(retold, people)
    yield Figure(
        f"A message that names one of {people:,} people", value, "ms", at_most=2, baseline=baseline, relative=True
    )


def _milliseconds(retold: Scratch, people: int) -> float:
    space, when = str(people), talk.sent_at(0)
    stated = {"type": "fact.stated", "space": space, "predicate": "language", "value": "Dutch", "stated_at": when}
    everyone = (stated | {"id": n, "entity": {"id": n, "name": talk.name(n)}} for n in range(people))
    ingest(retold.system, talk.arrivals(everyone), IngestOptions())
    times = []
    for turn in range(ROUNDS):
        named = range(turn, people, people // MENTIONS)
        posted = {"space": space, "chat": "main", "sender": "Zed"}
        said = [posted | {"id": n, "sent_at": when, "text": f"{talk.name(n)} lives in Oslo"} for n in named]
        began = time.perf_counter()
        ingest(retold.system, talk.arrivals(said), IngestOptions())
        times.append(1000 * (time.perf_counter() - began) / len(said))
    both = """SELECT count(*) FROM retold.current_facts a JOIN retold.current_facts b USING (space, entity_id)
              WHERE space = %s AND a.predicate = 'city' AND b.predicate = 'language'"""
    if (placed := retold.scalar(both, space)) != MENTIONS * ROUNDS:
        raise RuntimeError(f"only {placed} of {MENTIONS * ROUNDS} facts landed on a person who was known")
    return median(times[1:])
