"""Starts workflows and changes them."""

from collections.abc import Sequence

from pydantic import JsonValue

from retold.agents.work import chains, statuses, thoughts
from retold.agents.work.desk import Desk, joined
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
    desk: Desk,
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
        desk.get(Workflow, parent_workflow_id)
    own, goal_id, chain_id = desk.new_id(), desk.new_id(), desk.new_id()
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
    workflow = desk.put(WorkflowCreated, workflow)
    desk.put(GoalCreated, Goal(stream_id=own, goal_id=goal_id, workflow_id=own, title=goal or title, priority=1))
    desk.put(ChainStarted, ThoughtChain(stream_id=own, chain_id=chain_id, workflow_id=own, title=_MAIN))
    thoughts.add(desk, chain_id, thoughts.Thinking(content=goal or title, type="goal"))
    return workflow


def change_status(
    desk: Desk, workflow_id: str, status: WorkflowStatus, reason: str | None = None, expected_version: int | None = None
) -> Workflow:
    workflow = desk.hold(Workflow, workflow_id, expected_version)
    statuses.check(statuses.WORKFLOW, workflow, workflow.status, status)
    ended_at = desk.now if status in ENDED else None
    return desk.put(WorkflowChanged, workflow.but(status=status, reason=reason, ended_at=ended_at))


def main_chain(desk: Desk, workflow_id: str) -> str:
    """Its id. If it was erased, a new one takes its place."""
    desk.lock(workflow_id)
    workflow = desk.get(Workflow, workflow_id)
    if not desk.peek(ThoughtChain, workflow.main_chain_id):
        chain = chains.start(desk, _MAIN, workflow_id=workflow_id)
        workflow = desk.put(WorkflowChanged, workflow.but(main_chain_id=chain.id))
    return workflow.main_chain_id


def held_open(desk: Desk, workflow_id: str) -> Workflow:
    """For what only a workflow that has not ended can take: new goals and actions."""
    desk.lock(workflow_id)
    workflow = desk.get(Workflow, workflow_id)
    if workflow.status in ENDED:
        way_on = "make it active again" if workflow.status == "failed" else "create another"
        raise IllegalChange(f"the workflow {workflow_id} is {workflow.status}; {way_on}")
    return workflow
