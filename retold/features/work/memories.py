"""Storing, reading, changing and linking memories."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from retold.agents.work import attention, memories
from retold.agents.work.memories import expiry, is_live, link_pair
from retold.agents.work.relevance import ranked
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.features.arguments import Key, Share
from retold.features.operation import Call, Part, Scope
from retold.features.paging import Limit
from retold.features.work.arguments import (
    Entities,
    ExpectedVersion,
    IdempotencyKey,
    Importance,
    Metadata,
    Tags,
    Text,
    Title,
    Ttl,
)
from retold.features.work.commands import Command, command, erase_record, reading, transaction
from retold.features.work.search import MEMORIES, link_waiting
from retold.features.work.uses import uses_of
from retold.projections.facts.entities import the_one
from retold.projections.work.memories import linked
from retold.schemas.errors import IllegalChange
from retold.schemas.work.details import LinkedMemories, RankedMemory
from retold.schemas.work.memories import Level, Link, LinkRemoved, LinkType, Memory, MemoryChanged, MemoryType
from retold.streams.admin.erasure import Receipt

LINKS = Part("Links")


@MEMORIES.route(
    "POST /memories",
    example={"content": "The staging database is reset on Mondays", "level": "semantic", "type": "fact"},
)
@command
def store_memory(
    call: Command,
    content: Text,
    *,
    workflow_id: Key | None = None,
    level: Annotated[
        Level | None, Field(description="By default procedural for a procedure or a skill, else episodic")
    ] = None,
    type: MemoryType = "observation",
    importance: Importance = 5,
    confidence: Share = 1,
    tags: Tags = (),
    source: Title | None = None,
    ttl: Ttl | None = None,
    entities: Entities = (),
    action_id: Key | None = None,
    artifact_id: Key | None = None,
    context_id: Key | None = None,
    metadata: Metadata | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Memory:
    """Store a memory. Search finds it at once, and similar ones are linked to it.

    It also enters the working memory of `context_id`. One of the working level enters its workflow's, and lives for a
    day unless it has a `ttl`.
    """
    given = call.arguments_as(memories.Learning, entity_ids=_entity_ids(call, entities))

    def decide(unit: UnitOfWork) -> Memory:
        memory = memories.store(unit, given)
        if context := context_id or (memory.workflow_id if level == "working" else None):
            attention.WorkingContext(unit, context, new=True).add(memory.id)
        return memory

    return call.run(decide)


def _entity_ids(call: Call, names: Sequence[str]) -> tuple[str, ...]:
    if not names:
        return ()
    with reading(call) as reader:
        return joined([the_one(reader.connection, call.space, name).entity_id for name in names])


@MEMORIES.route("GET /memories/{memory_id}", example={"memory_id": "…"})
def get_memory(call: Call, memory_id: Key) -> RankedMemory:
    """One memory, with its relevance. This counts as a use of it."""
    with reading(call) as reader:
        memory, now = reader.get(Memory, memory_id), reader.now()
    uses = uses_of(call.system)
    if memories.is_live(memory, now):
        uses.note(call.space, [memory_id])
    return ranked(uses.counted(call.space, memory), now)


@MEMORIES.route("PATCH /memories/{memory_id}", example={"memory_id": "…", "confidence": 0.6})
@command
def update_memory(
    call: Command,
    memory_id: Key,
    *,
    content: Text | None = None,
    level: Level | None = None,
    type: MemoryType | None = None,
    importance: Importance | None = None,
    confidence: Share | None = None,
    tags: Tags | None = None,
    source: Title | None = None,
    ttl: Ttl | None = None,
    entities: Entities | None = None,
    status: Literal["active", "archived"] | None = None,
    metadata: Metadata | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Memory:
    """Change what is given of a memory. An archived one is kept, but no longer found."""
    changes = {name: value for name, value in call.arguments.items() if name in Memory.model_fields}
    changes["entity_ids"] = None if entities is None else _entity_ids(call, entities)

    def decide(unit: UnitOfWork) -> Memory:
        memory = unit.get_for_update(Memory, memory_id, expected_version)
        changed = memory.amended(**changes)
        if ttl is not None or (changed.level != memory.level and "working" in (changed.level, memory.level)):
            changed = changed.replace(expires_at=expiry(unit.now, changed.level, ttl))
            if changed.status == "expired":
                changed = changed.replace(status="active")
        elif status == "active" and not is_live(changed, unit.now):
            raise IllegalChange(f"the memory {memory_id} has expired; give it a new ttl, or 0 to keep it for good")
        # Its earlier words stay in the log, so whom it once concerned is not forgotten.
        changed = changed.replace(tags=joined(changed.tags), erased_with=joined(memory.erased_with, changed.entity_ids))
        return memory if changed == memory else unit.put(MemoryChanged, changed)

    return call.run(decide)


@MEMORIES.route("DELETE /memories/{memory_id}", scope=Scope.ADMIN, destructive=True, example={"memory_id": "…"})
def delete_memory(call: Call, memory_id: Key) -> Receipt:
    """Erase a memory for good, with its links and all that was consolidated from it."""
    return erase_record(call.system, call.space, Memory, memory_id)


@LINKS.route("POST /links", example={"source_id": "…", "target_id": "…", "type": "supports", "weight": 0.8})
@transaction
def link_memories(
    unit: UnitOfWork,
    source_id: Key,
    target_id: Key,
    *,
    type: LinkType = "related",
    weight: Share = 1,
    description: Title | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Link:
    """Link two memories, as in "source supports target". The same link again changes its weight."""
    return link_pair(unit, source_id, target_id, type, weight, description)


@LINKS.route("GET /links", example={"memory_id": "…", "direction": "incoming"})
def get_linked_memories(
    call: Call,
    memory_id: Key,
    *,
    direction: Literal["outgoing", "incoming", "both"] = "both",
    type: LinkType | None = None,
    min_weight: Share | None = None,
    limit: Limit = 50,
) -> LinkedMemories:
    """A memory's neighbours, each with its link. An automatic link leads from the later memory to the earlier."""
    link_waiting(call.system, call.space, first=memory_id)
    with reading(call) as reader:
        reader.get(Memory, memory_id)
        return LinkedMemories(items=linked(reader, memory_id, direction, type, min_weight, limit))


@LINKS.route("DELETE /links/{link_id}", destructive=True, example={"link_id": "…"})
@transaction
def remove_link(
    unit: UnitOfWork, link_id: Key, *, expected_version: ExpectedVersion = None, idempotency_key: IdempotencyKey = None
) -> Link:
    """Remove a link. The two memories are not linked automatically again."""
    link = unit.get_for_update(Link, link_id, expected_version)
    if link.status == "removed":
        raise IllegalChange(f"the link {link_id} is already removed")
    return unit.put(LinkRemoved, link.replace(status="removed"))
