"""Grows a workflow's tree of goals, and finds the way through it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from retold.agents.work import statuses, workflows
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.schemas.base import Frozen
from retold.schemas.errors import IllegalChange, InvalidInput
from retold.schemas.work.workflows import ENDED, Goal, GoalChanged, GoalCreated, GoalStatus, WorkflowChanged


class GoalOutcome(Frozen):
    goal: Goal
    root_finished: bool = Field(description="Whether the workflow's root goal has ended")
    stack: list[Goal] = Field(description="What to work on now, from the root to the leaf")


def create(
    unit: UnitOfWork,
    workflow_id: str,
    title: str,
    *,
    parent_goal_id: str | None = None,
    description: str | None = None,
    priority: int = 3,
    status: Literal["planned", "active"] = "active",
) -> Goal:
    """Under the root, unless a parent is named."""
    workflow = workflows.held_open(unit, workflow_id)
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


def change_status(
    unit: UnitOfWork, goal_id: str, status: GoalStatus, reason: str | None = None, expected_version: int | None = None
) -> GoalOutcome:
    goal = unit.get_for_update(Goal, goal_id, expected_version)
    statuses.check(statuses.GOAL, goal, goal.status, status)
    goal = unit.put(
        GoalChanged, goal.replace(status=status, reason=reason, ended_at=unit.now if status in ENDED else None)
    )
    tree = unit.find(Goal, workflow_id=goal.workflow_id)
    finished = all(each.status in ENDED for each in tree if not each.parent_goal_id)
    return GoalOutcome(goal=goal, root_finished=finished, stack=stack(tree))


def children_of(tree: Sequence[Goal]) -> dict[str | None, list[Goal]]:
    """Under each goal's id, its sub-goals, the most urgent first."""
    children = defaultdict[str | None, list[Goal]](list)
    for goal in sorted(tree, key=lambda each: (each.priority, each.created_at)):
        children[goal.parent_goal_id].append(goal)
    return children


def stack(tree: Sequence[Goal], leaf_id: str | None = None) -> list[Goal]:
    """From the root to a goal. With none named, it follows the most urgent sub-goals: active ones, else planned."""
    path: list[Goal] = []
    if leaf_id:
        by_id = {goal.id: goal for goal in tree}
        while leaf_id in by_id:
            path.append(by_id[leaf_id])
            leaf_id = path[-1].parent_goal_id or ""
        return path[::-1]
    children = children_of(tree)
    while live := [each for each in children[path[-1].id if path else None] if each.status in ("active", "planned")]:
        path.append(min(live, key=lambda each: each.status != "active"))
    return path


def outline(tree: Sequence[Goal]) -> list[tuple[int, Goal]]:
    """Every goal after its parent, with its depth."""
    children, listed = children_of(tree), []
    waiting = [(0, each) for each in reversed(children[None])]
    while waiting:
        depth, goal = waiting.pop()
        listed.append((depth, goal))
        waiting += [(depth + 1, each) for each in reversed(children[goal.id])]
    return listed
