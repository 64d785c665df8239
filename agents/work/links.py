"""Links memories, by hand or because they are alike."""

from collections.abc import Collection, Mapping
from math import sqrt

from retold.agents.work.unit_of_work import UnitOfWork
from retold.schemas.errors import IllegalChange, InvalidInput
from retold.schemas.work.memories import Link, LinkMade, LinkRemoved, LinkType, Memory

MOST_AUTOMATIC = 3
ALIKE_IN_MEANING, ALIKE_IN_WORDS = 0.7, 0.6


def make(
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


def remove(unit: UnitOfWork, link_id: str, expected_version: int | None = None) -> Link:
    link = unit.get_for_update(Link, link_id, expected_version)
    if link.status == "removed":
        raise IllegalChange(f"the link {link_id} is already removed")
    return unit.put(LinkRemoved, link.replace(status="removed"))


def link_alike(unit: UnitOfWork, memory_id: str, alike: Mapping[str, float]) -> int:
    """Leaves alone a pair that is linked in any way, or once was. Returns how many links it made."""
    unit.lock("automatic links")
    if not (memory := unit.get_or_none(Memory, memory_id)):
        return 0
    known = [*unit.find(Link, source_id=memory_id), *unit.find(Link, target_id=memory_id)]
    linked = {each for link in known for each in (link.source_id, link.target_id)}
    others = [other for each in alike if each not in linked and (other := unit.get_or_none(Memory, each))]
    for other in others:
        earlier, later = sorted((memory, other), key=lambda each: each.created_at)
        make(unit, later.id, earlier.id, weight=round(min(1, alike[other.id]), 3), automatic=True)
    return len(others)


def overlap(ours: Collection[str], theirs: Collection[str]) -> float:
    """The cosine of two sets of terms."""
    return len(set(ours).intersection(theirs)) / sqrt(len(ours) * len(theirs) or 1)
