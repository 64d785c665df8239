"""Runs benchmarks, and prints each figure with its baseline and its target. Exits 1 if one could not finish."""

import argparse
import json
import re
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks import Figure, Run
from benchmarks.rig.apart import figures_of, forget_settings


def names() -> list[str]:
    """Found by their text, so that one benchmark's imports cost another nothing."""
    files = sorted(Path(__file__).parent.glob("*.py"))
    return [file.stem for file in files if re.search(r"^def measure\(", file.read_text("utf-8"), re.MULTILINE)]


def _options() -> tuple[list[str], Run, bool]:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"by default all: {', '.join(names())}")
    parser.add_argument("--quick", action="store_true", help="small sizes, which show that it works and no more")
    parser.add_argument("--json", action="store_true", help="one JSON array of figures")
    parser.add_argument("--peer", metavar="COMMAND", help="run in turn with `ingest`; see docs/benchmarks.md")
    parser.add_argument("--data", metavar="FILE", type=Path, help="messages as JSON Lines, in place of made-up ones")
    parser.add_argument("--model", metavar="URL", help="a Messages API that needs no key, for the output in `cost`")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in names()]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(names())}")
    if options.data and not options.data.is_file():
        parser.error(f"{options.data} is not a file; give --data a file of inbound events, one a line")
    data = options.data.absolute() if options.data else None
    return options.names or names(), Run(options.quick, options.peer, data, options.model), options.json


def main() -> int:
    chosen, run, as_json = _options()
    forget_settings()
    found: list[dict[str, object]] = []
    failed = False
    if not as_json:
        print("| Benchmark | What | Figure | Baseline | Target | Result |\n|---|---|---|---|---|---|", flush=True)
    for name in chosen:
        began = time.monotonic()
        try:
            with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # so that it inherits no warm cache
                figures: list[Figure] = apart.submit(figures_of, name, run).result()
        except Exception:
            print(f"{name} failed:\n{traceback.format_exc()}", file=sys.stderr, flush=True)
            failed = True
            continue
        found += ({"benchmark": name} | figure.json() for figure in figures)
        for figure in () if as_json else figures:
            print(f"| {' | '.join([name, *figure.cells()])} |", flush=True)
        print(f"{name} took {time.monotonic() - began:.0f} s", file=sys.stderr, flush=True)
    if as_json:
        print(json.dumps(found, indent=1))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
