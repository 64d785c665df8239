"""What an agent has learned, the links between those memories, and those that it has at hand."""

from typing import Literal

from pydantic import AwareDatetime, Field, JsonValue

from retold.schemas.base import Frozen
from retold.schemas.events.payload import Impersonal
from retold.schemas.topics import Topic
from retold.schemas.work.record import Change, Record

LOOSE = "memories"
"""The stream of the memories that have no workflow."""

Level = Literal["working", "episodic", "semantic", "procedural"]
MemoryStatus = Literal["active", "archived", "expired"]
MemoryType = Literal[
    "observation",
    "fact",
    "preference",
    "question",
    "goal",
    "plan",
    "decision",
    "action",
    "result",
    "error",
    "insight",
    "summary",
    "reflection",
    "procedure",
    "skill",
    "pattern",
    "guidance",
    "text",
]
LinkType = Literal[
    "related",
    "supports",
    "contradicts",
    "derived_from",
    "causes",
    "follows",
    "part_of",
    "generalizes",
    "references",
    "supersedes",
]


class Memory(Record):
    """What agents observed and learned."""

    NOUN, TABLE, KEY = "memory", "memories", "memory_id"
    INDEXES = (
        "created_at",
        "workflow_id created_at",
        "expires_at WHERE expires_at IS NOT NULL AND status = 'active'",
        "use_count WHERE use_count > 0",
        "action_id WHERE action_id IS NOT NULL",
    )
    COUNTERS = ("use_count", "last_used_at")

    memory_id: str = Field(description="The memory")
    workflow_id: str | None = Field(default=None, description="The workflow in which it was learned")
    content: str = Field(description="What is remembered")
    level: Level = Field(default="episodic", description="working, episodic, semantic or procedural")
    type: MemoryType = Field(default="observation", description="observation, fact, insight, procedure and so on")
    importance: float = Field(default=5, description="From 0 to 10")
    confidence: float = Field(default=1, description="From 0 to 1")
    tags: tuple[str, ...] = Field(default=(), description="Labels to find it by")
    source: str | None = Field(default=None, description="Where it came from, in the caller's words")
    entity_ids: tuple[str, ...] = Field(default=(), description="The people and things that it concerns")
    action_id: str | None = Field(default=None, description="The action that left it")
    artifact_id: str | None = Field(default=None, description="The artifact that it is about")
    thought_id: str | None = Field(default=None, description="The thought that it was")
    metadata: dict[str, JsonValue] | None = Field(default=None, description="The caller's own data")
    status: MemoryStatus = Field(default="active", description="active, archived or expired")
    expires_at: AwareDatetime | None = Field(default=None, description="When its time to live ends")
    use_count: int = Field(default=0, description="How often it was fetched, found or put in a context package")
    last_used_at: AwareDatetime | None = Field(default=None, description="When it was last used")


class MemoryStored(Change):
    NAME = "memory.stored"
    record: Memory


class MemoryChanged(Change):
    NAME = "memory.changed"
    record: Memory


class MemoryPromoted(Change):
    NAME = "memory.promoted"
    record: Memory


class MemoryExpired(Change):
    NAME = "memory.expired"
    record: Memory


class Use(Frozen):
    memory_id: str
    use_count: int = Field(description="The total so far. The highest wins")
    last_used_at: AwareDatetime


class MemoriesUsed(Impersonal):
    """A batch of uses."""

    NAME = "memories.used"
    TOPIC = Topic.WORK

    uses: tuple[Use, ...]

    def stream_key(self) -> str:
        return "uses"


class Link(Record):
    """Typed and weighted links between memories. Each reads: source, type, target."""

    NOUN, TABLE, KEY = "link", "memory_links", "link_id"
    INDEXES = ("source_id", "target_id")

    link_id: str = Field(description="The link")
    source_id: str = Field(description="The memory that it leads from")
    target_id: str = Field(description="The memory that it leads to")
    type: LinkType = Field(default="related", description="related, supports, contradicts, derived_from and so on")
    weight: float = Field(default=1, description="From 0 to 1. For an automatic link, how alike the two are")
    description: str | None = Field(default=None, description="Why they are linked")
    automatic: bool = Field(default=False, description="Whether Retold made it, because the two are alike")
    status: Literal["active", "removed"] = Field(default="active", description="active or removed")


class LinkMade(Change):
    NAME = "link.made"
    record: Link


class LinkRemoved(Change):
    NAME = "link.removed"
    record: Link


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
