"""How soon a command answers, the process's start included."""

from collections.abc import Iterator
from statistics import median

from benchmarks import Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.model import fake_model
from benchmarks.rig.scratch import scratch
from retold.features.memory.ingest import IngestOptions, ingest


def measure(run: Run) -> Iterator[Figure]:
    with fake_model() as model, scratch(None, **model.settings) as retold:
        ingest(retold.system, talk.arrivals(talk.chat(run.size(100, 10))), IngestOptions())
        for what, arguments, limit in (
            ("`retold --help`", ["--help"], 0.3),
            ("A warm `retold show`", ["show", "Ann"], 1),
        ):
            _first, *seconds = (retold.command(*arguments).seconds for _ in range(run.size(10, 2)))
            yield Figure(what, median(seconds), "s", at_most=limit)
