"""The short form of the fault suite."""

import subprocess
import sys
from pathlib import Path

from tests.e2e.faults.kinds import FAULTS


def test_each_kind_of_fault_loses_nothing_and_applies_nothing_twice():
    command = [sys.executable, "-m", "benchmarks.faults", f"--faults={len(FAULTS)}", "--seed=0", "--clusters=3"]
    done = subprocess.run(command, cwd=Path(__file__).parents[3], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"| {name} | 1 |" in done.stdout for name in FAULTS)
