"""Operations on whole notebooks, whose files are read and written inside a root and nowhere else."""

import codecs
import os
import secrets
import shutil
from pathlib import Path, PurePath
from typing import Annotated

from pydantic import Field

from retold.adapters.notebook_formats import exchange
from retold.adapters.notebook_formats.document import Document, merged_specs
from retold.adapters.notebook_formats.exchange import Format
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.features.arguments import Key
from retold.features.notebooks.cells import check_cell_count, new_cell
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
from retold.features.operation import Call, Scope
from retold.features.paging import Cursor, Limit, Page
from retold.features.thinking.roots import folder_of
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Title
from retold.features.work.commands import Command, command, erase_record, page_of, query, reading, transaction
from retold.projections.work.records import Reader
from retold.schemas.errors import Conflict, Forbidden, InvalidInput, NotFound, TooLarge
from retold.schemas.work.notebooks import Cell, CellAdded, Notebook, NotebookChanged, NotebookCreated
from retold.schemas.work.thoughts import ThoughtChain
from retold.streams.admin.erasure import Receipt

_MAX_FILE_BYTES = 32 * 1024 * 1024

Content = Annotated[str, Field(min_length=1, max_length=_MAX_FILE_BYTES, description="The text of the file")]


def _root(call: Call, session_id: str | None) -> Path:
    if not session_id:
        raise InvalidInput("a path needs the session_id of a thinking session that is bound to a root")
    return folder_of(call.system, call.space, call.access, session_id)


def with_cells(call: Call, notebook_id: str) -> tuple[Notebook, list[Cell]]:
    with reading(call) as reader:
        notebook = reader.get(Notebook, notebook_id)
        return notebook, reader.several(Cell, notebook.cell_ids)


@NOTEBOOKS.route("POST /notebooks", example={"title": "Latency by region"})
@transaction
def create_notebook(
    unit: UnitOfWork, title: Title, *, session_id: SessionId = None, idempotency_key: IdempotencyKey = None
) -> Notebook:
    """Start an empty Python notebook.

    One that is made in a thinking session is deleted with that session.
    """
    return _create(unit, title, Document(None, ()), session_id)[0]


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
        document = exchange.read(_read_file(_root(call, session_id), path), format or exchange.format_of(path))
    elif content and not path:
        document = exchange.read(content, format)
    else:
        raise InvalidInput("give either content or path")
    named = (
        title or (document.title or "").strip() or exchange.heading_of(document) or PurePath(path or "Untitled").stem
    )

    def decide(unit: UnitOfWork) -> LoadedNotebook:
        notebook, cells = _create(unit, named[:2000], document, session_id)
        return LoadedNotebook(notebook=notebook, cells=outline(cells), warnings=document.warnings)

    return call.run(decide)


@NOTEBOOKS.route("GET /notebooks")
@query
def list_notebooks(reader: Reader, *, cursor: Cursor | None = None, limit: Limit = 50) -> Page[Notebook]:
    """List the notebooks, newest first."""
    return page_of(reader, Notebook, cursor, limit)


@NOTEBOOKS.route("GET /notebooks/{notebook_id}", example={"notebook_id": "…"})
def get_notebook(call: Call, notebook_id: Key) -> NotebookDetails:
    """A notebook, with the first line and the status of each cell."""
    notebook, cells = with_cells(call, notebook_id)
    return NotebookDetails(notebook=notebook, cells=outline(cells))


@NOTEBOOKS.route("PATCH /notebooks/{notebook_id}", example={"notebook_id": "…", "title": "Latency, March"})
@transaction
def update_notebook(
    unit: UnitOfWork,
    notebook_id: Key,
    *,
    title: Title | None = None,
    dependencies: Packages | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Notebook:
    """Rename a notebook, or replace its list of dependencies without installing them."""
    fields = {"title": title, "dependencies": dependencies and merged_specs((), dependencies)}
    return unit.put(NotebookChanged, unit.get_for_update(Notebook, notebook_id, expected_version).amended(**fields))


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
    notebook, cells = with_cells(call, notebook_id)
    if not path:
        return ExportedNotebook(format=format or "ipynb", content=exchange.write(notebook, cells, format or "ipynb"))
    call.access.check(call.space, Scope.WRITE)
    root, named = _root(call, session_id or notebook.session_id), exchange.format_of(path)
    if format not in (None, named):
        raise InvalidInput(f"the format is {format}, and the path ends as {named} does; leave the format out")
    written = _write_file(root, path, exchange.write(notebook, cells, named), overwrite=overwrite)
    return ExportedNotebook(format=named, path=str(written))


@NOTEBOOKS.route("DELETE /notebooks/{notebook_id}", destructive=True, example={"notebook_id": "…"})
def delete_notebook(call: Call, notebook_id: Key) -> Receipt:
    """Erase a notebook for good: its cells and outputs, in the log too, and its folder."""
    return erase_record(call.system, call.space, Notebook, notebook_id)


def _create(unit: UnitOfWork, title: str, document: Document, session_id: str | None) -> tuple[Notebook, list[Cell]]:
    if session_id:
        unit.get_for_update(ThoughtChain, session_id)
    check_cell_count(len(document.blocks))
    notebook_id = unit.new_id()
    cells = [new_cell(unit, notebook_id, number, block) for number, block in enumerate(document.blocks, 1)]
    notebook = Notebook(
        stream_id=notebook_id,
        notebook_id=notebook_id,
        title=title,
        session_id=session_id,
        cell_ids=tuple(cell.id for cell in cells),
        dependencies=document.dependencies,
        execution_count=max((cell.execution_count or 0 for cell in cells), default=0),
        metadata=document.metadata,
        erased_with=joined(session_id),
    )
    return unit.put(NotebookCreated, notebook), [unit.put(CellAdded, cell) for cell in cells]


def _inside(root: Path, path: str) -> Path:
    """With its links and `..` resolved. The refusal is the same whether or not the file exists."""
    resolved = Path(os.path.realpath(root / path))
    if not resolved.is_relative_to(root):
        raise Forbidden(f"the path {path!r:.200} leads out of the session's root")
    exchange.format_of(resolved.name)  # a link may have one name and its target another
    return resolved


def _read_file(root: Path, path: str) -> str:
    file = _inside(root, path)
    try:
        if not file.is_file():
            raise NotFound(f"the session's root has no file {path!r:.200}")
        if file.stat().st_size > _MAX_FILE_BYTES:
            raise TooLarge(f"{path!r:.200} is over {_MAX_FILE_BYTES // 2**20} MiB; clear its outputs")
        data = file.read_bytes()
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8")
    except OSError as error:
        raise InvalidInput(f"cannot read {path!r:.200}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InvalidInput(f"line {line} of {path!r:.200} is not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise InvalidInput(f"{path!r:.200} holds NUL bytes, so it is not UTF-8 text; save it as UTF-8")
    return text


def _write_file(root: Path, path: str, text: str, *, overwrite: bool) -> Path:
    """Whole or not at all."""
    file = _inside(root, path)
    draft = file.with_name(f".retold-{secrets.token_hex(8)}")
    try:
        if (existed := file.exists()) and not overwrite:
            raise Conflict(f"{path!r:.200} exists; give another path, or overwrite")
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(text.encode())
            if existed:
                shutil.copymode(file, draft)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot write {path!r:.200}: {error.strerror}") from None
    return file
