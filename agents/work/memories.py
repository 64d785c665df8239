"""Stores memories and changes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from pydantic import JsonValue

from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.schemas.errors import IllegalChange
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.memories import LOOSE, Level, Memory, MemoryChanged, MemoryStored, MemoryType
from retold.schemas.work.workflows import Workflow

WORKING_TTL = 24 * 3600
"""Seconds that a memory of the working level lives, unless it is given a time of its own."""


@dataclass(frozen=True)
class Learning:
    content: str
    workflow_id: str | None = None
    level: Level = "episodic"
    type: MemoryType = "observation"
    importance: float = 5
    confidence: float = 1
    tags: Sequence[str] = ()
    source: str | None = None
    ttl: int | None = None  # seconds; 0 for ever
    entity_ids: Sequence[str] = ()
    action_id: str | None = None
    artifact_id: str | None = None
    thought_id: str | None = None
    metadata: dict[str, JsonValue] | None = None
    erased_with: Sequence[str] = ()  # whatever else it repeats the words of


def store(unit: UnitOfWork, given: Learning) -> Memory:
    workflow_id = given.workflow_id
    action = unit.get(Action, given.action_id) if given.action_id else None
    artifact = unit.get(Artifact, given.artifact_id) if given.artifact_id else None
    if tied := action or artifact:
        workflow_id = workflow_id or tied.workflow_id
    if given.workflow_id:
        unit.get(Workflow, given.workflow_id)
    ties = joined(given.action_id, given.artifact_id, given.thought_id)
    memory = Memory.model_validate(
        vars(given)
        | {
            "stream_id": workflow_id or LOOSE,
            "workflow_id": workflow_id,
            "memory_id": unit.new_id(),
            "tags": joined(list(given.tags)),
            "entity_ids": joined(list(given.entity_ids)),
            "expires_at": _expiry(unit.now, given.level, given.ttl),
            "erased_with": joined(ties, list(given.entity_ids), list(given.erased_with)),
        }
    )
    return unit.put(MemoryStored, memory)


def _expiry(now: datetime, level: Level, ttl: int | None) -> datetime | None:
    seconds = WORKING_TTL if ttl is None and level == "working" else ttl
    return now + timedelta(seconds=seconds) if seconds else None


def update(
    unit: UnitOfWork, memory_id: str, *, ttl: int | None = None, expected_version: int | None = None, **fields: object
) -> Memory:
    """A field that is None stays as it is."""
    memory = unit.get_for_update(Memory, memory_id, expected_version)
    changed = memory.amended(**fields)
    if ttl is not None or (changed.level != memory.level and "working" in (changed.level, memory.level)):
        changed = changed.replace(expires_at=_expiry(unit.now, changed.level, ttl))
        if changed.status == "expired":
            changed = changed.replace(status="active")
    elif fields.get("status") == "active" and not is_live(changed, unit.now):
        raise IllegalChange(f"the memory {memory_id} has expired; give it a new ttl, or 0 to keep it for good")
    # Its earlier words stay in the log, so whom it once concerned is not forgotten.
    changed = changed.replace(tags=joined(changed.tags), erased_with=joined(memory.erased_with, changed.entity_ids))
    return memory if changed == memory else unit.put(MemoryChanged, changed)


def is_live(memory: Memory, now: datetime) -> bool:
    return memory.status == "active" and not (memory.expires_at and memory.expires_at <= now)
