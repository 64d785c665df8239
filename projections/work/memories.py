"""Selects memories by their fields, by relevance, and along their links."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from sqlalchemy import column, literal_column, text, tuple_

from retold.agents.work import relevance as weights
from retold.agents.work.memories import ACTION_SOURCE, is_live
from retold.agents.work.relevance import ranked
from retold.projections.work.records import Condition, Reader, matching
from retold.schemas.work.details import LinkedMemory, Network
from retold.schemas.work.memories import Level, Link, LinkType, Memory, MemoryStatus, MemoryType

Order = Literal["relevance", "importance", "recency", "use"]

STATUS = "CASE WHEN status = 'active' AND expires_at <= now() THEN 'expired' ELSE status END"
"""A memory is out of use when its time is up, also before the event that says so."""
LIVE = text("status = 'active' AND (expires_at IS NULL OR expires_at > now())")
_OF_ACTIONS: dict[str, list[Condition]] = {
    "all": [],
    "outcomes": [text(f"(source IS DISTINCT FROM '{ACTION_SOURCE}' OR action_id IS NULL OR type <> 'action')")],
    "none": [text(f"(source IS DISTINCT FROM '{ACTION_SOURCE}' OR action_id IS NULL)")],
}


@dataclass(frozen=True)
class Criteria:
    workflow_id: str | None = None
    level: Level | None = None
    type: MemoryType | None = None
    tags: Sequence[str] = ()
    source: str | None = None
    entity_ids: Sequence[str] | None = None
    min_importance: float | None = None
    min_confidence: float | None = None
    since: datetime | None = None
    until: datetime | None = None
    contains: str | None = None
    status: MemoryStatus = "active"
    of_actions: Literal["all", "outcomes", "none"] = "all"  # which of the memories that actions leave

    def conditions(self) -> list[Condition]:
        status = LIVE if self.status == "active" else literal_column(STATUS) == self.status
        entity_ids = None if self.entity_ids is None else list(self.entity_ids)
        lists = {"tags": list(self.tags) or None, "entity_ids": entity_ids}
        return [
            status,
            *_OF_ACTIONS[self.of_actions],
            *matching(vars(self) | lists | {"status": None, "of_actions": None}),
        ]


def _relevance(now: datetime) -> str:
    """As `agents.work.relevance`. Postgres refuses a product that underflows, so the least importance has a floor."""

    def days_since(time: str) -> str:
        return f"greatest(0, date_part('epoch', '{now.isoformat()}'::timestamptz - {time})) / 86400"

    half = f"CASE level {' '.join(f'WHEN {level!r} THEN {days}' for level, days in weights.HALVED_AFTER.items())} END"
    return f"""({weights.IMPORTANCE} * greatest(importance, 1e-100) / 10
        + {weights.YOUTH} / (1 + {days_since("created_at")} / ({half})::float8)
        + {weights.USE} * use_count::float8 / (use_count + {weights.HALF_USES})
        + {weights.RECENCY} / (1 + {days_since("coalesce(last_used_at, created_at)")} / {weights.IDLE_DAYS})
        ) * ({weights.DOUBTED} + (1 - {weights.DOUBTED}) * confidence)"""


def in_order(
    reader: Reader, criteria: Criteria, order: Order, now: datetime, after: Sequence[str] | None, limit: int
) -> list[tuple[Memory, str]]:
    """Each with its sort key. `after` is such a key and its memory's id."""
    by = {"relevance": _relevance(now), "importance": "importance", "recency": "created_at", "use": "use_count"}[order]
    beyond = [tuple_(literal_column(by), column("memory_id")) < tuple(after)] if after else []
    where, values = reader.where([*criteria.conditions(), *beyond])
    query = f"SELECT memory_id, {by} FROM memories t WHERE {where} ORDER BY 2 DESC, 1 DESC LIMIT %s"
    keys = {memory_id: str(key) for memory_id, key in reader.connection.execute(query, [*values, limit])}
    return [(memory, keys[memory.id]) for memory in reader.several(Memory, list(keys))]


def linked(
    reader: Reader,
    memory_id: str,
    direction: Literal["outgoing", "incoming", "both"] = "both",
    kind: LinkType | None = None,
    min_weight: float | None = None,
    limit: int = 50,
) -> list[LinkedMemory]:
    ends = {"outgoing": ["source_id"], "incoming": ["target_id"], "both": ["source_id", "target_id"]}[direction]
    filters = {"status": "active", "type": kind, "min_weight": min_weight}
    links = [link for end in ends for link in reader.select(Link, *matching(filters | {end: memory_id}))]
    links.sort(key=lambda link: (-link.weight, link.created_at))
    far_ends = [link.target_id if link.source_id == memory_id else link.source_id for link in links]
    now, far = reader.now(), {memory.id: memory for memory in reader.several(Memory, far_ends)}
    return [
        LinkedMemory(
            link=link, direction="outgoing" if end == link.target_id else "incoming", memory=ranked(far[end], now)
        )
        for link, end in zip(links, far_ends, strict=True)
        if end in far and is_live(far[end], now)
    ][:limit]


def whole_network(reader: Reader, workflow_id: str | None, limit: int) -> Network:
    """If there are too many, those with links go first, and then the more important."""
    conditions, order = [*matching({"workflow_id": workflow_id}), LIVE], "-importance -created_at"
    ends = "SELECT unnest(ARRAY[source_id, target_id]) FROM memory_links WHERE space = :space AND status = 'active'"
    is_linked = text(f"memory_id IN ({ends})").bindparams(space=reader.space)
    found = reader.select(Memory, *conditions, is_linked, order=order, limit=limit)
    others = text("memory_id <> ALL (:found)").bindparams(found=[memory.id for memory in found])
    found += reader.select(Memory, *conditions, others, order=order, limit=limit - len(found))
    return _with_links(reader, found, reader.count(Memory, *conditions) - len(found))


def network_around(reader: Reader, memory_id: str, depth: int, limit: int) -> Network:
    """Links are followed both ways."""
    found, seen, left_out = [reader.get(Memory, memory_id)], {memory_id}, 0
    rim = [memory_id]
    for _ in range(depth):
        near = reader.select(Link, source_id=rim, status="active") + reader.select(Link, target_id=rim, status="active")
        reached = {end for link in near for end in (link.source_id, link.target_id)} - seen
        seen |= reached
        ring = reader.select(Memory, LIVE, memory_id=list(reached), order="-importance created_at")
        kept = ring[: limit - len(found)]
        found, left_out, rim = found + kept, left_out + len(ring) - len(kept), [memory.id for memory in kept]
    return _with_links(reader, found, left_out)


def _with_links(reader: Reader, found: list[Memory], left_out: int) -> Network:
    among = [memory.id for memory in found]
    links = reader.find(Link, source_id=among, target_id=among, status="active")
    return Network(memories=found, links=links, left_out=left_out)
