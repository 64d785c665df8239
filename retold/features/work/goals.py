"""Operations on goals."""

from typing import Literal

from retold.agents.work import goals
from retold.agents.work.goals import GoalOutcome
from retold.features.arguments import Key
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Priority, Text, Title
from retold.features.work.commands import Command, command, reading
from retold.features.work.pages import page_of
from retold.projections.work import details
from retold.schemas.errors import NotFound
from retold.schemas.work.details import GoalDetails, GoalStack
from retold.schemas.work.workflows import Goal, GoalChanged, GoalStatus, Workflow

GOALS = Part("Goals")


@GOALS.route("POST /goals", example={"workflow_id": "…", "title": "Measure the write speed", "priority": 2})
@command
def create_goal(
    call: Command,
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
    return call.run(
        lambda unit: goals.create(
            unit,
            workflow_id,
            title,
            parent_goal_id=parent_goal_id,
            description=description,
            priority=priority,
            status=status,
        )
    )


@GOALS.route("POST /goals/{goal_id}/status", example={"goal_id": "…", "status": "completed"})
@command
def change_goal_status(
    call: Command,
    goal_id: Key,
    status: GoalStatus,
    *,
    reason: Text | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> GoalOutcome:
    """Change a goal's status, and learn whether the root is done and what comes next."""
    return call.run(lambda unit: goals.change_status(unit, goal_id, status, reason, expected_version))


@GOALS.route("PATCH /goals/{goal_id}", example={"goal_id": "…", "priority": 1})
@command
def update_goal(
    call: Command,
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
    return call.run(
        lambda unit: unit.put(GoalChanged, unit.get_for_update(Goal, goal_id, expected_version).amended(**fields))
    )


@GOALS.route("GET /goals", example={"workflow_id": "…"})
def list_goals(
    call: Call, workflow_id: Key, *, status: GoalStatus | None = None, cursor: Cursor | None = None, limit: Limit = 100
) -> Page[Goal]:
    """List a workflow's goals, oldest first."""
    with reading(call) as reader:
        reader.get(Workflow, workflow_id)
        conditions = ("workflow_id = %s", workflow_id), ("status = %s", status)
        return page_of(reader, Goal, *conditions, order="created_at", cursor=cursor, limit=limit)


@GOALS.route("GET /goals/{goal_id}", example={"goal_id": "…"})
def get_goal(call: Call, goal_id: Key) -> GoalDetails:
    """A goal with the stack above it, its sub-goals and its actions."""
    with reading(call) as reader:
        return details.of_goal(reader, goal_id)


@GOALS.route("GET /workflows/{workflow_id}/goal-stack", example={"workflow_id": "…"})
def get_goal_stack(call: Call, workflow_id: Key, *, goal_id: Key | None = None) -> GoalStack:
    """The goals from the root to a leaf.

    The leaf is `goal_id`, or else the one reached by following the most urgent sub-goals that are active or planned.
    """
    with reading(call) as reader:
        reader.get(Workflow, workflow_id)
        stack = goals.stack(reader.find(Goal, {"workflow_id": workflow_id}), goal_id)
    if goal_id and not stack:
        raise NotFound(f"the workflow has no goal with the id {goal_id!r}")
    return GoalStack(goals=stack)
