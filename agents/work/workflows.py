"""Starts workflows and changes them."""

from collections.abc import Sequence

from pydantic import JsonValue

from retold.agents.work import chains, statuses, thoughts
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.schemas.errors import IllegalChange
from retold.schemas.work.thoughts import ChainStarted, ThoughtChain
from retold.schemas.work.workflows import (
    ENDED,
    Goal,
    GoalCreated,
    Workflow,
    WorkflowChanged,
    WorkflowCreated,
    WorkflowStatus,
)

_MAIN = "Main reasoning"


def create(
    unit: UnitOfWork,
    title: str,
    *,
    goal: str | None = None,
    description: str | None = None,
    tags: Sequence[str] = (),
    parent_workflow_id: str | None = None,
    metadata: dict[str, JsonValue] | None = None,
) -> Workflow:
    """With a root goal, and a main chain whose first thought is that goal."""
    if parent_workflow_id:
        unit.get(Workflow, parent_workflow_id)
    own, goal_id, chain_id = unit.new_id(), unit.new_id(), unit.new_id()
    workflow = Workflow(
        stream_id=own,
        workflow_id=own,
        title=title,
        description=description,
        tags=joined(list(tags)),
        parent_workflow_id=parent_workflow_id,
        root_goal_id=goal_id,
        main_chain_id=chain_id,
        metadata=metadata,
        erased_with=joined(parent_workflow_id),
    )
    workflow = unit.put(WorkflowCreated, workflow)
    unit.put(GoalCreated, Goal(stream_id=own, goal_id=goal_id, workflow_id=own, title=goal or title, priority=1))
    unit.put(ChainStarted, ThoughtChain(stream_id=own, chain_id=chain_id, workflow_id=own, title=_MAIN))
    thoughts.add(unit, chain_id, thoughts.Thinking(content=goal or title, type="goal"))
    return workflow


def change_status(
    unit: UnitOfWork,
    workflow_id: str,
    status: WorkflowStatus,
    reason: str | None = None,
    expected_version: int | None = None,
) -> Workflow:
    workflow = unit.get_for_update(Workflow, workflow_id, expected_version)
    statuses.check(statuses.WORKFLOW, workflow, workflow.status, status)
    ended_at = unit.now if status in ENDED else None
    return unit.put(WorkflowChanged, workflow.replace(status=status, reason=reason, ended_at=ended_at))


def main_chain(unit: UnitOfWork, workflow_id: str) -> str:
    """Its id. If it was erased, a new one takes its place."""
    unit.lock(workflow_id)
    workflow = unit.get(Workflow, workflow_id)
    if not unit.get_or_none(ThoughtChain, workflow.main_chain_id):
        chain = chains.start(unit, _MAIN, workflow_id=workflow_id)
        workflow = unit.put(WorkflowChanged, workflow.replace(main_chain_id=chain.id))
    return workflow.main_chain_id


def held_open(unit: UnitOfWork, workflow_id: str) -> Workflow:
    """For what only a workflow that has not ended can take: new goals and actions."""
    unit.lock(workflow_id)
    workflow = unit.get(Workflow, workflow_id)
    if workflow.status in ENDED:
        way_on = "make it active again" if workflow.status == "failed" else "create another"
        raise IllegalChange(f"the workflow {workflow_id} is {workflow.status}; {way_on}")
    return workflow
