"""Keeps a benchmark apart from the others, from hosted models, and from the developer's own memory."""

import os
import sys
from contextlib import redirect_stdout
from importlib import import_module

from benchmarks.rig.figures import Figure, Run
from retold.cli.interpreter import tune_interpreter


def forget_settings() -> None:
    for name in list(os.environ):
        if name.startswith(("ANTHROPIC_", "OPENAI_", "RETOLD_")) and name != "RETOLD_CACHE":
            del os.environ[name]
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed Retold has its bytecode


def figures_of(name: str, run: Run) -> list[Figure]:
    tune_interpreter()  # as the command line does
    with redirect_stdout(sys.stderr):
        return list(import_module(f"benchmarks.{name}").measure(run))
