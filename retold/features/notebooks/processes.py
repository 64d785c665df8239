"""Runs a cell, or pip, in a notebook's folder, and makes outputs of whatever comes of it."""

import json
import re
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs
from pydantic import ValidationError

from retold.adapters.kernel import process
from retold.adapters.kernel.process import Limits
from retold.adapters.notebook_formats.document import failure, fit_outputs, stream
from retold.adapters.notebook_formats.ipynb import storable
from retold.features.notebooks.folders import Folder
from retold.schemas.base import Frozen
from retold.schemas.errors import Conflict, Misconfigured
from retold.schemas.work.notebooks import Cell, CellStatus, Notebook, Output

_UNCHANGED = "The variables stay as they were before this cell"

_TO_REACH_THE_INDEX = re.compile(
    r"PIP_((EXTRA_)?INDEX_URL|NO_INDEX|FIND_LINKS|TRUSTED_HOST|(CLIENT_)?CERT|PROXY|CONFIG_FILE|(DEFAULT_)?TIMEOUT)"
    r"|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE",
    re.IGNORECASE,
)
# Wheels only: building a package would run its code, with the index's credentials in the environment.
_INSTALL = ("install", "--only-binary=:all:", "--no-input", "--no-cache-dir", "--disable-pip-version-check")
_SHOWN = 4000


class _Report(Frozen):
    outputs: tuple[Output, ...]
    cut: bool = False
    variables: tuple[str, ...] | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outcome:
    status: CellStatus
    outputs: tuple[Output, ...]
    seconds: float
    variables: tuple[str, ...] | None
    notes: tuple[str, ...]


def run_code(folder: Folder, notebook: Notebook, cell: Cell, limits: Limits, *, fresh: bool) -> Outcome:
    if not (pickler := find_spec("cloudpickle")):
        raise Misconfigured("running cells needs cloudpickle; install Retold again with its dependencies")
    order, answer, saved = (folder.path / name for name in ("order.json", "report.json", "variables.pickle"))
    for stale in (order, answer, saved) if fresh else (order, answer):
        stale.unlink(missing_ok=True)
    (folder.cells_run / cell.id).touch()
    name = f"<cell {notebook.cell_ids.index(cell.id) + 1}>"
    asked = {"source": cell.source, "name": name, "limit": limits.output, "cloudpickle": pickler.origin}
    order.write_text(json.dumps(asked))
    kernel = [str(folder.python), "-I", "-u", "-X", "utf8", str(process.INSIDE / "kernel.py")]
    ended = process.run([*kernel, order, answer, saved], folder.files, folder.environment(), limits)
    report = _read(answer, limits) or _Report(outputs=(_why_not(ended, limits),))
    printed = [stream(*chunk) for chunk in ended.printed]
    kept, _ = fit_outputs([*printed, *report.outputs], limits.output, cut=ended.cut or report.cut)
    errors = [output.ename for output in report.outputs if output.output_type == "error"]
    status: CellStatus = "ok" if not errors else "timeout" if ended.code is None else "error"
    notes = (*report.notes, *_hints(folder, notebook, errors, limits))
    return Outcome(status, kept, round(ended.seconds, 3), report.variables, notes)


def _read(path: Path, limits: Limits) -> _Report | None:
    """The cell's own process wrote it, so nothing about it is taken on trust."""
    try:
        if path.is_file() and path.stat().st_size < 64 * limits.output + 1_000_000:
            return _Report.model_validate(storable(json.loads(path.read_bytes())))
    except (OSError, ValueError, ValidationError, RecursionError):
        pass
    return None


def _why_not(ended: process.Ended, limits: Limits) -> Output:
    if ended.code is None:
        said = f"the cell was stopped after {limits.seconds:g} s; RETOLD_NOTEBOOK_TIMEOUT is the most it may take"
        return failure("TimeoutError", f"{said}. {_UNCHANGED}")
    number = -ended.code if ended.code < 0 else ended.code - 128
    how = f"by {signal.Signals(number).name}" if number in set(signal.Signals) else f"with the code {ended.code}"
    return failure("ProcessEnded", f"the cell's process ended {how}. {_UNCHANGED}")


def _hints(folder: Folder, notebook: Notebook, errors: list[str | None], limits: Limits) -> list[str]:
    if "MemoryError" in errors:
        return [f"a cell may use {limits.memory // 2**20} MB; RETOLD_NOTEBOOK_MEMORY_MB sets that"]
    if "ModuleNotFoundError" not in errors:
        return []
    if notebook.dependencies and not folder.installed.exists():
        return ["the notebook's dependencies are not installed here; call install_dependencies with no packages"]
    return ["the notebook has an environment of its own; add packages to it with install_dependencies"]


def install(folder: Folder, specs: Sequence[str], limits: Limits, environment: Mapping[str, str]) -> str:
    """Returns the end of what pip said."""
    with TemporaryDirectory(dir=folder.path) as empty:  # pip is to find no project and no settings that a cell wrote
        given = folder.environment() | {"HOME": empty, "TMPDIR": empty} | _for_pip(environment)
        limits, pip = replace(limits, output=2**20), [sys.executable, "-I", "-m", "pip", "--python", str(folder.python)]
        if not find_spec("pip"):  # as after `uv tool install`
            pip = [str(folder.python), "-I", "-m", "pip"]
            _step([str(folder.python), "-I", "-m", "ensurepip"], Path(empty), given, limits)
        said = _step([*pip, *_INSTALL, "--progress-bar=off", "--", *specs], Path(empty), given, limits)
    folder.installed.write_text("\n".join(specs))
    return said


def _for_pip(environment: Mapping[str, str]) -> dict[str, str]:
    """The user's own pip.conf is named, since HOME no longer leads to it."""
    files = platformdirs.user_config_path("pip") / "pip.conf", Path.home() / ".pip" / "pip.conf"
    own = next(({"PIP_CONFIG_FILE": str(file)} for file in files if file.is_file()), {})
    return own | {name: value for name, value in environment.items() if _TO_REACH_THE_INDEX.fullmatch(name)}


def _step(command: Sequence[str], folder: Path, environment: Mapping[str, str], limits: Limits) -> str:
    ended = process.run(command, folder, environment, limits)
    # An index's address may hold a token, also in its path.
    said = re.sub(r"\bhttps?://\S+", "[URL]", "".join(text for _, text in ended.printed))[-_SHOWN:].strip()
    if ended.code is None:
        raise Conflict(f"pip was stopped after {limits.seconds:g} s; RETOLD_NOTEBOOK_INSTALL_TIMEOUT sets that")
    if ended.code:
        cause = " ".join(line for line in said.splitlines() if line.startswith("ERROR")) or said[-500:]
        raise Conflict(f"pip, which takes wheels only here, failed: {cause}")
    return said
