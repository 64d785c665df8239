"""Workflows and their goals."""

from typing import Literal

from pydantic import Field

from retold.agents.work import goals, thoughts
from retold.agents.work.unit_of_work import R, UnitOfWork, joined
from retold.features.arguments import AsOf, Key, Since
from retold.features.operation import Call, Part, Scope
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Metadata, Priority, Tags, Text, Title
from retold.features.work.commands import erase_record, page_of, query, transaction
from retold.features.work.thoughts import MAIN_CHAIN_TITLE
from retold.projections.work.records import Reader
from retold.schemas.base import Frozen
from retold.schemas.errors import IllegalChange, InvalidInput, NotFound
from retold.schemas.work.actions import Action, Artifact, Dependency
from retold.schemas.work.details import GoalDetails, GoalStack, WorkflowDetails
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import ChainStarted, Thought, ThoughtChain
from retold.schemas.work.workflows import (
    ENDED,
    Goal,
    GoalChanged,
    GoalCreated,
    GoalStatus,
    Workflow,
    WorkflowChanged,
    WorkflowCreated,
    WorkflowStatus,
)
from retold.streams.admin.erasure import Receipt

WORKFLOWS = Part("Workflows")

GOALS = Part("Goals")


@WORKFLOWS.route("POST /workflows", example={"title": "Choose a database", "goal": "Recommend one, with reasons"})
@transaction
def create_workflow(
    unit: UnitOfWork,
    title: Title,
    *,
    goal: Text | None = None,
    description: Text | None = None,
    tags: Tags = (),
    parent_workflow_id: Key | None = None,
    metadata: Metadata | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Workflow:
    """Create a workflow, with a root goal and a main thought chain.

    The root goal is `goal`, or else the title.
    """
    if parent_workflow_id:
        unit.get(Workflow, parent_workflow_id)
    own, goal_id, chain_id = unit.new_id(), unit.new_id(), unit.new_id()
    workflow = Workflow(
        stream_id=own,
        workflow_id=own,
        title=title,
        description=description,
        tags=joined(tags),
        parent_workflow_id=parent_workflow_id,
        root_goal_id=goal_id,
        main_chain_id=chain_id,
        metadata=metadata,
        erased_with=joined(parent_workflow_id),
    )
    workflow = unit.put(WorkflowCreated, workflow)
    unit.put(GoalCreated, Goal(stream_id=own, goal_id=goal_id, workflow_id=own, title=goal or title, priority=1))
    unit.put(ChainStarted, ThoughtChain(stream_id=own, chain_id=chain_id, workflow_id=own, title=MAIN_CHAIN_TITLE))
    thoughts.add(unit, chain_id, thoughts.NewThought(content=goal or title, type="goal"))
    return workflow


@WORKFLOWS.route("POST /workflows/{workflow_id}/status", example={"workflow_id": "…", "status": "completed"})
@transaction
def change_workflow_status(
    unit: UnitOfWork,
    workflow_id: Key,
    status: WorkflowStatus,
    *,
    reason: Text | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Workflow:
    """Pause, resume or end a workflow.

    Completed and abandoned are final. A failed one can be made active again.
    """
    workflow = unit.get_for_update(Workflow, workflow_id, expected_version)
    workflow.check_can_become(status)
    ended_at = unit.now if status in ENDED else None
    return unit.put(WorkflowChanged, workflow.replace(status=status, reason=reason, ended_at=ended_at))


@WORKFLOWS.route("PATCH /workflows/{workflow_id}", example={"workflow_id": "…", "tags": ["research"]})
@transaction
def update_workflow(
    unit: UnitOfWork,
    workflow_id: Key,
    *,
    title: Title | None = None,
    description: Text | None = None,
    tags: Tags | None = None,
    metadata: Metadata | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Workflow:
    """Change a workflow's title, description, tags or metadata."""
    fields = {"title": title, "description": description, "tags": tags, "metadata": metadata}
    return unit.put(WorkflowChanged, unit.get_for_update(Workflow, workflow_id, expected_version).amended(**fields))


@WORKFLOWS.route("GET /workflows", example={"status": "active"})
@query
def list_workflows(
    reader: Reader,
    *,
    status: WorkflowStatus | None = None,
    tag: Label | None = None,
    since: Since | None = None,
    until: AsOf | None = None,
    parent_workflow_id: Key | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 50,
) -> Page[Workflow]:
    """List workflows, newest first, by status, tag and the date of creation."""
    filters = {"status": status, "tag": tag, "since": since, "until": until, "parent_workflow_id": parent_workflow_id}
    return page_of(reader, Workflow, cursor, limit, "-created_at", **filters)


@WORKFLOWS.route("GET /workflows/{workflow_id}", example={"workflow_id": "…"})
@query
def get_workflow(reader: Reader, workflow_id: Key, *, limit: Limit = 200) -> WorkflowDetails:
    """A workflow with its goals, actions, artifacts, thoughts and memories.

    Each list holds the latest `limit`, oldest first; `counts` has the totals.
    """
    return workflow_details(reader, workflow_id, limit)


@WORKFLOWS.route("DELETE /workflows/{workflow_id}", scope=Scope.ADMIN, destructive=True, example={"workflow_id": "…"})
def delete_workflow(call: Call, workflow_id: Key) -> Receipt:
    """Erase a workflow for good, with all that was recorded in it and its sub-workflows."""
    return erase_record(call.system, call.space, Workflow, workflow_id)


def workflow_details(reader: Reader, workflow_id: str, limit: int | None) -> WorkflowDetails:
    workflow = reader.get(Workflow, workflow_id)
    tree, chains = reader.find(Goal, workflow_id=workflow_id), reader.find(ThoughtChain, workflow_id=workflow_id)
    counts = {"goals": len(tree)}

    def latest(kind: type[R], field: str, values: list[str]) -> list[R]:
        found = reader.find(kind, "-created_at", limit, **{field: values})
        counts[kind.TABLE] = reader.count(kind, **{field: values}) if len(found) == limit else len(found)
        return found[::-1]

    done = latest(Action, "workflow_id", [workflow_id])
    return WorkflowDetails(
        workflow=workflow,
        goals=[goal for _, goal in goals.outline(tree)],
        actions=done,
        dependencies=reader.find(Dependency, action_id=[action.id for action in done]),
        artifacts=latest(Artifact, "workflow_id", [workflow_id]),
        thought_chains=chains,
        thoughts=latest(Thought, "chain_id", [chain.id for chain in chains]),
        memories=latest(Memory, "workflow_id", [workflow_id]),
        sub_workflows=reader.find(Workflow, parent_workflow_id=workflow_id),
        counts=counts,
    )


def lock_open_workflow(unit: UnitOfWork, workflow_id: str) -> Workflow:
    """For what only a workflow that has not ended can take: new goals and actions."""
    unit.lock(workflow_id)
    workflow = unit.get(Workflow, workflow_id)
    if workflow.status in ENDED:
        advice = "make it active again" if workflow.status == "failed" else "create another"
        raise IllegalChange(f"the workflow {workflow_id} is {workflow.status}; {advice}")
    return workflow


class GoalOutcome(Frozen):
    goal: Goal
    root_finished: bool = Field(description="Whether the workflow's root goal has ended")
    stack: list[Goal] = Field(description="What to work on now, from the root to the leaf")


@GOALS.route("POST /goals", example={"workflow_id": "…", "title": "Measure the write speed", "priority": 2})
@transaction
def create_goal(
    unit: UnitOfWork,
    workflow_id: Key,
    title: Title,
    *,
    parent_goal_id: Key | None = None,
    description: Text | None = None,
    priority: Priority = 3,
    status: Literal["planned", "active"] = "active",
    idempotency_key: IdempotencyKey = None,
) -> Goal:
    """Add a goal under another, or under the workflow's root goal."""
    workflow = lock_open_workflow(unit, workflow_id)
    # The root is gone only if it was erased, and then this goal takes its place.
    parent = unit.get(Goal, parent_goal_id) if parent_goal_id else unit.get_or_none(Goal, workflow.root_goal_id)
    if parent and parent.workflow_id != workflow_id:
        raise InvalidInput(f"the goal {parent.id} belongs to another workflow")
    if parent and parent.status in ENDED:
        raise IllegalChange(f"the goal {parent.id} is {parent.status}, so it takes no sub-goal; name another parent")
    goal = Goal(
        stream_id=workflow_id,
        goal_id=unit.new_id(),
        workflow_id=workflow_id,
        parent_goal_id=parent.id if parent else None,
        title=title,
        description=description,
        priority=priority,
        status=status,
        erased_with=joined(parent.id if parent else None),
    )
    if not parent:
        unit.put(WorkflowChanged, workflow.replace(root_goal_id=goal.id))
    return unit.put(GoalCreated, goal)


@GOALS.route("POST /goals/{goal_id}/status", example={"goal_id": "…", "status": "completed"})
@transaction
def change_goal_status(
    unit: UnitOfWork,
    goal_id: Key,
    status: GoalStatus,
    *,
    reason: Text | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> GoalOutcome:
    """Change a goal's status, and learn whether the root is done and what comes next."""
    goal = unit.get_for_update(Goal, goal_id, expected_version)
    goal.check_can_become(status)
    goal = unit.put(
        GoalChanged, goal.replace(status=status, reason=reason, ended_at=unit.now if status in ENDED else None)
    )
    tree = unit.find(Goal, workflow_id=goal.workflow_id)
    finished = all(other.status in ENDED for other in tree if not other.parent_goal_id)
    return GoalOutcome(goal=goal, root_finished=finished, stack=goals.stack(tree))


@GOALS.route("PATCH /goals/{goal_id}", example={"goal_id": "…", "priority": 1})
@transaction
def update_goal(
    unit: UnitOfWork,
    goal_id: Key,
    *,
    title: Title | None = None,
    description: Text | None = None,
    priority: Priority | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Goal:
    """Change a goal's title, description or priority."""
    fields = {"title": title, "description": description, "priority": priority}
    return unit.put(GoalChanged, unit.get_for_update(Goal, goal_id, expected_version).amended(**fields))


@GOALS.route("GET /goals", example={"workflow_id": "…"})
@query
def list_goals(
    reader: Reader,
    workflow_id: Key,
    *,
    status: GoalStatus | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 100,
) -> Page[Goal]:
    """List a workflow's goals, oldest first."""
    reader.get(Workflow, workflow_id)
    return page_of(reader, Goal, cursor, limit, "created_at", workflow_id=workflow_id, status=status)


@GOALS.route("GET /goals/{goal_id}", example={"goal_id": "…"})
@query
def get_goal(reader: Reader, goal_id: Key) -> GoalDetails:
    """A goal with the stack above it, its sub-goals and its actions."""
    goal = reader.get(Goal, goal_id)
    tree = reader.find(Goal, workflow_id=goal.workflow_id)
    return GoalDetails(
        goal=goal,
        stack=goals.stack(tree, goal_id),
        sub_goals=goals.children_of(tree)[goal_id],
        actions=reader.find(Action, workflow_id=goal.workflow_id, goal_id=goal_id),
    )


@GOALS.route("GET /workflows/{workflow_id}/goal-stack", example={"workflow_id": "…"})
@query
def get_goal_stack(reader: Reader, workflow_id: Key, *, goal_id: Key | None = None) -> GoalStack:
    """The goals from the root to a leaf.

    The leaf is `goal_id`, or else the one reached by following the most urgent sub-goals that are active or planned.
    """
    reader.get(Workflow, workflow_id)
    stack = goals.stack(reader.find(Goal, workflow_id=workflow_id), goal_id)
    if goal_id and not stack:
        raise NotFound(f"the workflow has no goal with the id {goal_id!r}")
    return GoalStack(goals=stack)
