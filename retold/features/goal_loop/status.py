"""Tells how an agent stands."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from retold.agents.goal_loop import plans
from retold.agents.work import goals
from retold.features.goal_loop.prompt import goals_above
from retold.features.goal_loop.runs import no_agent
from retold.projections.work.locks import is_leased
from retold.projections.work.records import Reader
from retold.schemas.base import Frozen
from retold.schemas.work.agent_runs import AgentRun, PlanStep
from retold.schemas.work.workflows import Goal, Workflow


class AgentStatus(Frozen):
    workflow_id: str
    goal: str
    status: Literal["running", "interrupted", "stopped", "completed", "failed"] = Field(
        description="One that is stopped, or interrupted because its process died, can be resumed"
    )
    reason: str | None = Field(description="Why it stopped")
    answer: str | None
    current_workflow_id: str = Field(description="The workflow or sub-workflow that it is in")
    goal_stack: list[str] = Field(description="From the root goal to the current one")
    plan: list[PlanStep]
    last_error: str | None
    errors_in_a_row: int
    advice_waiting: int = Field(description="Pieces of advice for which it has not replanned yet")
    turns: int
    max_turns: int
    cost: float = Field(description="In US dollars")
    max_cost: float
    provider: str
    blocked_servers: list[str]
    created_at: datetime
    updated_at: datetime


def agent_of(reader: Reader, workflow_id: str) -> AgentRun:
    if found := reader.find(AgentRun, workflow_id=workflow_id):
        return found[0]
    raise no_agent(workflow_id)


def status_of(reader: Reader, run: AgentRun) -> AgentStatus:
    workflow, inner = reader.get(Workflow, run.workflow_id), run.current_workflow_id
    root = reader.get_or_none(Goal, workflow.root_goal_id)
    stack = [*goals_above(reader, inner), *goals.stack(reader.find(Goal, workflow_id=inner))]
    died = run.status == "running" and not is_leased(reader.connection, reader.space, run.workflow_id)
    derived = {
        "goal": root.title if root else workflow.title,
        "status": "interrupted" if died else run.status,
        "goal_stack": [goal.title for goal in stack],
        "plan": plans.steps_of(reader, inner),
        "advice_waiting": run.advice_given - run.advice_heeded,
    }
    return AgentStatus.model_validate(vars(run) | derived)
