"""What an agent has in mind: working memory, and saved copies of it."""

from pydantic import Field, JsonValue

from retold.schemas.work.record import Change, Record


class WorkingSet(Record):
    """The bounded set of memories that each context has at hand."""

    NOUN, TABLE, KEY = "working memory", "working_memory", "working_set_id"
    INDEXES = ("context_id",)

    working_set_id: str = Field(description="The set")
    context_id: str = Field(description="The caller's name for the context. A workflow's id names its own")
    workflow_id: str | None = Field(default=None, description="The workflow, if the context is one")
    capacity: int = Field(default=20, description="How many memories it holds at most")
    memory_ids: tuple[str, ...] = Field(default=(), description="Its memories, as they came in")
    focus_id: str | None = Field(default=None, description="The memory in focus, which is never evicted")


class WorkingSetChanged(Change):
    NAME = "working_memory.changed"
    record: WorkingSet


class CognitiveState(Record):
    """Saved copies of a context's working memory, focus and goal."""

    NOUN, TABLE, KEY = "cognitive state", "cognitive_states", "state_id"
    INDEXES = ("context_id created_at",)

    state_id: str = Field(description="The saved state")
    context_id: str = Field(description="The context that it was saved from")
    workflow_id: str | None = Field(default=None, description="The workflow, if the context is one")
    title: str = Field(description="What it is called")
    capacity: int = Field(description="The capacity of the working memory")
    memory_ids: tuple[str, ...] = Field(default=(), description="What was in working memory")
    focus_id: str | None = Field(default=None, description="The memory that was in focus")
    goal_ids: tuple[str, ...] = Field(default=(), description="The goal stack, from the root")
    action_ids: tuple[str, ...] = Field(default=(), description="The latest actions, newest first")
    metadata: dict[str, JsonValue] | None = Field(default=None, description="The caller's own data")


class StateSaved(Change):
    NAME = "cognitive_state.saved"
    record: CognitiveState
