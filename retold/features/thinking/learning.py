"""Analysing a session, and the operations that this reveals."""

from typing import Annotated

from pydantic import Field

from retold.agents.thinking import analysis, sessions
from retold.agents.thinking.analysis import Metrics
from retold.agents.thinking.learnings import learned
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.arguments import Key
from retold.features.operation import Call
from retold.features.thinking.arguments import SESSION, THINKING, SessionId
from retold.features.thinking.records import reveal_span
from retold.features.thinking.results import Learnings, SessionAnalysis
from retold.features.work.arguments import Text
from retold.schemas.work.thoughts import Thought
from retold.streams.stages.work.commands import execute


@THINKING.route(f"POST {SESSION}/analysis", example={"session_id": "…"})
def analyze_session(call: Call, session_id: SessionId) -> SessionAnalysis:
    """Get a session's shape, loose ends and key moments. This reveals extract_learnings and session_metrics."""

    def analyze(unit: UnitOfWork) -> SessionAnalysis:
        revealed = sessions.use(unit, session_id, "analyze_session", reveal_span(call.system)).revealed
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
        chain = sessions.use(unit, session_id, "extract_learnings", reveal_span(call.system)).chain
        return Learnings(memories=learned(unit, chain, thought_ids, learnings))

    return execute(call.system.store, call.space, extract)


@THINKING.route(f"POST {SESSION}/metrics", example={"session_id": "…"})
def session_metrics(call: Call, session_id: SessionId) -> Metrics:
    """Get a session's counts, depth, revision rate and pace."""

    def measure(unit: UnitOfWork) -> Metrics:
        sessions.use(unit, session_id, "session_metrics", reveal_span(call.system))
        return analysis.metrics(unit.find(Thought, "position", chain_id=session_id))

    return execute(call.system.store, call.space, measure)
