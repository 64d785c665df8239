"""Operations that run code, each of which the operator must turn on."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from retold.adapters.kernel.process import Limits
from retold.adapters.notebook_formats.document import merged_specs
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.arguments import Key
from retold.features.notebooks.cells import get_cell, lock_cell
from retold.features.notebooks.folders import Folder, locked_folder
from retold.features.notebooks.notebooks import with_cells
from retold.features.notebooks.processes import install, run_code
from retold.features.notebooks.shapes import NOTEBOOKS, CellRun, Installation, NotebookRun, Packages
from retold.features.operation import Call
from retold.features.work.arguments import IdempotencyKey
from retold.features.work.commands import Command, command, reading
from retold.projections.work.records import Reader
from retold.schemas.errors import Forbidden, InvalidInput
from retold.schemas.work.notebooks import Cell, CellRan, CellStatus, Notebook, NotebookChanged, Output

Timeout = Annotated[float | None, Field(gt=0, le=86_400, description="Seconds for a cell, up to the operator's limit")]


def _notebook(call: Call, notebook_id: str) -> Notebook:
    with reading(call) as reader:
        return reader.get(Notebook, notebook_id)


def _limits(call: Call, timeout: float | None) -> Limits:
    if not call.system.settings.notebook_run:
        raise Forbidden("running cells is off; the operator turns it on with RETOLD_NOTEBOOK_RUN=on")
    limits = Limits.of(call.system.settings)
    return replace(limits, seconds=min(limits.seconds, timeout or limits.seconds))


def _run(call: Command, folder: Folder, notebook_id: str, cell_id: str, limits: Limits, fresh: bool) -> CellRun:
    cell = get_cell(call, notebook_id, cell_id)
    if cell.type != "code":
        raise InvalidInput(f"the cell is {cell.type}, and only a code cell can be run")
    outcome = run_code(folder, _notebook(call, notebook_id), cell, limits, fresh=fresh)

    def decide(unit: UnitOfWork) -> CellRun:
        ran = _record_run(unit, cell, outcome.status, outcome.outputs, outcome.seconds)
        return CellRun(cell=ran, variables=outcome.variables, notes=outcome.notes)

    return call.run(decide)


@NOTEBOOKS.route(
    "POST /notebooks/{notebook_id}/cells/{cell_id}/run", destructive=True, example={"notebook_id": "…", "cell_id": "…"}
)
@command
def run_cell(
    call: Command,
    notebook_id: Key,
    cell_id: Key,
    *,
    fresh: Annotated[bool, Field(description="Forget the notebook's variables first")] = False,
    timeout: Timeout = None,
    idempotency_key: IdempotencyKey = None,
) -> CellRun:
    """Run a code cell with the variables that earlier runs have left. It needs RETOLD_NOTEBOOK_RUN.

    An exception or a timeout is the cell's `status`, and no error of the call.
    """
    limits, patience = _limits(call, timeout), _limits(call, None).seconds + 5
    with locked_folder(call.system, call.space, _notebook(call, notebook_id), patience) as folder:
        # A retry may have waited here for its own first attempt, and must not run the code again.
        with call.system.database.connection() as connection:
            earlier: CellRun | None = call.once.answered(Reader(connection, call.space)) if call.once else None
        return earlier or _run(call, folder, notebook_id, cell_id, limits, fresh)


@NOTEBOOKS.route("POST /notebooks/{notebook_id}/run", destructive=True, example={"notebook_id": "…"})
def run_notebook(call: Call, notebook_id: Key, *, timeout: Timeout = None) -> NotebookRun:
    """Forget the variables and run all code cells in order, until one fails. It needs RETOLD_NOTEBOOK_RUN."""
    limits, patience, runs = _limits(call, timeout), _limits(call, None).seconds + 5, list[CellRun]()
    notebook, cells = with_cells(call, notebook_id)
    each_cell = Command(call.system, call.space, call.access)
    with locked_folder(call.system, call.space, notebook, patience) as folder:
        for cell in (cell for cell in cells if cell.type == "code"):
            runs.append(_run(each_cell, folder, notebook_id, cell.id, limits, fresh=not runs))
            if runs[-1].cell.status != "ok":
                break
    return NotebookRun(status=runs[-1].cell.status if runs else "ok", runs=runs)


@NOTEBOOKS.route(
    "POST /notebooks/{notebook_id}/dependencies",
    destructive=True,
    example={"notebook_id": "…", "packages": ["pandas>=2"]},
)
@command
def install_dependencies(
    call: Command, notebook_id: Key, packages: Packages = (), *, idempotency_key: IdempotencyKey = None
) -> Installation:
    """Install the notebook's dependencies and these packages in its environment. It needs RETOLD_NOTEBOOK_INSTALL."""
    if not (settings := call.system.settings).notebook_install:
        raise Forbidden("installing packages is off; the operator turns it on with RETOLD_NOTEBOOK_INSTALL=on")
    limits, notebook = Limits.of(settings, installing=True), _notebook(call, notebook_id)
    if not (specs := merged_specs(notebook.dependencies, packages)):
        raise InvalidInput("the notebook lists no dependencies; name some packages")
    with locked_folder(call.system, call.space, notebook, limits.seconds) as folder:
        said = install(folder, specs, limits, settings.environment.shell)
        return call.run(lambda unit: Installation(notebook=_record_install(unit, notebook_id, packages), output=said))


def _record_run(unit: UnitOfWork, ran: Cell, status: CellStatus, outputs: tuple[Output, ...], seconds: float) -> Cell:
    """If the cell was edited while it ran, the edit stands, and only the caller gets the outputs."""
    notebook, cell = lock_cell(unit, ran.notebook_id, ran.id, None)
    count = unit.put(NotebookChanged, notebook.replace(execution_count=notebook.execution_count + 1)).execution_count
    outcome = {"status": status, "outputs": outputs, "execution_count": count, "ran_at": unit.now, "seconds": seconds}
    if (cell.type, cell.source) != (ran.type, ran.source):
        return ran.replace(**outcome)
    return unit.put(CellRan, cell.replace(**outcome))


def _record_install(unit: UnitOfWork, notebook_id: str, specs: tuple[str, ...]) -> Notebook:
    notebook = unit.get_for_update(Notebook, notebook_id)
    needs = merged_specs(notebook.dependencies, specs)
    return (
        notebook if needs == notebook.dependencies else unit.put(NotebookChanged, notebook.replace(dependencies=needs))
    )
