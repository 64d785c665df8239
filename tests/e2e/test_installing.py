"""A wheel and a git URL, each installed outside the checkout, run the demo."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from retold.settings import Settings

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.long_after(1)
def test_an_installed_copy_runs_the_demo(source, open_folder):
    copy, target = open_folder / "copy", open_folder / "installed"
    shutil.copytree(ROOT, copy, symlinks=True, ignore=shutil.ignore_patterns(".*", "__pycache__", "tests"))
    pip = (sys.executable, "-m", "pip", "--quiet")
    if source == "wheel":
        run(*pip, "wheel", "--no-deps", "--wheel-dir", open_folder, copy)
        [package] = open_folder.glob("retold-*.whl")
    else:
        for step in (("init",), ("add", "."), ("commit", "--message", "Copy")):
            run("git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *step, cwd=copy)
        package = f"git+{copy.as_uri()}"
    run(*pip, "install", "--no-deps", "--target", target, package)
    shutil.rmtree(copy)

    # The dependencies are this environment's; the package is the installed one, which comes first on the path.
    own = {
        "PYTHONPATH": str(target),
        "RETOLD_HOME": str(open_folder / "home"),
        "RETOLD_CACHE": str(Settings.load().cache),
    }
    options = {"env": os.environ | own, "cwd": open_folder}
    assert run(sys.executable, "-c", "import retold.schemas as s; print(s.__file__)", **options).startswith(str(target))
    try:
        assert "Masha (wife)" in run(target / "bin" / "retold", "demo", **options)
    finally:
        run(target / "bin" / "retold", "stop", **options)
