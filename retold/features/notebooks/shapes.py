"""What the operations on notebooks take and give."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import AfterValidator, Field

from retold.adapters.notebook_formats.document import checked_spec
from retold.adapters.notebook_formats.exchange import Format
from retold.features.arguments import Key
from retold.features.operation import Part
from retold.schemas.base import Frozen
from retold.schemas.work.notebooks import Cell, CellStatus, CellType, Notebook

MAX_CELLS = 2000

NOTEBOOKS = Part("Notebooks")

Source = Annotated[str, Field(max_length=100_000, description="Python, or Markdown for a markdown cell")]
Position = Annotated[int, Field(ge=1, le=MAX_CELLS, description="Its place in the notebook, from 1")]
FilePath = Annotated[
    str, Field(min_length=1, max_length=1000, description="An .ipynb or .md file in the session's root")
]
SessionId = Annotated[Key | None, Field(description="A thinking session")]
Packages = Annotated[
    tuple[Annotated[str, Field(min_length=1, max_length=200), AfterValidator(checked_spec)], ...],
    Field(max_length=100, description="Such as `pandas>=2`"),
]


class CellOutline(Frozen):
    position: int
    cell_id: str
    type: CellType
    status: CellStatus
    first_line: str


def outline(cells: Sequence[Cell]) -> list[CellOutline]:
    return [
        CellOutline(
            position=position,
            cell_id=cell.id,
            type=cell.type,
            status=cell.status,
            first_line=cell.source.strip().partition("\n")[0][:100],
        )
        for position, cell in enumerate(cells, 1)
    ]


class NotebookDetails(Frozen):
    notebook: Notebook
    cells: list[CellOutline]


class LoadedNotebook(NotebookDetails):
    warnings: tuple[str, ...]


class ExportedNotebook(Frozen):
    """It has `path` if it was written to a file, and else `content`."""

    format: Format
    content: str | None = None
    path: str | None = None


class CellRun(Frozen):
    """`variables` are those that the next cell will have. It is null if the run was cut short, and changed none."""

    cell: Cell
    variables: tuple[str, ...] | None
    notes: tuple[str, ...]


class NotebookRun(Frozen):
    """`runs` ends with the first cell that failed, if one did."""

    status: CellStatus
    runs: list[CellRun]


class Installation(Frozen):
    notebook: Notebook
    output: str
