"""Records together with what belongs to them."""

from pydantic import Field

from retold.schemas.base import Frozen
from retold.schemas.work.actions import Action, Artifact, Dependency
from retold.schemas.work.memories import Memory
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
