"""Operations on the links between memories."""

from typing import Literal

from retold.agents.work import links
from retold.features.arguments import Key, Share
from retold.features.operation import Call, Part
from retold.features.paging import Limit
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Title
from retold.features.work.commands import Command, command, reading
from retold.features.work.searching import link_waiting
from retold.projections.work.memories import linked
from retold.schemas.work.details import LinkedMemories
from retold.schemas.work.memories import Link, LinkType, Memory

LINKS = Part("Links")


@LINKS.route("POST /links", example={"source_id": "…", "target_id": "…", "type": "supports", "weight": 0.8})
@command
def link_memories(
    call: Command,
    source_id: Key,
    target_id: Key,
    *,
    type: LinkType = "related",
    weight: Share = 1,
    description: Title | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Link:
    """Link two memories, as in "source supports target". The same link again changes its weight."""
    return call.run(lambda unit: links.make(unit, source_id, target_id, type, weight, description))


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
@command
def remove_link(
    call: Command, link_id: Key, *, expected_version: ExpectedVersion = None, idempotency_key: IdempotencyKey = None
) -> Link:
    """Remove a link. The two memories are not linked automatically again."""
    return call.run(lambda unit: links.remove(unit, link_id, expected_version))
