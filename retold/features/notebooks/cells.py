"""Operations on the cells of a notebook."""

from retold.agents.notebooks import editing
from retold.features.arguments import Key
from retold.features.notebooks.shapes import NOTEBOOKS, Position, Source
from retold.features.operation import Call
from retold.features.paging import Cursor, Limit, Page, after, page
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey
from retold.features.work.commands import Command, command, reading
from retold.schemas.errors import InvalidInput
from retold.schemas.work.notebooks import Cell, CellType, Notebook

_ONE = "/notebooks/{notebook_id}/cells/{cell_id}"
_IDS = {"notebook_id": "…", "cell_id": "…"}


@NOTEBOOKS.route("POST /notebooks/{notebook_id}/cells", example={"notebook_id": "…", "source": "total = 6 * 7"})
@command
def add_cell(
    call: Command,
    notebook_id: Key,
    source: Source,
    *,
    type: CellType = "code",
    position: Position | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Cell:
    """Add a code or Markdown cell, at the end or at a `position`."""
    return call.run(lambda unit: editing.add_cell(unit, notebook_id, type, source, position))


@NOTEBOOKS.route(f"PATCH {_ONE}", example={**_IDS, "source": "total = 6 * 9"})
@command
def update_cell(
    call: Command,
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
    return call.run(
        lambda unit: editing.update_cell(unit, notebook_id, cell_id, type, source, position, expected_version)
    )


@NOTEBOOKS.route(f"DELETE {_ONE}", destructive=True, example=_IDS)
@command
def remove_cell(
    call: Command,
    notebook_id: Key,
    cell_id: Key,
    *,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Cell:
    """Take a cell out of its notebook.

    The log keeps it until the notebook is deleted.
    """
    return call.run(lambda unit: editing.remove_cell(unit, notebook_id, cell_id, expected_version))


@NOTEBOOKS.route("GET /notebooks/{notebook_id}/cells", example={"notebook_id": "…"})
def list_cells(call: Call, notebook_id: Key, *, cursor: Cursor | None = None, limit: Limit = 50) -> Page[Cell]:
    """List a notebook's cells in order, with their outputs."""
    with reading(call) as reader:
        order = reader.get(Notebook, notebook_id).cell_ids
        if last := after(cursor, 1):
            if last[0] not in order:
                raise InvalidInput("the cursor's cell is no longer in the notebook; list from the start")
            order = order[order.index(last[0]) + 1 :]
        # Erasing an entity may have taken some, so they are looked for before the page is cut.
        query = "SELECT cell_id FROM notebook_cells WHERE space = %s AND cell_id = ANY (%s)"
        standing = {each for (each,) in reader.connection.execute(query, (call.space, list(order)))}
        cells = reader.several(Cell, [each for each in order if each in standing][: limit + 1])
    return page(cells, limit, lambda cell: (cell.id,))


@NOTEBOOKS.route(f"GET {_ONE}", example=_IDS)
def get_cell(call: Call, notebook_id: Key, cell_id: Key) -> Cell:
    """A cell with the outputs of its last run."""
    with reading(call) as reader:
        editing.check_in(reader.get(Notebook, notebook_id), cell_id)
        return reader.get(Cell, cell_id)
