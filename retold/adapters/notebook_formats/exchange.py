"""Tells the two file formats apart, and turns stored notebooks into files."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Literal

from retold.adapters.notebook_formats import ipynb, markdown
from retold.adapters.notebook_formats.document import (
    MAX_OUTPUT_BYTES,
    Block,
    Document,
    fit_outputs,
    is_spec,
    merged_specs,
)
from retold.schemas.errors import InvalidInput
from retold.schemas.work.notebooks import Cell, Notebook

Format = Literal["ipynb", "markdown"]

_SUFFIXES: dict[str, Format] = {".ipynb": "ipynb", ".md": "markdown", ".markdown": "markdown"}


def format_of(path: str) -> Format:
    """No other file may be read or overwritten, so a root's source code and keys are safe."""
    if found := _SUFFIXES.get(PurePath(path).suffix.lower()):
        return found
    raise InvalidInput(f"the path {path!r:.200} must end in .ipynb, .md or .markdown")


def read(text: str, format: Format | None = None) -> Document:
    text = text.removeprefix("\ufeff")
    if not text.strip():
        raise InvalidInput("the notebook is empty; use create_notebook for a new one")
    is_json = format == "ipynb" or (format is None and re.match(r'\s*\{\s*["}]', text))
    return _within_limits(ipynb.read(text) if is_json else markdown.read(text))


def _within_limits(document: Document) -> Document:
    blocks, warnings, metadata = list[Block](), list(document.warnings), dict(document.metadata or {})
    for number, block in enumerate(document.blocks, 1):
        kept, cut = fit_outputs(block.outputs, MAX_OUTPUT_BYTES)
        blocks.append(replace(block, outputs=kept))
        if cut:
            warnings.append(f"cell {number}: output beyond {MAX_OUTPUT_BYTES // 1024} KiB was left out")
    if metadata.pop("widgets", None):  # it is often megabytes, and each change of the notebook would repeat it
        warnings.append("the saved state of widgets was left out")
    refused = [spec for spec in document.dependencies if not is_spec(spec)]
    warnings += [f"the dependency {spec!r:.80} is not a package's name, and was left out" for spec in refused]
    needs = merged_specs((), (spec for spec in document.dependencies if spec not in refused))
    return Document(document.title, tuple(blocks), needs, metadata or None, tuple(warnings))


def heading_of(document: Document) -> str | None:
    first = next((block.source for block in document.blocks if block.type == "markdown"), "")
    return found[1].strip() if (found := re.match(r"\s*# +(\S.*)", first)) else None


def write(notebook: Notebook, cells: Sequence[Cell], format: Format) -> str:
    blocks = tuple(
        Block(c.type, c.source, c.outputs, c.execution_count, c.ipynb_id or c.cell_id, c.metadata, c.attachments)
        for c in cells
    )
    document = Document(notebook.title, blocks, notebook.dependencies, notebook.metadata)
    return ipynb.write(document) if format == "ipynb" else markdown.write(document)
