"""Records together with what belongs to them."""

from typing import Literal

from pydantic import Field

from retold.schemas.base import Frozen
from retold.schemas.work.actions import Action, Artifact, Dependency, DependencyType
from retold.schemas.work.memories import CognitiveState, Link, Memory
from retold.schemas.work.thoughts import Thought, ThoughtChain
from retold.schemas.work.workflows import Goal, Workflow


class WorkflowDetails(Frozen):
    workflow: Workflow
    goals: list[Goal] = Field(description="All of them, each after its parent")
    actions: list[Action]
    dependencies: list[Dependency]
    artifacts: list[Artifact]
    thought_chains: list[ThoughtChain]
    thoughts: list[Thought]
    memories: list[Memory]
    sub_workflows: list[Workflow]
    counts: dict[str, int] = Field(description="How many goals, actions, artifacts, thoughts and memories it has")


class GoalDetails(Frozen):
    goal: Goal
    stack: list[Goal] = Field(description="From the root to this goal")
    sub_goals: list[Goal]
    actions: list[Action]


class GoalStack(Frozen):
    goals: list[Goal] = Field(description="From the root to the leaf. Empty once the root has ended")


class ChainDetails(Frozen):
    chain: ThoughtChain
    thoughts: list[Thought] = Field(description="As they were added")


class ActionDetails(Frozen):
    action: Action
    sub_actions: list[Action]
    depends_on: list[Dependency]
    needed_by: list[Dependency]
    artifacts: list[Artifact]
    thoughts: list[Thought]
    memories: list[Memory]


class Neighbour(Frozen):
    action: Action
    type: DependencyType
    distance: int = Field(description="1 for a direct dependency")


class Dependencies(Frozen):
    upstream: list[Neighbour] = Field(description="What the action depends on, nearest first")
    downstream: list[Neighbour] = Field(description="What depends on it, nearest first")


class RankedMemory(Memory):
    relevance: float = Field(description="From 0 to 1: by importance, confidence, age, use count and last use")


class MemoryHit(RankedMemory):
    score: float = Field(description="Orders the hits of one search")
    similarity: float | None = Field(default=None, description="The cosine with the query, if both have a vector")


class MemoryHits(Frozen):
    items: list[MemoryHit] = Field(description="The best first")
    mode: Literal["hybrid", "semantic", "keyword"] = Field(description="keyword also if no embedding model is at hand")


class LinkedMemory(Frozen):
    link: Link
    direction: Literal["outgoing", "incoming"]
    memory: RankedMemory = Field(description="The one at the other end")


class LinkedMemories(Frozen):
    items: list[LinkedMemory] = Field(description="The heaviest link first")


class WorkingMemory(Frozen):
    context_id: str
    version: int = Field(description="0 until it first holds something")
    capacity: int
    focus_id: str | None = None
    memories: list[RankedMemory] = Field(description="The most relevant first")
    evicted_ids: list[str] = Field(description="What this change took out. They stay in memory")


class LoadedState(Frozen):
    state: CognitiveState
    working_memory: WorkingMemory = Field(description="Without what has expired or was erased since")
    goals: list[Goal] = Field(description="The saved goal stack, as those goals stand now")
    actions: list[Action]


class Changed(Frozen):
    memory_ids: list[str]


class TextSummary(Frozen):
    text: str
    method: Literal["model", "extractive"]
    model: str | None = None


class Statistics(Frozen):
    memories: int = Field(description="The active ones, of which all figures but `by_status` tell")
    by_level: dict[str, int]
    by_type: dict[str, int]
    by_status: dict[str, int]
    top_tags: dict[str, int]
    mean_importance: float | None = None
    mean_confidence: float | None = None
    uses: int
    unconsolidated: int = Field(description="Episodic memories from which nothing is derived yet")
    links: dict[str, int] = Field(description="By type")
    workflows: dict[str, int] = Field(description="By status")
    actions: dict[str, int] = Field(description="By status")


class Network(Frozen):
    memories: list[Memory] = Field(description="The nearest first, or else the most important")
    links: list[Link]
    left_out: int


class Report(Frozen):
    format: Literal["markdown", "html", "json", "mermaid"]
    media_type: str
    content: str
