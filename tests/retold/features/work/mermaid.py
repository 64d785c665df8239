"""Mermaid's own parser, fetched once into the cache."""

import json
import os
import shutil
import subprocess
from pathlib import Path

from retold.projections.db.conda import fetch, file_lock
from retold.settings import Settings

# The latest, and the one that most hosts of diagrams embed. Their parsers differ.
PACKAGES = ("mermaid@13.0.0", "mermaid-11@npm:mermaid@11.17.2", "jsdom@26.1.0")


def parse(diagrams):
    """For each, `{"error": …}` or the labels of its nodes and edges as Mermaid read them."""
    cache, path = Settings.load().cache, os.environ["PATH"]
    if not (shutil.which("node") and shutil.which("npm")):
        path = f"{fetch(cache, 'nodejs-22', ['nodejs 22.*']) / 'bin'}{os.pathsep}{path}"
    folder, environment = cache / PACKAGES[0].replace("@", "-"), os.environ | {"PATH": path}
    with file_lock(cache / "mermaid.lock"):
        if not (folder / ".complete").exists():
            install = ["npm", "install", "--prefix", str(folder), "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run([*install, *PACKAGES], env=environment, check=True)
            (folder / ".complete").touch()
    script = Path(__file__).with_suffix(".mjs").read_text("utf-8")
    command = ["node", "--input-type=module", "--eval", script]
    done = subprocess.run(
        command, input=json.dumps(diagrams), cwd=folder, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
