"""Operations on working memory and cognitive states."""

from typing import Annotated

from pydantic import Field

from retold.agents.work.attention import Context, Strategy
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.arguments import Key, Query
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import ContextId, ExpectedVersion, IdempotencyKey, Metadata, Title
from retold.features.work.commands import Command, command, reading
from retold.features.work.pages import page_of
from retold.features.work.uses import uses_of
from retold.projections.work import details
from retold.schemas.work.actions import Action
from retold.schemas.work.attention import CognitiveState
from retold.schemas.work.details import LoadedState, WorkingMemory
from retold.schemas.work.workflows import Goal

WORKING = Part("Working memory")
Size = Annotated[int, Field(ge=1, le=200)]


@WORKING.route("GET /working-memory/{context_id}", example={"context_id": "…"})
def get_working_memory(call: Call, context_id: ContextId) -> WorkingMemory:
    """The memories that a context has at hand, and its focus."""
    uses_of(call.system).flush(call.space)
    with reading(call) as reader:
        return details.of_context(reader, context_id)


@WORKING.route("POST /working-memory/{context_id}/memories", example={"context_id": "…", "memory_id": "…"})
@command
def add_to_working_memory(
    call: Command,
    context_id: ContextId,
    memory_id: Key,
    *,
    capacity: Size | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> WorkingMemory:
    """Put a memory in a context's working memory. If that is full, the least relevant other one leaves.

    A context holds 20, until it is given another `capacity`.
    """
    uses_of(call.system).flush(call.space)
    return call.run(
        lambda unit: Context(unit, context_id, expected_version, new=True).add(memory_id, capacity=capacity)
    )


@WORKING.route(
    "DELETE /working-memory/{context_id}/memories/{memory_id}", example={"context_id": "…", "memory_id": "…"}
)
@command
def remove_from_working_memory(
    call: Command,
    context_id: ContextId,
    memory_id: Key,
    *,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> WorkingMemory:
    """Take a memory out of working memory. It stays stored."""
    return call.run(lambda unit: Context(unit, context_id, expected_version).remove(memory_id))


@WORKING.route("POST /working-memory/{context_id}/focus", example={"context_id": "…", "memory_id": "…"})
@command
def focus_memory(
    call: Command,
    context_id: ContextId,
    memory_id: Key,
    *,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> WorkingMemory:
    """Put a memory in focus, and in working memory if it is not there."""
    uses_of(call.system).flush(call.space)
    return call.run(lambda unit: Context(unit, context_id, expected_version, new=True).add(memory_id, focus=True))


@WORKING.route("POST /working-memory/{context_id}/auto-focus", example={"context_id": "…"})
@command
def auto_focus(
    call: Command, context_id: ContextId, *, step: Query | None = None, idempotency_key: IdempotencyKey = None
) -> WorkingMemory:
    """Focus on what in working memory is most relevant, and bears most on the `step` or else the current goal."""
    uses_of(call.system).flush(call.space)
    return call.run(lambda unit: Context(unit, context_id).auto_focus(step))


@WORKING.route("POST /working-memory/{context_id}/optimize", example={"context_id": "…", "size": 10})
@command
def optimize_working_memory(
    call: Command,
    context_id: ContextId,
    *,
    strategy: Strategy = "relevance",
    size: Size | None = None,
    capacity: Size | None = None,
    refill: bool = False,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> WorkingMemory:
    """Keep the focus and the best memories by a strategy, `size` in all.

    With `refill`, a workflow's latest memories compete for the places too.
    """
    uses_of(call.system).flush(call.space)
    return call.run(
        lambda unit: Context(unit, context_id, expected_version).optimize(strategy, size, capacity, refill=refill)
    )


@WORKING.route("POST /cognitive-states", example={"context_id": "…", "title": "Before trying the other design"})
@command
def save_cognitive_state(
    call: Command,
    context_id: ContextId,
    title: Title,
    *,
    metadata: Metadata | None = None,
    idempotency_key: IdempotencyKey = None,
) -> CognitiveState:
    """Save a context's working memory and focus, with a workflow's goal stack and latest actions."""
    return call.run(lambda unit: Context(unit, context_id).save(title, metadata))


@WORKING.route("POST /cognitive-states/{state_id}/load", example={"state_id": "…"})
@command
def load_cognitive_state(
    call: Command, state_id: Key, *, context_id: ContextId | None = None, idempotency_key: IdempotencyKey = None
) -> LoadedState:
    """Make a saved state the working memory of its context again, or of another one."""

    def decide(unit: UnitOfWork) -> LoadedState:
        state = unit.get(CognitiveState, state_id)
        return LoadedState(
            state=state,
            working_memory=Context(unit, context_id or state.context_id, new=True).load(state),
            goals=unit.find(Goal, goal_id=list(state.goal_ids)),
            actions=unit.find(Action, "-number", action_id=list(state.action_ids)),
        )

    return call.run(decide)


@WORKING.route("GET /cognitive-states", example={"context_id": "…"})
def list_cognitive_states(
    call: Call, *, context_id: ContextId | None = None, cursor: Cursor | None = None, limit: Limit = 50
) -> Page[CognitiveState]:
    """List saved states, newest first."""
    with reading(call) as reader:
        return page_of(reader, CognitiveState, ("context_id = %s", context_id), cursor=cursor, limit=limit)
