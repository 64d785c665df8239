"""Operations on whole notebooks."""

from pathlib import Path, PurePath
from typing import Annotated

from pydantic import Field

from retold.adapters.notebook_formats import exchange
from retold.adapters.notebook_formats.exchange import Format
from retold.agents.notebooks import editing, packages
from retold.agents.notebooks.document import Document
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.admin.keys import Scope
from retold.features.arguments import Key
from retold.features.notebooks import files
from retold.features.notebooks.shapes import (
    NOTEBOOKS,
    ExportedNotebook,
    FilePath,
    LoadedNotebook,
    NotebookDetails,
    Packages,
    SessionId,
    outline,
)
from retold.features.operation import Call
from retold.features.paging import Cursor, Limit, Page
from retold.features.thinking.roots import folder_of
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Title
from retold.features.work.commands import Command, command, reading
from retold.features.work.erasing import erase_record
from retold.features.work.pages import page_of
from retold.schemas.errors import InvalidInput
from retold.schemas.work.notebooks import Cell, Notebook, NotebookChanged
from retold.streams.admin.erasure import Receipt

Content = Annotated[str, Field(min_length=1, max_length=files.MAX_BYTES, description="The text of the file")]


def _root(call: Call, session_id: str | None) -> Path:
    if not session_id:
        raise InvalidInput("a path needs the session_id of a thinking session that is bound to a root")
    return folder_of(call.system, call.space, call.access, session_id)


def whole(call: Call, notebook_id: str) -> tuple[Notebook, list[Cell]]:
    with reading(call) as reader:
        notebook = reader.get(Notebook, notebook_id)
        return notebook, reader.several(Cell, notebook.cell_ids)


@NOTEBOOKS.route("POST /notebooks", example={"title": "Latency by region"})
@command
def create_notebook(
    call: Command, title: Title, *, session_id: SessionId = None, idempotency_key: IdempotencyKey = None
) -> Notebook:
    """Start an empty Python notebook.

    One that is made in a thinking session is deleted with that session.
    """
    return call.run(lambda unit: editing.create(unit, title, Document(None, ()), session_id)[0])


@NOTEBOOKS.route("POST /notebooks/load", example={"content": "# Sums\n\n```python\nsum(range(10))\n```\n"})
@command
def load_notebook(
    call: Command,
    *,
    content: Content | None = None,
    path: FilePath | None = None,
    format: Format | None = None,
    title: Title | None = None,
    session_id: SessionId = None,
    idempotency_key: IdempotencyKey = None,
) -> LoadedNotebook:
    """Make a notebook from .ipynb or Markdown: from `content`, or from a `path` in the session's root.

    Nothing is run or installed.
    """
    if path and not content:
        document = exchange.read(files.read(_root(call, session_id), path), format or exchange.format_of(path))
    elif content and not path:
        document = exchange.read(content, format)
    else:
        raise InvalidInput("give either content or path")
    named = (
        title or (document.title or "").strip() or exchange.heading_of(document) or PurePath(path or "Untitled").stem
    )

    def decide(unit: UnitOfWork) -> LoadedNotebook:
        notebook, cells = editing.create(unit, named[:2000], document, session_id)
        return LoadedNotebook(notebook=notebook, cells=outline(cells), warnings=document.warnings)

    return call.run(decide)


@NOTEBOOKS.route("GET /notebooks")
def list_notebooks(call: Call, *, cursor: Cursor | None = None, limit: Limit = 50) -> Page[Notebook]:
    """List the notebooks, newest first."""
    with reading(call) as reader:
        return page_of(reader, Notebook, cursor=cursor, limit=limit)


@NOTEBOOKS.route("GET /notebooks/{notebook_id}", example={"notebook_id": "…"})
def get_notebook(call: Call, notebook_id: Key) -> NotebookDetails:
    """A notebook, with the first line and the status of each cell."""
    notebook, cells = whole(call, notebook_id)
    return NotebookDetails(notebook=notebook, cells=outline(cells))


@NOTEBOOKS.route("PATCH /notebooks/{notebook_id}", example={"notebook_id": "…", "title": "Latency, March"})
@command
def update_notebook(
    call: Command,
    notebook_id: Key,
    *,
    title: Title | None = None,
    dependencies: Packages | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Notebook:
    """Rename a notebook, or replace its list of dependencies without installing them."""
    fields = {"title": title, "dependencies": dependencies and packages.merged((), dependencies)}
    return call.run(
        lambda unit: unit.put(
            NotebookChanged, unit.get_for_update(Notebook, notebook_id, expected_version).amended(**fields)
        )
    )


@NOTEBOOKS.route(
    "POST /notebooks/{notebook_id}/export", scope=Scope.READ, example={"notebook_id": "…", "format": "markdown"}
)
def export_notebook(
    call: Call,
    notebook_id: Key,
    *,
    format: Format | None = None,
    path: FilePath | None = None,
    overwrite: bool = False,
    session_id: SessionId = None,
) -> ExportedNotebook:
    """Give a notebook as .ipynb or Markdown, or write it to a `path` in the session's root.

    The format follows the path, and is ipynb without one. A path needs the write scope.
    """
    notebook, cells = whole(call, notebook_id)
    if not path:
        return ExportedNotebook(format=format or "ipynb", content=exchange.write(notebook, cells, format or "ipynb"))
    call.access.check(call.space, Scope.WRITE)
    root, named = _root(call, session_id or notebook.session_id), exchange.format_of(path)
    if format not in (None, named):
        raise InvalidInput(f"the format is {format}, and the path ends as {named} does; leave the format out")
    written = files.write(root, path, exchange.write(notebook, cells, named), overwrite=overwrite)
    return ExportedNotebook(format=named, path=str(written))


@NOTEBOOKS.route("DELETE /notebooks/{notebook_id}", destructive=True, example={"notebook_id": "…"})
def delete_notebook(call: Call, notebook_id: Key) -> Receipt:
    """Erase a notebook for good: its cells and outputs, in the log too, and its folder."""
    return erase_record(call.system, call.space, Notebook, notebook_id)
