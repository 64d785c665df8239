"""Analysing a session, and the operations that this reveals."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from retold.agents.thinking import analysis
from retold.agents.thinking.analysis import Metrics, lessons
from retold.agents.thinking.notation import Plain, in_plain_words
from retold.agents.work import memories
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.features.arguments import Key
from retold.features.operation import Call
from retold.features.thinking.records import SESSION, THINKING, SessionId, learning_source, reveal_span, use_revealed
from retold.features.thinking.results import Learnings, SessionAnalysis
from retold.features.work.arguments import Text
from retold.schemas.errors import InvalidInput, NotFound
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import Thought, ThoughtChain
from retold.streams.runtime.commands import execute

_IMPORTANCE = 7


@THINKING.route(f"POST {SESSION}/analysis", example={"session_id": "…"})
def analyze_session(call: Call, session_id: SessionId) -> SessionAnalysis:
    """Get a session's shape, loose ends and key moments. This reveals extract_learnings and session_metrics."""

    def analyze(unit: UnitOfWork) -> SessionAnalysis:
        revealed = use_revealed(unit, session_id, "analyze_session", reveal_span(call.system)).revealed
        found = analysis.analysis(unit.find(Thought, "position", chain_id=session_id))
        return SessionAnalysis(**vars(found), session_id=session_id, revealed=revealed)

    return execute(call.system.store, call.space, analyze)


@THINKING.route(f"POST {SESSION}/learnings", example={"session_id": "…", "learnings": ["Measure before caching"]})
def extract_learnings(
    call: Call,
    session_id: SessionId,
    *,
    thought_ids: Annotated[tuple[Key, ...], Field(max_length=100, description="Thoughts to keep as they are")] = (),
    learnings: Annotated[tuple[Text, ...], Field(max_length=100, description="Lessons in your own words")] = (),
) -> Learnings:
    """Store a session's lessons as memories: by default, its key moments. None is stored twice."""

    def extract(unit: UnitOfWork) -> Learnings:
        chain = use_revealed(unit, session_id, "extract_learnings", reveal_span(call.system)).chain
        return Learnings(memories=_store_lessons(unit, chain, thought_ids, learnings))

    return execute(call.system.store, call.space, extract)


@THINKING.route(f"POST {SESSION}/metrics", example={"session_id": "…"})
def session_metrics(call: Call, session_id: SessionId) -> Metrics:
    """Get a session's counts, depth, revision rate and pace."""

    def measure(unit: UnitOfWork) -> Metrics:
        use_revealed(unit, session_id, "session_metrics", reveal_span(call.system))
        return analysis.metrics(unit.find(Thought, "position", chain_id=session_id))

    return execute(call.system.store, call.space, measure)


def _store_lessons(
    unit: UnitOfWork, chain: ThoughtChain, thought_ids: Sequence[str], own_words: Sequence[str]
) -> list[Memory]:
    """With neither list, the session's key moments. What was stored before is given again, and not stored twice."""
    thoughts = {thought.id: thought for thought in unit.find(Thought, "position", chain_id=chain.id)}
    if strange := [thought_id for thought_id in thought_ids if thought_id not in thoughts]:
        raise NotFound(f"this session has no thought with the id {strange[0]!r:.80}")
    chosen = (
        [thoughts[thought_id] for thought_id in thought_ids]
        if thought_ids or own_words
        else lessons([*thoughts.values()])
    )
    if not (chosen or own_words):
        raise InvalidInput("the session has no thoughts to learn from; add some, or give learnings in your own words")
    source = learning_source(chain.id)
    stored = {(memory.thought_id, memory.content): memory for memory in unit.find(Memory, source=source)}
    became = [thought.stored_memory_id for thought in chosen if thought.stored_memory_id]
    stored |= (
        {(memory.thought_id, memory.content): memory for memory in unit.find(Memory, memory_id=became)}
        if became
        else {}
    )
    session = [*thoughts.values()]
    wanted: dict[tuple[str | None, str], Plain] = {
        (thought.id, thought.content): in_plain_words(thought.content, session, thought) for thought in chosen
    }
    wanted |= {(None, words): in_plain_words(words, session) for words in own_words}

    def store(thought_id: str | None, content: str, said: Plain) -> Memory:
        if known := stored.get((thought_id, said.text)) or stored.get((thought_id, content)):
            return known
        learned = memories.Learning(
            content=said.text,
            confidence=said.confidence,
            level="semantic",
            type="insight",
            importance=_IMPORTANCE,
            tags=joined(chain.tags, chain.project, chain.task, chain.aspect),
            source=source,
            thought_id=thought_id,
            erased_with=[chain.id],
        )
        return stored.setdefault((thought_id, said.text), memories.store(unit, learned))

    return [store(*lesson, said) for lesson, said in wanted.items()]
