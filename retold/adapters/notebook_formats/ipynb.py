"""Reads and writes Jupyter's .ipynb. nbformat is slow to import, so it is imported on use."""

import json
import re
from math import isfinite
from typing import Any

from pydantic import ValidationError

from retold.adapters.notebook_formats.document import Block, Document
from retold.schemas.errors import InvalidInput
from retold.schemas.storable import storable as storable_text
from retold.schemas.work.notebooks import Output

_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_DEEPEST = 64


def storable(value: Any, depth: int = 0) -> Any:
    """What JSON can spell and Postgres cannot keep becomes U+FFFD, null or a string."""
    if depth > _DEEPEST:
        raise RecursionError
    match value:
        case str():
            return storable_text(value)
        case dict():
            return {storable(key): storable(item, depth + 1) for key, item in value.items()}
        case list():
            return [storable(item, depth + 1) for item in value]
        case float() if not isfinite(value):
            return None
        case int() if not -(2**63) <= value < 2**63:
            return str(value)
    return value


def read(text: str) -> Document:
    node = _version_4(_parsed(text))
    metadata = dict(node["metadata"])
    kernel, language = _object(metadata.get("kernelspec")), _object(metadata.get("language_info"))
    name = str(language.get("name") or kernel.get("language") or "python")
    if "python" not in name.lower():
        raise InvalidInput(f"the notebook is in {name:.40}, and only Python notebooks can be loaded")
    title, needs = metadata.pop("title", None), _object(metadata.pop("retold", None)).get("dependencies")
    return Document(
        title if isinstance(title, str) else None,
        tuple(_block(number, cell) for number, cell in enumerate(node["cells"], 1)),
        tuple(map(str, needs)) if isinstance(needs, list) else (),
        None if metadata in ({}, {"kernelspec": _KERNEL}) else metadata,
    )


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _parsed(text: str) -> dict[str, Any]:
    try:
        raw = storable(json.loads(text))
    except RecursionError:
        raise InvalidInput(f"the notebook's JSON is nested more than {_DEEPEST} deep") from None
    except ValueError as error:
        merge = "; it has the marks of a merge conflict" if "\n<<<<<<< " in text else ""
        raise InvalidInput(f"the notebook is not JSON, as an .ipynb file is: {error}{merge}") from None
    if not (isinstance(raw, dict) and isinstance(raw.get("cells", raw.get("worksheets")), list)):
        raise InvalidInput("the JSON is not a notebook: it has no list of `cells`")
    return raw


def _version_4(raw: dict[str, Any]) -> dict[str, Any]:
    """Not validated: scripts and models leave out fields that the format requires, and that say nothing."""
    import nbformat

    version, raw["metadata"] = raw.get("nbformat", 4), _object(raw.get("metadata"))
    if version not in (2, 3, 4):
        raise InvalidInput(f"the notebook has nbformat {version!r:.20}; save it as version 4")
    formats: Any = nbformat
    try:
        if version == 4:
            cells = [{**cell, "metadata": _object(cell.get("metadata"))} for cell in raw["cells"]]
            return dict(formats.v4.to_notebook_json({**raw, "cells": cells}))
        return dict(formats.convert(formats.versions[version].to_notebook_json(raw), 4))
    except (AttributeError, KeyError, TypeError, ValueError, nbformat.ValidationError):
        raise InvalidInput("the notebook's cells are not as nbformat has them; save it again from Jupyter") from None


def _block(number: int, cell: dict[str, Any]) -> Block:
    kind, source, count = cell.get("cell_type"), cell.get("source", ""), cell.get("execution_count")
    if kind not in ("code", "markdown", "raw") or not isinstance(source, str):
        raise InvalidInput(f"cell {number} needs a `cell_type` of code, markdown or raw, and text as its `source`")
    try:
        outputs = tuple(map(Output.model_validate, cell.get("outputs") or ())) if kind == "code" else ()
    except (ValidationError, TypeError):
        raise InvalidInput(f"cell {number} has an output that nbformat does not know; clear its outputs") from None
    return Block(
        kind,
        source,
        tuple(output.model_copy(update={"metadata": output.metadata or None}) for output in outputs),
        count if kind == "code" and type(count) is int and 0 <= count < 2**31 else None,
        cell["id"]
        if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", str(cell.get("id", ""))) and type(cell["id"]) is str
        else None,
        _object(cell.get("metadata")) or None,
        _object(cell.get("attachments")) or None,
    )


def write(document: Document) -> str:
    import nbformat

    metadata: dict[str, Any] = {"kernelspec": _KERNEL, **(document.metadata or {}), "title": document.title}
    if document.dependencies:
        metadata["retold"] = {"dependencies": list(document.dependencies)}
    cells = [_cell(block) for block in document.blocks]
    taken = set[str]()
    for number, (cell, block) in enumerate(zip(cells, document.blocks, strict=True), 1):
        cell["id"] = block.ipynb_id if block.ipynb_id and block.ipynb_id not in taken else f"retold-{number}"
        taken.add(cell["id"])
    formats: Any = nbformat
    whole = {"nbformat": 4, "nbformat_minor": 5, "metadata": metadata, "cells": cells}
    return f"{formats.v4.writes(formats.from_dict(whole))}\n"


def _cell(block: Block) -> dict[str, Any]:
    cell: dict[str, Any] = {"cell_type": block.type, "source": block.source, "metadata": block.metadata or {}}
    if block.type != "code":
        return cell | ({"attachments": block.attachments} if block.attachments else {})
    required: dict[str, dict[str, Any]] = {
        "stream": {"name": "stdout", "text": ""},
        "execute_result": {"data": {}, "metadata": {}, "execution_count": block.execution_count},
        "display_data": {"data": {}, "metadata": {}},
        "error": {"ename": "", "evalue": "", "traceback": []},
    }
    outputs = [
        required[output.output_type]
        | output.model_dump(mode="json", exclude_none=True, include={"output_type", *required[output.output_type]})
        for output in block.outputs
    ]
    return cell | {"execution_count": block.execution_count, "outputs": outputs}
