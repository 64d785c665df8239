"""Decides changes to notebooks and their cells."""

from retold.agents.notebooks import packages
from retold.agents.notebooks.document import Block, Document
from retold.agents.work.unit_of_work import UnitOfWork, joined, missing
from retold.schemas.errors import InvalidInput, TooLarge
from retold.schemas.work.notebooks import (
    Cell,
    CellAdded,
    CellChanged,
    CellRan,
    CellRemoved,
    CellStatus,
    CellType,
    Notebook,
    NotebookChanged,
    NotebookCreated,
    Output,
)
from retold.schemas.work.thoughts import ThoughtChain

MAX_CELLS = 2000
_CELL_BYTES = 880 * 1024
_UNRUN = {"status": "idle", "outputs": (), "execution_count": None, "ran_at": None, "seconds": None}


def create(unit: UnitOfWork, title: str, document: Document, session_id: str | None) -> tuple[Notebook, list[Cell]]:
    if session_id:
        unit.get_for_update(ThoughtChain, session_id)
    _check_count(len(document.blocks))
    notebook_id = unit.new_id()
    cells = [_cell(unit, notebook_id, number, block) for number, block in enumerate(document.blocks, 1)]
    notebook = Notebook(
        stream_id=notebook_id,
        notebook_id=notebook_id,
        title=title,
        session_id=session_id,
        cell_ids=tuple(each.id for each in cells),
        dependencies=document.dependencies,
        execution_count=max((each.execution_count or 0 for each in cells), default=0),
        metadata=document.metadata,
        erased_with=joined(session_id),
    )
    return unit.put(NotebookCreated, notebook), [unit.put(CellAdded, each) for each in cells]


def _check_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise TooLarge(f"a notebook has at most {MAX_CELLS:,} cells; split it")


def _cell(unit: UnitOfWork, notebook_id: str, number: int, block: Block) -> Cell:
    cell = Cell(stream_id=notebook_id, cell_id=unit.new_id(), notebook_id=notebook_id, **vars(block))
    if len(cell.model_dump_json().encode()) > _CELL_BYTES:
        raise TooLarge(f"cell {number} is over 880 KiB; keep its images or data in files of their own")
    return cell


def _placed(order: tuple[str, ...], cell_id: str, position: int | None) -> tuple[str, ...]:
    others = [each for each in order if each != cell_id]
    if position is not None and position > len(others) + 1:
        raise InvalidInput(f"position is {position}, and the last place is {len(others) + 1}")
    others.insert(len(others) if position is None else position - 1, cell_id)
    return tuple(others)


def add_cell(unit: UnitOfWork, notebook_id: str, type: CellType, source: str, position: int | None) -> Cell:
    notebook = unit.get_for_update(Notebook, notebook_id)
    _check_count(len(notebook.cell_ids) + 1)
    cell = _cell(unit, notebook_id, position or len(notebook.cell_ids) + 1, Block(type, source))
    unit.put(NotebookChanged, notebook.replace(cell_ids=_placed(notebook.cell_ids, cell.id, position)))
    return unit.put(CellAdded, cell)


def check_in(notebook: Notebook, cell_id: str) -> None:
    if cell_id not in notebook.cell_ids:
        raise missing(Cell, cell_id)


def _held(unit: UnitOfWork, notebook_id: str, cell_id: str, expected_version: int | None) -> tuple[Notebook, Cell]:
    check_in(notebook := unit.get_for_update(Notebook, notebook_id), cell_id)
    return notebook, unit.get_for_update(Cell, cell_id, expected_version)


def update_cell(
    unit: UnitOfWork,
    notebook_id: str,
    cell_id: str,
    type: CellType | None,
    source: str | None,
    position: int | None,
    expected_version: int | None,
) -> Cell:
    """Outputs belong to the source that gave them, and go with it."""
    notebook, cell = _held(unit, notebook_id, cell_id, expected_version)
    if position and (order := _placed(notebook.cell_ids, cell_id, position)) != notebook.cell_ids:
        unit.put(NotebookChanged, notebook.replace(cell_ids=order))
    changed = cell.amended(type=type, source=source)
    return cell if changed == cell else unit.put(CellChanged, changed.replace(**_UNRUN))


def remove_cell(unit: UnitOfWork, notebook_id: str, cell_id: str, expected_version: int | None) -> Cell:
    notebook, cell = _held(unit, notebook_id, cell_id, expected_version)
    unit.put(NotebookChanged, notebook.replace(cell_ids=tuple(each for each in notebook.cell_ids if each != cell_id)))
    return unit.put(CellRemoved, cell.replace(removed=True))


def record_run(unit: UnitOfWork, ran: Cell, status: CellStatus, outputs: tuple[Output, ...], seconds: float) -> Cell:
    """If the cell was edited while it ran, the edit stands, and only the caller gets the outputs."""
    notebook, cell = _held(unit, ran.notebook_id, ran.id, None)
    count = unit.put(NotebookChanged, notebook.replace(execution_count=notebook.execution_count + 1)).execution_count
    outcome = {"status": status, "outputs": outputs, "execution_count": count, "ran_at": unit.now, "seconds": seconds}
    if (cell.type, cell.source) != (ran.type, ran.source):
        return ran.replace(**outcome)
    return unit.put(CellRan, cell.replace(**outcome))


def record_install(unit: UnitOfWork, notebook_id: str, specs: tuple[str, ...]) -> Notebook:
    notebook = unit.get_for_update(Notebook, notebook_id)
    needs = packages.merged(notebook.dependencies, specs)
    return (
        notebook if needs == notebook.dependencies else unit.put(NotebookChanged, notebook.replace(dependencies=needs))
    )
