"""Keeps rows and decisions small enough for one event each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import orjson
from pydantic import BaseModel, JsonValue

from retold.agents.fusion.state import Entry
from retold.agents.fusion.workspace import Workspace
from retold.schemas.claims import RelationClaim
from retold.schemas.errors import TooLarge
from retold.schemas.events.decisions import DecisionKind, DecisionMade
from retold.schemas.rows import EntityRow, RelationRow, Rows

MAX_ROW_BYTES = 800 * 1024
_MAX_DECISION_BYTES = 900 * 1024
_MAX_SCOPES, _MAX_NAME_BYTES = 15_000, 100 * 1024
_FEW = 20  # so many names, or rows other than relations, always fit


def _size(model: BaseModel) -> int:
    return len(model.__pydantic_serializer__.to_json(model, exclude_none=True))


def fitted_relation(work: Workspace, row: RelationRow, entries: Iterable[Entry]) -> RelationRow:
    """A relation's metadata and properties are merged from all its claims. A new claim that overfills it is refused.

    Where none is to blame, as after a merge or in a log of 0.1.0, the row keeps the latest keys that fit.
    """
    if not (row.metadata or any(member.properties for member in row.members)) or _size(row) <= MAX_ROW_BYTES:
        return row
    for entry in entries:
        claim, is_new = entry.claim, not work.placements[entry.claim_id].version
        if is_new and isinstance(claim, RelationClaim) and (claim.metadata or any(m.properties for m in claim.members)):
            limit = f"{MAX_ROW_BYTES // 1024} KiB"
            raise TooLarge(f"the relation's metadata and properties would pass {limit}; withdraw or shorten some")
    bare = [member.model_copy(update={"properties": None}) for member in row.members]
    room = MAX_ROW_BYTES - _size(row.model_copy(update={"metadata": None, "members": tuple(bare)}))
    metadata, *properties = _latest_keys([row.metadata, *(member.properties for member in row.members)], room)
    members = (member.model_copy(update={"properties": own}) for member, own in zip(bare, properties, strict=True))
    return row.model_copy(update={"metadata": metadata, "members": tuple(members)})


def _latest_keys(objects: Sequence[Mapping[str, JsonValue] | None], room: int) -> Iterator[dict[str, JsonValue] | None]:
    for mapping in objects:
        kept = {}
        for key, value in reversed([*(mapping or {}).items()]):
            if (size := len(orjson.dumps({key: value}))) <= room:
                kept[key], room = value, room - size
        yield kept or None


def fitted_entity(row: EntityRow) -> EntityRow:
    """Its shortest names stay. Scopes only help to tell whom a first name means."""
    if len(row.scopes) <= _MAX_SCOPES and len(row.aliases) + len(row.handles) <= _FEW:
        return row
    names = {"aliases": _shortest(row.aliases), "handles": _shortest(row.handles)}
    return row.model_copy(update=names | {"scopes": row.scopes[:_MAX_SCOPES]})


def _shortest(names: Sequence[str]) -> tuple[str, ...]:
    room = _MAX_NAME_BYTES
    return tuple(sorted(name for name in sorted(names, key=len) if (room := room - len(orjson.dumps(name))) >= 0))


def split(decision: DecisionMade) -> Iterator[DecisionMade]:
    """The decision, followed by as many restatements as its rows need."""
    rows = [(name, row) for name, own in vars(decision.rows).items() for row in own]
    if len(rows) < 2 or (len(rows) <= _FEW and not decision.rows.relations) or _size(decision) <= _MAX_DECISION_BYTES:
        yield decision
        return
    rest = DecisionMade(kind=DecisionKind.RESTATE, version=decision.version, reason="more of its rows", rows=Rows())
    for head, half in ((decision, rows[: len(rows) // 2]), (rest, rows[len(rows) // 2 :])):
        part = {name: tuple(row for of, row in half if of == name) for name in Rows.model_fields}
        yield from split(head.model_copy(update={"rows": Rows.model_validate(part)}))
