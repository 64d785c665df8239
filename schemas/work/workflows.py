"""Workflows and their trees of goals."""

from typing import Literal

from pydantic import AwareDatetime, Field, JsonValue

from retold.schemas.work.record import Change, Record

WorkflowStatus = Literal["active", "paused", "completed", "failed", "abandoned"]
GoalStatus = Literal["planned", "active", "paused", "completed", "failed", "abandoned"]
ENDED = ("completed", "failed", "abandoned")
_AFTER_WORKFLOW = {"active": ("paused", *ENDED), "paused": ("active", *ENDED), "failed": ("active",)}
_AFTER_GOAL = _AFTER_WORKFLOW | {"planned": ("active", "paused", *ENDED), "failed": ("active", "planned", "abandoned")}


class Workflow(Record):
    """One piece of an agent's work, with its goals, actions, artifacts and thoughts."""

    NOUN, TABLE, KEY = "workflow", "workflows", "workflow_id"
    INDEXES = ("created_at",)
    NEXT_STATUSES = _AFTER_WORKFLOW

    workflow_id: str = Field(description="The workflow")
    title: str = Field(description="What it is called")
    description: str | None = Field(default=None, description="What it is about")
    status: WorkflowStatus = Field(default="active", description="active, paused, completed, failed or abandoned")
    reason: str | None = Field(default=None, description="Why it got this status")
    tags: tuple[str, ...] = Field(default=(), description="Labels to find it by")
    parent_workflow_id: str | None = Field(default=None, description="The workflow that it is a part of")
    root_goal_id: str = Field(description="The goal at the top of its tree")
    main_chain_id: str = Field(description="The thought chain that takes thoughts which name no other")
    metadata: dict[str, JsonValue] | None = Field(default=None, description="The caller's own data")
    ended_at: AwareDatetime | None = Field(default=None, description="When it was completed, failed or abandoned")


class WorkflowCreated(Change):
    NAME = "workflow.created"
    record: Workflow


class WorkflowChanged(Change):
    NAME = "workflow.changed"
    record: Workflow


class Goal(Record):
    """The goals of each workflow, as a tree."""

    NOUN, TABLE, KEY = "goal", "goals", "goal_id"
    INDEXES = ("workflow_id",)
    NEXT_STATUSES = _AFTER_GOAL

    goal_id: str = Field(description="The goal")
    workflow_id: str = Field(description="Its workflow")
    parent_goal_id: str | None = Field(default=None, description="The goal that it serves. Null for the root")
    title: str = Field(description="What is to be achieved")
    description: str | None = Field(default=None, description="More about it, such as how to tell that it is done")
    priority: int = Field(default=3, description="From 1, the most urgent, to 5")
    status: GoalStatus = Field(default="active", description="planned, active, paused, completed, failed or abandoned")
    reason: str | None = Field(default=None, description="Why it got this status")
    ended_at: AwareDatetime | None = Field(default=None, description="When it was completed, failed or abandoned")


class GoalCreated(Change):
    NAME = "goal.created"
    record: Goal


class GoalChanged(Change):
    NAME = "goal.changed"
    record: Goal
