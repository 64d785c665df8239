"""What the thinking operations answer."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, JsonValue

from retold.agents.thinking import stages
from retold.agents.thinking.analysis import Analysis
from retold.agents.thinking.stages import Progress, Stage
from retold.features.thinking.peer import Root
from retold.schemas.base import Frozen
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import ChainStatus, Domain, Thought


class ThinkingSession(Frozen):
    """`session_id` is also the id of its thought chain, and `version` the chain's."""

    session_id: str
    title: str
    description: str | None = None
    project: str | None = None
    task: str | None = None
    aspect: str | None = None
    tags: tuple[str, ...] = ()
    status: ChainStatus
    stage: Stage
    domain: Domain | None = None
    root: str | None = None
    thought_count: int
    branches: tuple[str, ...] = ()
    metadata: dict[str, JsonValue] | None = None
    version: int
    created_at: datetime
    updated_at: datetime
    ended_at: datetime | None = None

    @classmethod
    def of(cls, progress: Progress) -> Self:
        chain, state = progress.chain, progress.state
        own = {"session_id": chain.id, "stage": progress.stage, "domain": state.domain, "root": state.root}
        return cls.model_validate(vars(chain) | own)


class ThinkingState(Frozen):
    session_id: str | None = None
    stage: Stage
    session: ThinkingSession | None = None
    available: list[str] = Field(description="The thinking operations that are open")
    notebooks: bool = Field(description="Whether MCP's notebook operations are open")
    next: str = Field(description="What to do next")

    @classmethod
    def of(cls, progress: Progress | None, **more: object) -> Self:
        fields = {
            "session_id": progress and progress.chain.id,
            "stage": progress.stage if progress else "entry",
            "session": progress and ThinkingSession.of(progress),
            "available": stages.available(progress),
            "notebooks": not stages.steps_to(stages.NOTEBOOKS, progress),
            "next": stages.next_step(progress),
        }
        return cls.model_validate(fields | more)


class Primed(ThinkingState):
    primer: str


class Learned(Frozen):
    memory_id: str
    content: str
    confidence: float


class Started(ThinkingState):
    learnings: list[Learned] = Field(default=[], description="The latest of the project's earlier sessions")


class SessionNotebook(Frozen):
    notebook_id: str
    title: str
    cells: int


class SessionContext(ThinkingState):
    session_notebooks: list[SessionNotebook] = Field(default=[], description="Made in this session, newest first")
    thoughts: list[Thought] = Field(description="The latest, as they were added")
    primer: str | None = Field(default=None, description="If the session uses the notation")


class Heading(Frozen):
    name: str
    sessions: int


class Navigation(ThinkingState):
    level: Literal["project", "task", "aspect"] | None = Field(default=None, description="What `choices` lists")
    choices: list[Heading]
    sessions: list[ThinkingSession] = Field(description="The latest that are filed here")
    domains: tuple[Domain, ...] = stages.DOMAINS


class Roots(Frozen):
    roots: list[Root]
    bound: str | None = Field(default=None, description="The session's own")


class SessionDetails(Frozen):
    session: ThinkingSession
    thoughts: list[Thought] = Field(description="As they were added")


class SessionExport(Frozen):
    format: Literal["markdown", "json"]
    media_type: str
    content: str


class SessionAnalysis(Analysis):
    session_id: str
    revealed: list[str] = Field(description="Operations that are now open, until they go unused")


class Learnings(Frozen):
    memories: list[Memory]


class ThoughtReply(Frozen):
    session_id: str
    thought: Thought
    status: ChainStatus = Field(description="The session's")
    thought_count: int
    branches: tuple[str, ...]
    critique_error: str | None = Field(default=None, description="Why the thought has none, though one was asked for")
    guide: str | None = None


class ReasoningGuide(Frozen):
    guide: str
