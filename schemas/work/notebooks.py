"""Python notebooks and their cells."""

from typing import Literal

from pydantic import AwareDatetime, Field, JsonValue

from retold.schemas.base import Frozen
from retold.schemas.work.record import Change, Record

CellType = Literal["code", "markdown", "raw"]
CellStatus = Literal["idle", "ok", "error", "timeout"]


class Output(Frozen):
    """As in an .ipynb file: a stream has `name` and `text`, a result or a display `data`, and an error the rest."""

    output_type: Literal["stream", "execute_result", "display_data", "error"]
    name: str | None = None
    text: str | None = None
    data: dict[str, JsonValue] | None = None
    metadata: dict[str, JsonValue] | None = None
    ename: str | None = None
    evalue: str | None = None
    traceback: tuple[str, ...] | None = None


class Notebook(Record):
    """Python notebooks."""

    NOUN, TABLE, KEY = "notebook", "notebooks", "notebook_id"

    notebook_id: str = Field(description="The notebook")
    title: str = Field(description="What it is called")
    session_id: str | None = Field(default=None, description="The thinking session in which it was made")
    cell_ids: tuple[str, ...] = Field(default=(), description="Its cells, in order")
    dependencies: tuple[str, ...] = Field(default=(), description="The packages that it needs, as pip takes them")
    execution_count: int = Field(default=0, description="How many times a cell of it has been run")
    metadata: dict[str, JsonValue] | None = Field(default=None, description="Of the .ipynb file that it came from")


class NotebookCreated(Change):
    NAME = "notebook.created"
    record: Notebook


class NotebookChanged(Change):
    NAME = "notebook.changed"
    record: Notebook


class Cell(Record):
    """The cells of notebooks, each with the outputs of its last run. The notebook's `cell_ids` has their order."""

    NOUN, TABLE, KEY = "cell", "notebook_cells", "cell_id"
    INDEXES = ("notebook_id",)

    cell_id: str = Field(description="The cell")
    notebook_id: str = Field(description="Its notebook")
    type: CellType = Field(description="code, markdown or raw")
    source: str = Field(description="Its code or text")
    status: CellStatus = Field(default="idle", description="idle until this source is run; then ok, error or timeout")
    outputs: tuple[Output, ...] = Field(default=(), description="What its last run gave, as in an .ipynb file")
    execution_count: int | None = Field(default=None, description="Which of the notebook's runs that was")
    ran_at: AwareDatetime | None = Field(default=None, description="When that run ended")
    seconds: float | None = Field(default=None, description="How long it took")
    removed: bool = Field(default=False, description="Whether it was taken out of the notebook")
    ipynb_id: str | None = Field(default=None, description="Its id in the .ipynb file that it came from")
    metadata: dict[str, JsonValue] | None = Field(default=None, description="Its metadata in that file")
    attachments: dict[str, JsonValue] | None = Field(default=None, description="The images that its Markdown shows")


class CellAdded(Change):
    NAME = "cell.added"
    record: Cell


class CellChanged(Change):
    NAME = "cell.changed"
    record: Cell


class CellRan(Change):
    NAME = "cell.ran"
    record: Cell


class CellRemoved(Change):
    NAME = "cell.removed"
    record: Cell
