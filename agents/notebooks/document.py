"""A notebook as a file holds it: with no ids, versions or times."""

from dataclasses import dataclass, field

from pydantic import JsonValue

from retold.schemas.work.notebooks import CellType, Output


@dataclass(frozen=True)
class Block:
    type: CellType
    source: str
    outputs: tuple[Output, ...] = ()
    execution_count: int | None = None
    ipynb_id: str | None = None
    metadata: dict[str, JsonValue] | None = None
    attachments: dict[str, JsonValue] | None = None


@dataclass(frozen=True)
class Document:
    title: str | None
    blocks: tuple[Block, ...]
    dependencies: tuple[str, ...] = ()
    metadata: dict[str, JsonValue] | None = None
    warnings: tuple[str, ...] = field(default=(), compare=False)
