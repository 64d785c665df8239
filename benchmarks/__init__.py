"""Each module here that has `measure(run: Run) -> Iterable[Figure]` is a benchmark of `python -m benchmarks`."""

from benchmarks.rig.figures import Baseline, Figure, Run

__all__ = ["Baseline", "Figure", "Run"]
