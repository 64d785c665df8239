"""Working memory and cognitive states."""

from typing import Annotated

from pydantic import Field

from retold.agents.work import attention
from retold.agents.work.attention import Strategy, WorkingContext
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.arguments import Key, Query
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import ContextId, ExpectedVersion, IdempotencyKey, Metadata, Title
from retold.features.work.commands import Command, command, page_of, query, reading, transaction
from retold.features.work.uses import uses_of
from retold.projections.work.records import Reader
from retold.schemas.work.actions import Action
from retold.schemas.work.details import LoadedState, WorkingMemory
from retold.schemas.work.memories import CognitiveState, Memory, WorkingSet
from retold.schemas.work.workflows import Goal, Workflow

WORKING = Part("Working memory")
Size = Annotated[int, Field(ge=1, le=200)]


@WORKING.route("GET /working-memory/{context_id}", example={"context_id": "…"})
def get_working_memory(call: Call, context_id: ContextId) -> WorkingMemory:
    """The memories that a context has at hand, and its focus."""
    uses_of(call.system).flush(call.space)
    with reading(call) as reader:
        return working_memory_of(reader, context_id)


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
        lambda unit: WorkingContext(unit, context_id, expected_version, new=True).add(memory_id, capacity=capacity)
    )


@WORKING.route(
    "DELETE /working-memory/{context_id}/memories/{memory_id}", example={"context_id": "…", "memory_id": "…"}
)
@transaction
def remove_from_working_memory(
    unit: UnitOfWork,
    context_id: ContextId,
    memory_id: Key,
    *,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> WorkingMemory:
    """Take a memory out of working memory. It stays stored."""
    return WorkingContext(unit, context_id, expected_version).remove(memory_id)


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
    return call.run(
        lambda unit: WorkingContext(unit, context_id, expected_version, new=True).add(memory_id, focus=True)
    )


@WORKING.route("POST /working-memory/{context_id}/auto-focus", example={"context_id": "…"})
@command
def auto_focus(
    call: Command, context_id: ContextId, *, step: Query | None = None, idempotency_key: IdempotencyKey = None
) -> WorkingMemory:
    """Focus on what in working memory is most relevant, and bears most on the `step` or else the current goal."""
    uses_of(call.system).flush(call.space)
    return call.run(lambda unit: WorkingContext(unit, context_id).auto_focus(step))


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
        lambda unit: WorkingContext(unit, context_id, expected_version).optimize(
            strategy, size, capacity, refill=refill
        )
    )


@WORKING.route("POST /cognitive-states", example={"context_id": "…", "title": "Before trying the other design"})
@transaction
def save_cognitive_state(
    unit: UnitOfWork,
    context_id: ContextId,
    title: Title,
    *,
    metadata: Metadata | None = None,
    idempotency_key: IdempotencyKey = None,
) -> CognitiveState:
    """Save a context's working memory and focus, with a workflow's goal stack and latest actions."""
    return WorkingContext(unit, context_id).save(title, metadata)


@WORKING.route("POST /cognitive-states/{state_id}/load", example={"state_id": "…"})
@transaction
def load_cognitive_state(
    unit: UnitOfWork, state_id: Key, *, context_id: ContextId | None = None, idempotency_key: IdempotencyKey = None
) -> LoadedState:
    """Make a saved state the working memory of its context again, or of another one."""
    state = unit.get(CognitiveState, state_id)
    return LoadedState(
        state=state,
        working_memory=WorkingContext(unit, context_id or state.context_id, new=True).load(state),
        goals=unit.find(Goal, goal_id=list(state.goal_ids)),
        actions=unit.find(Action, "-number", action_id=list(state.action_ids)),
    )


@WORKING.route("GET /cognitive-states", example={"context_id": "…"})
@query
def list_cognitive_states(
    reader: Reader, *, context_id: ContextId | None = None, cursor: Cursor | None = None, limit: Limit = 50
) -> Page[CognitiveState]:
    """List saved states, newest first."""
    return page_of(reader, CognitiveState, cursor, limit, context_id=context_id)


def working_memory_of(reader: Reader, context_id: str) -> WorkingMemory:
    """A workflow has one from the start."""
    found = reader.find(WorkingSet, context_id=context_id)
    if not found and not reader.get_or_none(Workflow, context_id):
        raise attention.unknown(context_id)
    working = found[0] if found else WorkingSet(stream_id="", working_set_id="", context_id=context_id)
    return attention.shown(working, reader.several(Memory, working.memory_ids), reader.now())
