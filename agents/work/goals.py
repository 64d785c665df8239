"""Finds the way through a workflow's tree of goals."""

from collections import defaultdict
from collections.abc import Sequence

from retold.schemas.work.workflows import Goal


def children_of(tree: Sequence[Goal]) -> dict[str | None, list[Goal]]:
    """Under each goal's id, its sub-goals, the most urgent first."""
    children = defaultdict[str | None, list[Goal]](list)
    for goal in sorted(tree, key=lambda goal: (goal.priority, goal.created_at)):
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
    while live := [child for child in children[path[-1].id if path else None] if child.status in ("active", "planned")]:
        path.append(min(live, key=lambda goal: goal.status != "active"))
    return path


def outline(tree: Sequence[Goal]) -> list[tuple[int, Goal]]:
    """Every goal after its parent, with its depth."""
    children, listed = children_of(tree), []
    waiting = [(0, root) for root in reversed(children[None])]
    while waiting:
        depth, goal = waiting.pop()
        listed.append((depth, goal))
        waiting += [(depth + 1, child) for child in reversed(children[goal.id])]
    return listed
