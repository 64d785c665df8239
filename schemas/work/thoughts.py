"""Chains of thoughts. A chain that has no workflow is a thinking session, which also has a state."""

from typing import Literal

from pydantic import AwareDatetime, Field, JsonValue

from retold.schemas.base import Frozen
from retold.schemas.work.record import Change, Record

ChainStatus = Literal["active", "completed", "abandoned"]
Direction = Literal["forward", "backward"]
ThoughtType = Literal[
    "reasoning",
    "goal",
    "question",
    "hypothesis",
    "observation",
    "evidence",
    "inference",
    "constraint",
    "plan",
    "decision",
    "critique",
    "reflection",
    "insight",
    "summary",
    "conclusion",
    "guidance",
]
_AFTER_CHAIN = {"active": ("completed", "abandoned"), "completed": ("active",), "abandoned": ("active",)}

Domain = Literal["debugging", "design", "planning", "decisions", "research"]


class ThoughtChain(Record):
    """Lines of reasoning. One with no workflow is a thinking session."""

    NOUN, TABLE, KEY = "thought chain", "thought_chains", "chain_id"
    INDEXES = ("workflow_id created_at", "created_at WHERE workflow_id IS NULL")
    NEXT_STATUSES = _AFTER_CHAIN

    chain_id: str = Field(description="The thought chain")
    workflow_id: str | None = Field(default=None, description="Its workflow. Null for a thinking session")
    title: str = Field(description="What it is called")
    description: str | None = Field(default=None, description="What it is about")
    project: str | None = Field(default=None, description="The project that it is filed under")
    task: str | None = Field(default=None, description="The task within the project")
    aspect: str | None = Field(default=None, description="The side of the task that it looks at")
    tags: tuple[str, ...] = Field(default=(), description="Labels to find it by")
    status: ChainStatus = Field(default="active", description="active, completed or abandoned")
    thought_count: int = Field(default=0, description="How many thoughts were added, on all branches")
    branches: tuple[str, ...] = Field(default=(), description="The names of its branches, oldest first")
    metadata: dict[str, JsonValue] | None = Field(default=None, description="The caller's own data")
    ended_at: AwareDatetime | None = Field(default=None, description="When it was completed or abandoned")


class ChainStarted(Change):
    NAME = "thought_chain.started"
    record: ThoughtChain


class ChainChanged(Change):
    NAME = "thought_chain.changed"
    record: ThoughtChain


class ChainEnded(Change):
    NAME = "thought_chain.ended"
    record: ThoughtChain


class ChainResumed(Change):
    NAME = "thought_chain.resumed"
    record: ThoughtChain


class Thought(Record):
    """The steps of each thought chain, with their branches and revisions."""

    NOUN, TABLE, KEY = "thought", "thoughts", "thought_id"
    INDEXES = ("chain_id position", "chain_id number", "action_id WHERE action_id IS NOT NULL")

    thought_id: str = Field(description="The thought")
    chain_id: str = Field(description="Its thought chain")
    workflow_id: str | None = Field(default=None, description="Its chain's workflow")
    position: int = Field(description="Its place among all thoughts of the chain, from 1, as they were added")
    type: ThoughtType = Field(default="reasoning", description="goal, question, decision, reflection and so on")
    content: str = Field(description="What was thought")
    number: int = Field(description="The thinker's own number. It may recur on another branch, or in a revision")
    total: int = Field(description="How many thoughts the thinker then expected")
    next_needed: bool = Field(default=True, description="Whether the thinker meant to go on")
    direction: Direction = Field(default="forward", description="forward, or backward from the conclusion")
    previous_id: str | None = Field(default=None, description="The thought before it on its branch, or the fork")
    branch_id: str | None = Field(default=None, description="Its branch's name. Null on the main line")
    branch_from: int | None = Field(default=None, description="The number of the thought that its branch leaves from")
    revises: int | None = Field(default=None, description="The number of the thought that it revises")
    revises_id: str | None = Field(default=None, description="The thought that it revises")
    critique: str | None = Field(default=None, description="What a model made of it")
    action_id: str | None = Field(default=None, description="The action that it is about")
    artifact_id: str | None = Field(default=None, description="The artifact that it is about")
    memory_id: str | None = Field(default=None, description="The memory that it is about")
    stored_memory_id: str | None = Field(
        default=None, description="The memory that it became, as goals and decisions do"
    )


class ThoughtAdded(Change):
    NAME = "thought.added"
    record: Thought


class ThoughtRevised(Change):
    """A new thought that revises an earlier one, which stays."""

    NAME = "thought.revised"
    record: Thought


class ThoughtBranched(Change):
    """The first thought of a new branch."""

    NAME = "thought.branched"
    record: Thought


class ThoughtCritiqued(Change):
    NAME = "thought.critiqued"
    record: Thought


class Revealed(Frozen):
    """An operation that is open until a time, or until the session has so many thoughts, whichever comes first."""

    operation: str
    until: AwareDatetime
    until_thoughts: int


class SessionState(Record):
    """What each thinking session has unlocked, and its root. A session with no row has only been started."""

    NOUN, TABLE, KEY = "session state", "thinking_states", "state_id"
    INDEXES = ("chain_id",)

    state_id: str = Field(description="This row")
    chain_id: str = Field(description="The thinking session, as in thought_chains")
    primed: bool = Field(default=False, description="Whether its thinker has been given the notation primer")
    domain: Domain | None = Field(default=None, description="The domain whose mental models it may use")
    root: str | None = Field(default=None, description="The URI of the root that it is bound to")
    revealed: tuple[Revealed, ...] = Field(default=(), description="Operations that a call opened, and until when")


class SessionPrimed(Change):
    NAME = "thinking.primed"
    record: SessionState


class DomainChosen(Change):
    NAME = "thinking.domain_chosen"
    record: SessionState


class RootBound(Change):
    NAME = "thinking.root_bound"
    record: SessionState


class OperationsRevealed(Change):
    """Also when one of them is used, which keeps it open for longer."""

    NAME = "thinking.operations_revealed"
    record: SessionState
