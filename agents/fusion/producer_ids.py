"""Puts the producer's own id beside each entity in the rows that are logged, so that a consumer needs no lookup."""

from collections.abc import Callable
from typing import TypeVar

from retold.agents.fusion.workspace import Workspace
from retold.schemas.rows import FactRow, ItemRow, MemberRow, Rows

_Owned = TypeVar("_Owned", FactRow, ItemRow, MemberRow)


def producer_id_of(work: Workspace, entity_id: str) -> str | None:
    if (row := work.entity(entity_id)) is None:
        return None
    merged = (work.entities[member].producer_id for member in work.cluster(entity_id))
    return row.producer_id or min(filter(None, merged), default=None)


def with_producer_ids(rows: Rows, choose: Callable[[FactRow | ItemRow | MemberRow], str | None]) -> Rows:
    def labelled(row: _Owned) -> _Owned:
        return row if (chosen := choose(row)) == row.producer_id else row.model_copy(update={"producer_id": chosen})

    relations = (row.model_copy(update={"members": tuple(map(labelled, row.members))}) for row in rows.relations)
    facts, items = tuple(labelled(row) for row in rows.facts), tuple(labelled(row) for row in rows.items)
    return rows.model_copy(update={"facts": facts, "items": items, "relations": tuple(relations)})
