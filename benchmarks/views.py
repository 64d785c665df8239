"""Whether reading a whole view, and `verify`, cost the same for each row of a large space as of a small one."""

import time
from collections.abc import Iterator

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.scratch import scratch
from retold.features.memory.ingest import IngestOptions, ingest
from retold.projections.registry import VIEW_NAMES

_WHAT = ("relation_evidence", "all views", "`retold verify`")


def measure(run: Run) -> Iterator[Figure]:
    people = run.size(18_000, 1_000)
    for what, few, many in zip(_WHAT, _microseconds(people // 4), _microseconds(people), strict=True):
        baseline = Baseline(f"at {people // 4:,}", few)
        what = f"Time a fact, {what}, {people:,} stated employers"
        yield Figure(what, many, "µs", at_most=2, baseline=baseline, relative=True)


def _microseconds(people: int) -> list[float]:
    stated = {"type": "fact.stated", "predicate": "company", "stated_at": talk.sent_at(0)}
    jobs = ({"id": n, "entity": {"id": n, "name": talk.name(n)}, "value": f"Firm {n // 6}"} for n in range(people))
    with scratch() as retold:
        ingest(retold.system, talk.arrivals(stated | job for job in jobs), IngestOptions())
        retold.expect_facts(people)
        seconds = {}
        for view in VIEW_NAMES:
            began = time.perf_counter()
            retold.scalar(f"SELECT count(t::text) FROM retold.{view} t WHERE space = 'default'")
            seconds[view] = time.perf_counter() - began
        taken = seconds["relation_evidence"], sum(seconds.values()), retold.command("verify").seconds
    return [1e6 * seconds / people for seconds in taken]
