"""Adding, changing, removing and reading the cells of a notebook."""

from retold.adapters.notebook_formats.document import Block
from retold.agents.work.unit_of_work import UnitOfWork, missing
from retold.features.arguments import Key
from retold.features.notebooks.shapes import MAX_CELLS, NOTEBOOKS, Position, Source
from retold.features.paging import Cursor, Limit, Page, after, page
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey
from retold.features.work.commands import query, transaction
from retold.projections.work.records import Reader
from retold.schemas.errors import InvalidInput, TooLarge
from retold.schemas.work.notebooks import Cell, CellAdded, CellChanged, CellRemoved, CellType, Notebook, NotebookChanged

_ONE = "/notebooks/{notebook_id}/cells/{cell_id}"
_IDS = {"notebook_id": "…", "cell_id": "…"}
_CELL_BYTES = 880 * 1024
_UNRUN = {"status": "idle", "outputs": (), "execution_count": None, "ran_at": None, "seconds": None}


@NOTEBOOKS.route("POST /notebooks/{notebook_id}/cells", example={"notebook_id": "…", "source": "total = 6 * 7"})
@transaction
def add_cell(
    unit: UnitOfWork,
    notebook_id: Key,
    source: Source,
    *,
    type: CellType = "code",
    position: Position | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Cell:
    """Add a code or Markdown cell, at the end or at a `position`."""
    notebook = unit.get_for_update(Notebook, notebook_id)
    check_cell_count(len(notebook.cell_ids) + 1)
    cell = new_cell(unit, notebook_id, position or len(notebook.cell_ids) + 1, Block(type, source))
    unit.put(NotebookChanged, notebook.replace(cell_ids=_placed(notebook.cell_ids, cell.id, position)))
    return unit.put(CellAdded, cell)


@NOTEBOOKS.route(f"PATCH {_ONE}", example={**_IDS, "source": "total = 6 * 9"})
@transaction
def update_cell(
    unit: UnitOfWork,
    notebook_id: Key,
    cell_id: Key,
    *,
    source: Source | None = None,
    type: CellType | None = None,
    position: Position | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Cell:
    """Change a cell's source or type, which clears its outputs, or move it."""
    notebook, cell = lock_cell(unit, notebook_id, cell_id, expected_version)
    if position and (order := _placed(notebook.cell_ids, cell_id, position)) != notebook.cell_ids:
        unit.put(NotebookChanged, notebook.replace(cell_ids=order))
    # Outputs belong to the source that gave them, and go with it.
    changed = cell.amended(type=type, source=source)
    return cell if changed == cell else unit.put(CellChanged, changed.replace(**_UNRUN))


@NOTEBOOKS.route(f"DELETE {_ONE}", destructive=True, example=_IDS)
@transaction
def remove_cell(
    unit: UnitOfWork,
    notebook_id: Key,
    cell_id: Key,
    *,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Cell:
    """Take a cell out of its notebook.

    The log keeps it until the notebook is deleted.
    """
    notebook, cell = lock_cell(unit, notebook_id, cell_id, expected_version)
    unit.put(
        NotebookChanged, notebook.replace(cell_ids=tuple(other for other in notebook.cell_ids if other != cell_id))
    )
    return unit.put(CellRemoved, cell.replace(removed=True))


@NOTEBOOKS.route("GET /notebooks/{notebook_id}/cells", example={"notebook_id": "…"})
@query
def list_cells(reader: Reader, notebook_id: Key, *, cursor: Cursor | None = None, limit: Limit = 50) -> Page[Cell]:
    """List a notebook's cells in order, with their outputs."""
    order = reader.get(Notebook, notebook_id).cell_ids
    if last := after(cursor, 1):
        if last[0] not in order:
            raise InvalidInput("the cursor's cell is no longer in the notebook; list from the start")
        order = order[order.index(last[0]) + 1 :]
    # Erasing an entity may have taken some, so they are looked for before the page is cut.
    existing = reader.existing(Cell, order)
    cells = reader.several(Cell, [cell_id for cell_id in order if cell_id in existing][: limit + 1])
    return page(cells, limit, lambda cell: (cell.id,))


@NOTEBOOKS.route(f"GET {_ONE}", example=_IDS)
@query
def get_cell(reader: Reader, notebook_id: Key, cell_id: Key) -> Cell:
    """A cell with the outputs of its last run."""
    check_in(reader.get(Notebook, notebook_id), cell_id)
    return reader.get(Cell, cell_id)


def check_cell_count(cells: int) -> None:
    if cells > MAX_CELLS:
        raise TooLarge(f"a notebook has at most {MAX_CELLS:,} cells; split it")


def new_cell(unit: UnitOfWork, notebook_id: str, number: int, block: Block) -> Cell:
    cell = Cell(stream_id=notebook_id, cell_id=unit.new_id(), notebook_id=notebook_id, **vars(block))
    if len(cell.model_dump_json().encode()) > _CELL_BYTES:
        raise TooLarge(f"cell {number} is over 880 KiB; keep its images or data in files of their own")
    return cell


def _placed(order: tuple[str, ...], cell_id: str, position: int | None) -> tuple[str, ...]:
    others = [other for other in order if other != cell_id]
    if position is not None and position > len(others) + 1:
        raise InvalidInput(f"position is {position}, and the last place is {len(others) + 1}")
    others.insert(len(others) if position is None else position - 1, cell_id)
    return tuple(others)


def check_in(notebook: Notebook, cell_id: str) -> None:
    if cell_id not in notebook.cell_ids:
        raise missing(Cell, cell_id)


def lock_cell(unit: UnitOfWork, notebook_id: str, cell_id: str, expected_version: int | None) -> tuple[Notebook, Cell]:
    check_in(notebook := unit.get_for_update(Notebook, notebook_id), cell_id)
    return notebook, unit.get_for_update(Cell, cell_id, expected_version)
