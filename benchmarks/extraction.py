"""Times a whole `retold ingest` with the local extractor: `python -m benchmarks.extraction FILE`."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import orjson

from retold.operations.evaluate import scratch_system
from retold.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="chat messages in any format that ingest reads")
    file = parser.parse_args().file
    others = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "OPENAI_"))}
    with scratch_system(Settings.load()) as system:
        own = {
            "DATABASE_URL": system.database.address,
            "KAFKA": "",
            "EXTRACTOR": "local",
            "PROVIDERS": "none",
            "EMBEDDINGS": "off",
        }
        environment = others | {f"RETOLD_{name}": value for name, value in own.items()}
        began = time.perf_counter()
        command = [sys.executable, "-m", "retold", "ingest", str(file), "--json"]
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True)
        seconds = time.perf_counter() - began
    messages = orjson.loads(done.stdout)["accepted"]
    print(f"{messages:,} messages in {seconds:.1f} s, the process's start included: {messages / seconds:.0f} a second")


if __name__ == "__main__":
    main()
