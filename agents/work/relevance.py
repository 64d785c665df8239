"""How much a memory matters now, whatever the question is: from 0 to 1."""

from datetime import datetime

from retold.agents.work.memories import is_live
from retold.schemas.work.details import RankedMemory
from retold.schemas.work.memories import Level, Memory

IMPORTANCE, YOUTH, USE, RECENCY = 0.5, 0.15, 0.15, 0.2
HALVED_AFTER: dict[Level, float] = {"working": 0.25, "episodic": 7, "semantic": 90, "procedural": 365}
"""The age in days at which a memory's youth counts half."""
IDLE_DAYS, HALF_USES = 2, 3
DOUBTED = 0.4
"""What is left of the relevance at no confidence."""


def relevance(memory: Memory, now: datetime) -> float:
    def days_since(time: datetime) -> float:
        return max(0, (now - time).total_seconds()) / 86400

    half = HALVED_AFTER[memory.level]
    worth = (
        IMPORTANCE * memory.importance / 10
        + YOUTH * half / (half + days_since(memory.created_at))
        + USE * memory.use_count / (memory.use_count + HALF_USES)
        + RECENCY * IDLE_DAYS / (IDLE_DAYS + days_since(last_touched(memory)))
    )
    return worth * (DOUBTED + (1 - DOUBTED) * memory.confidence)


def last_touched(memory: Memory) -> datetime:
    return memory.last_used_at or memory.created_at


def ranked(memory: Memory, now: datetime) -> RankedMemory:
    status = "expired" if memory.status == "active" and not is_live(memory, now) else memory.status
    return RankedMemory.model_validate(vars(memory) | {"relevance": round(relevance(memory, now), 4), "status": status})
