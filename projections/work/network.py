"""Reads the network of memories: all of it, a workflow's, or what lies around one memory."""

from retold.projections.work.memories import LIVE
from retold.projections.work.records import Reader
from retold.schemas.work.details import Network
from retold.schemas.work.memories import Link, Memory

_ACTIVE = ("status = 'active'",)


def whole(reader: Reader, workflow_id: str | None, limit: int) -> Network:
    """If there are too many, those with links go first, and then the more important."""
    conditions = ("workflow_id = %s", workflow_id), LIVE
    ends = "SELECT unnest(ARRAY[source_id, target_id]) FROM memory_links WHERE space = %s AND status = 'active'"
    linked = f"memory_id IN ({ends})", reader.space
    order = "importance DESC, created_at DESC"
    found = reader.select(Memory, *conditions, linked, order=order, limit=limit)
    others = "memory_id <> ALL (%s)", [each.id for each in found]
    found += reader.select(Memory, *conditions, others, order=order, limit=limit - len(found))
    return _with_links(reader, found, reader.count(Memory, *conditions) - len(found))


def around(reader: Reader, memory_id: str, depth: int, limit: int) -> Network:
    """Links are followed both ways."""
    found, seen, left_out = [reader.get(Memory, memory_id)], {memory_id}, 0
    rim = [memory_id]
    for _ in range(depth):
        near = [
            link
            for end in ("source_id", "target_id")
            for link in reader.select(Link, (f"{end} = ANY (%s)", rim), _ACTIVE)
        ]
        reached = {each for link in near for each in (link.source_id, link.target_id)} - seen
        seen |= reached
        ring = reader.select(Memory, ("memory_id = ANY (%s)", list(reached)), LIVE, order="importance DESC, created_at")
        kept = ring[: limit - len(found)]
        found, left_out, rim = found + kept, left_out + len(ring) - len(kept), [each.id for each in kept]
    return _with_links(reader, found, left_out)


def _with_links(reader: Reader, found: list[Memory], left_out: int) -> Network:
    among = [each.id for each in found]
    links = reader.find(Link, {"source_id": among, "target_id": among, "status": "active"})
    return Network(memories=found, links=links, left_out=left_out)
