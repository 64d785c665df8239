"""Stores memories and links them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import sqrt

from pydantic import JsonValue

from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.schemas.errors import InvalidInput
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.memories import LOOSE, Level, Link, LinkMade, LinkType, Memory, MemoryStored, MemoryType
from retold.schemas.work.workflows import Workflow

ACTION_SOURCE = "action"
"""The source of the memories that actions leave."""
WORKING_TTL = 24 * 3600
"""Seconds that a memory of the working level lives, unless it is given a time of its own."""

MOST_AUTOMATIC = 3
ALIKE_IN_MEANING, ALIKE_IN_WORDS = 0.7, 0.6


@dataclass(frozen=True)
class Learning:
    content: str
    workflow_id: str | None = None
    level: Level | None = None  # by default from the type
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
    if related := action or artifact:
        workflow_id = workflow_id or related.workflow_id
    if given.workflow_id:
        unit.get(Workflow, given.workflow_id)
    level = given.level or ("procedural" if given.type in ("procedure", "skill") else "episodic")
    related_ids = joined(given.action_id, given.artifact_id, given.thought_id)
    memory = Memory.model_validate(
        vars(given)
        | {
            "stream_id": workflow_id or LOOSE,
            "workflow_id": workflow_id,
            "memory_id": unit.new_id(),
            "tags": joined(list(given.tags)),
            "entity_ids": joined(list(given.entity_ids)),
            "level": level,
            "expires_at": expiry(unit.now, level, given.ttl),
            "erased_with": joined(related_ids, list(given.entity_ids), list(given.erased_with)),
        }
    )
    return unit.put(MemoryStored, memory)


def is_of_action(memory: Memory) -> bool:
    return memory.source == ACTION_SOURCE and memory.action_id is not None


def expiry(now: datetime, level: Level, ttl: int | None) -> datetime | None:
    seconds = WORKING_TTL if ttl is None and level == "working" else ttl
    return now + timedelta(seconds=seconds) if seconds else None


def is_live(memory: Memory, now: datetime) -> bool:
    return memory.status == "active" and not (memory.expires_at and memory.expires_at <= now)


def link_pair(
    unit: UnitOfWork,
    source_id: str,
    target_id: str,
    kind: LinkType = "related",
    weight: float = 1,
    description: str | None = None,
    *,
    automatic: bool = False,
) -> Link:
    """Two memories have one link of each type in each direction, so making it again changes it."""
    if source_id == target_id:
        raise InvalidInput("a memory cannot be linked to itself")
    source, _ = unit.get_for_update(Memory, source_id), unit.get(Memory, target_id)
    said = {"weight": weight, "description": description, "automatic": automatic, "status": "active"}
    for known in unit.find(Link, source_id=source_id, target_id=target_id, type=kind):
        return known if known.replace(**said) == known else unit.put(LinkMade, known.replace(**said))
    link = Link(
        stream_id=source.stream_id,
        link_id=unit.new_id(),
        source_id=source_id,
        target_id=target_id,
        type=kind,
        erased_with=(source_id, target_id),
    )
    return unit.put(LinkMade, link.replace(**said))


def link_alike(unit: UnitOfWork, memory_id: str, alike: Mapping[str, float]) -> int:
    """Leaves alone a pair that is linked in any way, or once was. Returns how many links it made."""
    unit.lock("automatic links")
    if not (memory := unit.get_or_none(Memory, memory_id)):
        return 0
    known = [*unit.find(Link, source_id=memory_id), *unit.find(Link, target_id=memory_id)]
    linked = {end for link in known for end in (link.source_id, link.target_id)}
    others = [other for other_id in alike if other_id not in linked and (other := unit.get_or_none(Memory, other_id))]
    for other in others:
        earlier, later = sorted((memory, other), key=lambda one: one.created_at)
        link_pair(unit, later.id, earlier.id, weight=round(min(1, alike[other.id]), 3), automatic=True)
    return len(others)


def overlap(ours: Collection[str], theirs: Collection[str]) -> float:
    """The cosine of two sets of terms."""
    return len(set(ours).intersection(theirs)) / sqrt(len(ours) * len(theirs) or 1)
