"""Whether a sender costs the same however many others have their name."""

import time
from collections.abc import Iterator

from benchmarks import Baseline, Figure, Run
from benchmarks.rig import talk
from benchmarks.rig.scratch import Scratch, scratch
from retold.features.memory.ingest import IngestOptions, ingest


def measure(run: Run) -> Iterator[Figure]:
    senders = run.size(4_000, 400)
    with scratch() as retold:
        _, few, many = (_milliseconds(retold, count) for count in (10, senders // 16, senders))
    baseline = Baseline(f"among {senders // 16}", few)
    yield Figure(f"CPU time a sender, {senders:,} called Alex", many, "ms", at_most=2, baseline=baseline, relative=True)


def _milliseconds(retold: Scratch, senders: int) -> float:
    posted = {"space": str(senders), "id": 1, "sent_at": talk.sent_at(0), "text": "Hi"}
    said = [posted | {"chat": n, "sender": {"id": n, "name": "Alex"}} for n in range(senders)]
    began = time.process_time()
    ingest(retold.system, talk.arrivals(said), IngestOptions())
    seconds = time.process_time() - began
    if (found := retold.scalar("SELECT count(*) FROM retold.people WHERE space = %s", str(senders))) != senders:
        raise RuntimeError(f"there are {found:,} people where there should be {senders:,}")
    return 1000 * seconds / senders
