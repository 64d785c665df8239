"""Turns a session's lessons into memories."""

from collections.abc import Sequence

from retold.agents.thinking.analysis import lessons
from retold.agents.work import memories
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.schemas.errors import InvalidInput, NotFound
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import Thought, ThoughtChain

_SOURCE = "thinking"
_IMPORTANCE = 7


def learned(
    unit: UnitOfWork, chain: ThoughtChain, thought_ids: Sequence[str], own_words: Sequence[str]
) -> list[Memory]:
    """With neither list, the session's key moments. What was stored before is given again, and not stored twice."""
    thoughts = {each.id: each for each in unit.find(Thought, "position", chain_id=chain.id)}
    if strange := [each for each in thought_ids if each not in thoughts]:
        raise NotFound(f"this session has no thought with the id {strange[0]!r:.80}")
    chosen = [thoughts[each] for each in thought_ids] if thought_ids or own_words else lessons([*thoughts.values()])
    if not (chosen or own_words):
        raise InvalidInput("the session has no thoughts to learn from; add some, or give learnings in your own words")
    source = f"{_SOURCE}:{chain.id}"
    stored = {(each.thought_id, each.content): each for each in unit.find(Memory, source=source)}
    became = [each.stored_memory_id for each in chosen if each.stored_memory_id]
    stored |= {(each.thought_id, each.content): each for each in unit.find(Memory, memory_id=became)} if became else {}
    wanted: list[tuple[str | None, str]] = [(each.id, each.content) for each in chosen]
    wanted += [(None, each) for each in own_words]

    def store(thought_id: str | None, content: str) -> Memory:
        learned = memories.Learning(
            content=content,
            level="semantic",
            type="insight",
            importance=_IMPORTANCE,
            tags=joined(chain.tags, chain.project, chain.task, chain.aspect),
            source=source,
            thought_id=thought_id,
            erased_with=[chain.id],
        )
        return memories.store(unit, learned)

    return [stored.get(each) or store(*each) for each in dict.fromkeys(wanted)]
