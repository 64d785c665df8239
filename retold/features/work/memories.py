"""Operations that store, read and change one memory."""

from collections.abc import Sequence
from typing import Literal

from retold.agents.work import attention, memories
from retold.agents.work.relevance import ranked
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.features.admin.keys import Scope
from retold.features.arguments import Key, Share
from retold.features.operation import Call, Part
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
from retold.features.work.commands import Command, command, reading
from retold.features.work.erasing import erase_record
from retold.features.work.uses import uses_of
from retold.projections.facts.entities import the_one
from retold.schemas.work.details import RankedMemory
from retold.schemas.work.memories import Level, Memory, MemoryType
from retold.streams.admin.erasure import Receipt

MEMORIES = Part("Memories")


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
    level: Level = "episodic",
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
    given = memories.Learning(
        content=content,
        workflow_id=workflow_id,
        level=level,
        type=type,
        importance=importance,
        confidence=confidence,
        tags=tags,
        source=source,
        ttl=ttl,
        entity_ids=_entity_ids(call, entities),
        action_id=action_id,
        artifact_id=artifact_id,
        metadata=metadata,
    )

    def decide(unit: UnitOfWork) -> Memory:
        memory = memories.store(unit, given)
        if context := context_id or (memory.workflow_id if level == "working" else None):
            attention.Context(unit, context, new=True).add(memory.id)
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
    fields = {
        "content": content,
        "level": level,
        "type": type,
        "importance": importance,
        "confidence": confidence,
        "tags": tags,
        "source": source,
        "entity_ids": None if entities is None else _entity_ids(call, entities),
        "status": status,
        "metadata": metadata,
    }
    return call.run(lambda unit: memories.update(unit, memory_id, ttl=ttl, expected_version=expected_version, **fields))


@MEMORIES.route("DELETE /memories/{memory_id}", scope=Scope.ADMIN, destructive=True, example={"memory_id": "…"})
def delete_memory(call: Call, memory_id: Key) -> Receipt:
    """Erase a memory for good, with its links and all that was consolidated from it."""
    return erase_record(call.system, call.space, Memory, memory_id)
