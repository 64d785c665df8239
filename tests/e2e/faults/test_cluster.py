"""The short forms of the fault suite."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.faults.kinds import FAULTS

GRAVEST = ("kill -9 in fusion", "kill -9 after Kafka's commit", "broker restart", "loss of Postgres")


@pytest.mark.long_after(1)
@pytest.mark.parametrize(("kinds", "clusters"), [(GRAVEST, 1), (tuple(FAULTS), 3)], ids=["gravest", "all"])
def test_each_kind_of_fault_loses_nothing_and_applies_nothing_twice(kinds, clusters):
    flags = [f"--faults={len(kinds)}", "--seed=0", f"--clusters={clusters}", *(f"--only={kind}" for kind in kinds)]
    command = [sys.executable, "-m", "benchmarks.faults", *flags]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"| {name} | 1 |" in done.stdout for name in kinds)
