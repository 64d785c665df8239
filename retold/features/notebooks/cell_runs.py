"""Runs a cell in its notebook's folder, and makes outputs of whatever comes of it."""

import json
import signal
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from pydantic import ValidationError

from retold.adapters.kernel import process
from retold.adapters.kernel.limits import Limits
from retold.adapters.notebook_formats.ipynb import storable
from retold.agents.notebooks import outputs
from retold.features.notebooks.folders import Folder
from retold.schemas.base import Frozen
from retold.schemas.errors import Misconfigured
from retold.schemas.work.notebooks import Cell, CellStatus, Notebook, Output

_UNCHANGED = "The variables stay as they were before this cell"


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


def run(folder: Folder, notebook: Notebook, cell: Cell, limits: Limits, *, fresh: bool) -> Outcome:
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
    printed = [outputs.stream(*each) for each in ended.printed]
    kept, _ = outputs.fitted([*printed, *report.outputs], limits.output, cut=ended.cut or report.cut)
    errors = [each.ename for each in report.outputs if each.output_type == "error"]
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
        return outputs.failure("TimeoutError", f"{said}. {_UNCHANGED}")
    number = -ended.code if ended.code < 0 else ended.code - 128
    how = f"by {signal.Signals(number).name}" if number in set(signal.Signals) else f"with the code {ended.code}"
    return outputs.failure("ProcessEnded", f"the cell's process ended {how}. {_UNCHANGED}")


def _hints(folder: Folder, notebook: Notebook, errors: list[str | None], limits: Limits) -> list[str]:
    if "MemoryError" in errors:
        return [f"a cell may use {limits.memory // 2**20} MB; RETOLD_NOTEBOOK_MEMORY_MB sets that"]
    if "ModuleNotFoundError" not in errors:
        return []
    if notebook.dependencies and not folder.installed.exists():
        return ["the notebook's dependencies are not installed here; call install_dependencies with no packages"]
    return ["the notebook has an environment of its own; add packages to it with install_dependencies"]
