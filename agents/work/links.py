"""Links memories, by hand or because they are alike."""

from collections.abc import Collection, Mapping
from math import sqrt

from retold.agents.work.desk import Desk
from retold.schemas.errors import IllegalChange, InvalidInput
from retold.schemas.work.memories import Link, LinkMade, LinkRemoved, LinkType, Memory

MOST_AUTOMATIC = 3
ALIKE_IN_MEANING, ALIKE_IN_WORDS = 0.7, 0.6


def make(
    desk: Desk,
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
    source, _ = desk.hold(Memory, source_id), desk.get(Memory, target_id)
    said = {"weight": weight, "description": description, "automatic": automatic, "status": "active"}
    for known in desk.find(Link, source_id=source_id, target_id=target_id, type=kind):
        return known if known.but(**said) == known else desk.put(LinkMade, known.but(**said))
    link = Link(
        stream_id=source.stream_id,
        link_id=desk.new_id(),
        source_id=source_id,
        target_id=target_id,
        type=kind,
        erased_with=(source_id, target_id),
    )
    return desk.put(LinkMade, link.but(**said))


def remove(desk: Desk, link_id: str, expected_version: int | None = None) -> Link:
    link = desk.hold(Link, link_id, expected_version)
    if link.status == "removed":
        raise IllegalChange(f"the link {link_id} is already removed")
    return desk.put(LinkRemoved, link.but(status="removed"))


def link_alike(desk: Desk, memory_id: str, alike: Mapping[str, float]) -> int:
    """Leaves alone a pair that is linked in any way, or once was. Returns how many links it made."""
    desk.lock("automatic links")
    if not (memory := desk.peek(Memory, memory_id)):
        return 0
    known = [*desk.find(Link, source_id=memory_id), *desk.find(Link, target_id=memory_id)]
    linked = {each for link in known for each in (link.source_id, link.target_id)}
    others = [other for each in alike if each not in linked and (other := desk.peek(Memory, each))]
    for other in others:
        earlier, later = sorted((memory, other), key=lambda each: each.created_at)
        make(desk, later.id, earlier.id, weight=round(min(1, alike[other.id]), 3), automatic=True)
    return len(others)


def overlap(ours: Collection[str], theirs: Collection[str]) -> float:
    """The cosine of two sets of terms."""
    return len(set(ours).intersection(theirs)) / sqrt(len(ours) * len(theirs) or 1)
