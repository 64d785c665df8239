"""The long fault suite: `python -m benchmarks.faults --faults 100 --seed 1`. Exits 1 if a promise was broken."""

import argparse
import sys
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from multiprocessing import get_context
from random import Random
from statistics import median

from benchmarks.rig.apart import forget_settings
from tests.e2e.faults.kinds import FAULTS
from tests.e2e.faults.rig import Rig


@dataclass
class Outcome:
    recoveries: list[tuple[str, float]] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)


def run_cluster(seed: str, names: list[str]) -> Outcome:
    """Stops at the first broken promise, since all later checks would fail with it."""
    outcome = Outcome()
    with Rig(seed) as rig:  # type: ignore[no-untyped-call]
        for name in names:
            try:
                seconds = rig.survive(FAULTS[name])
            except Exception:
                print(f"{seed}: {name}: FAILED\n{traceback.format_exc()}{rig.logs()}", file=sys.stderr, flush=True)
                break
            print(f"{seed}: {name}: {seconds:.1f} s", file=sys.stderr, flush=True)
            outcome.recoveries.append((name, seconds))
        outcome.totals.update(
            {
                "acknowledged records": rig.expected.acknowledged,
                "logged events": len(rig.expected.events),
                "events published twice": rig.expected.republished,
                "model calls": rig.model.calls,
            }
        )
    return outcome


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--clusters", type=int, default=4, help="run at once, since recovery is mostly waiting")
    parser.add_argument("--only", action="append", choices=FAULTS, help="this kind of fault; may be repeated")
    options = parser.parse_args()
    forget_settings()

    kinds, began = options.only or list(FAULTS), time.monotonic()
    plan = [kinds[n % len(kinds)] for n in range(options.faults)]
    Random(options.seed).shuffle(plan)
    clusters = range(options.clusters)
    with ProcessPoolExecutor(options.clusters, get_context("spawn")) as pool:
        seeds, shares = [f"{options.seed}.{n}" for n in clusters], [plan[n :: options.clusters] for n in clusters]
        outcomes = list(pool.map(run_cluster, seeds, shares))

    by_kind = defaultdict(list)
    for name, seconds in (recovery for outcome in outcomes for recovery in outcome.recoveries):
        by_kind[name].append(seconds)
    print("| Fault | Survived | Median recovery | Longest |\n|---|---|---|---|")
    for name in filter(by_kind.__contains__, FAULTS):
        print(f"| {name} | {len(by_kind[name])} | {median(by_kind[name]):.0f} s | {max(by_kind[name]):.0f} s |")
    survived = sum(map(len, by_kind.values()))
    print(f"\n{survived} of {options.faults} faults survived in {time.monotonic() - began:.0f} s")
    for name, total in sum((outcome.totals for outcome in outcomes), Counter()).items():
        print(f"{name}: {total:,}")
    return int(survived < options.faults)


if __name__ == "__main__":
    sys.exit(main())
