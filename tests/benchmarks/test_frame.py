"""The command that runs the benchmarks. No time is asserted."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import Baseline, Figure


def bench(*arguments):
    command = [sys.executable, "-m", "benchmarks", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)


@pytest.mark.long
def test_a_benchmark_gives_its_figures_with_their_targets():
    done = bench("commands", "--quick", "--json")

    assert done.returncode == 0, done.stderr
    figures = json.loads(done.stdout)
    assert [(figure["what"], figure["at_most"]) for figure in figures] == [
        ("`retold --help`", 0.3),
        ("A warm `retold show`", 1),
    ]
    assert all(figure["met"] is (figure["value"] <= figure["at_most"]) for figure in figures)


def test_an_unknown_name_lists_the_benchmarks():
    done = bench("nonsense")

    assert done.returncode == 2
    assert "commands" in done.stderr and "faults" not in done.stderr


def test_a_relative_target_is_judged_only_against_a_baseline():
    def figure(baseline):
        return Figure("Ingest", 900, "messages/s", at_least=5, baseline=baseline, relative=True)

    assert figure(Baseline("peer", 150)).cells() == ("Ingest", "900 messages/s (6.00×)", "150: peer", "≥ 5×", "met")
    assert figure(Baseline("peer", 200)).cells()[-1] == "not met"
    assert figure(None).cells()[-1] == "no baseline"
