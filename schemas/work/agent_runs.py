"""The state of a goal loop, and its plans."""

from typing import Literal

from pydantic import AwareDatetime, Field

from retold.schemas.base import Frozen
from retold.schemas.work.record import Change, Record

StepStatus = Literal["pending", "active", "done", "failed", "skipped"]


class AgentRun(Record):
    """The agents of the goal loop. One that was killed stays running until it is resumed."""

    NOUN, TABLE, KEY = "agent", "agent_runs", "agent_id"
    INDEXES = ("workflow_id", "created_at")

    agent_id: str = Field(description="The agent")
    workflow_id: str = Field(description="Its workflow, by which commands name it")
    current_workflow_id: str = Field(description="The workflow or sub-workflow that it is in")
    status: Literal["running", "stopped", "completed", "failed"] = Field(
        default="running", description="running, stopped, completed or failed"
    )
    reason: str | None = Field(default=None, description="Why it stopped")
    answer: str | None = Field(default=None, description="What it finished with")
    provider: str = Field(description="Whose model it asks")
    blocked_servers: tuple[str, ...] = Field(default=(), description="The tool servers that it may not use")
    max_turns: int = Field(description="The limit on turns, over all its starts")
    max_cost: float = Field(description="The limit on cost in US dollars, over all its starts")
    starts: int = Field(default=1, description="How often a process has taken it up. Only the latest may write")
    turns: int = Field(default=0, description="How often the model has answered")
    cost: float = Field(default=0, description="US dollars spent, upkeep included")
    errors_in_a_row: int = Field(default=0, description="Failed turns and model calls since the last good turn")
    last_error: str | None = Field(default=None, description="What went wrong, unless a tool has worked since")
    advice_given: int = Field(default=0, description="How often a person has guided it")
    advice_heeded: int = Field(default=0, description="How much of that advice it has replanned for")
    upkeep_turn: int = Field(default=0, description="The turn at which upkeep last began")
    upkeep_at: AwareDatetime | None = Field(default=None, description="When upkeep last began")
    errors_since_upkeep: int = Field(default=0, description="Failed turns since then")


class AgentStarted(Change):
    NAME = "agent.started"
    record: AgentRun


class AgentChanged(Change):
    NAME = "agent.changed"
    record: AgentRun


class AgentGuided(Change):
    NAME = "agent.guided"
    record: AgentRun


class AgentStopped(Change):
    NAME = "agent.stopped"
    record: AgentRun


class PlanStep(Frozen):
    id: str
    title: str
    depends_on: tuple[str, ...] = ()
    status: StepStatus = "pending"
    action_id: str | None = Field(default=None, description="The latest action that served it")
    action_ids: tuple[str, ...] = Field(default=(), description="All the actions that served it")
    outcome: str | None = Field(default=None, description="What came of it, in the model's words")


class Plan(Record):
    """The plan of each workflow of a goal loop."""

    NOUN, TABLE, KEY = "plan", "plans", "plan_id"
    INDEXES = ("workflow_id",)

    plan_id: str = Field(description="The plan")
    workflow_id: str = Field(description="Its workflow")
    steps: tuple[PlanStep, ...] = Field(
        default=(), description="In order: id, title, depends_on, status, action_id, action_ids, outcome"
    )


class PlanChanged(Change):
    NAME = "plan.changed"
    record: Plan
