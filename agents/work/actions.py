"""Starts and completes actions, and keeps their dependencies free of cycles."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import JsonValue

from retold.agents.work import memories, workflows
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.agents.work.wording import clipped, outcome_of, plain
from retold.schemas.errors import IllegalChange, InvalidInput
from retold.schemas.events.calls import Outcome, ToolCalled, ToolReturned
from retold.schemas.work.actions import (
    Action,
    ActionCompleted,
    ActionEnd,
    ActionStarted,
    ActionType,
    Dependency,
    DependencyAdded,
    DependencyType,
)
from retold.schemas.work.memories import MemoryType
from retold.schemas.work.workflows import Goal

SOURCE = "action"
"""Of the memories that actions leave."""
Way = Literal["upstream", "downstream"]
_REMEMBERED = 600  # characters of each part


@dataclass(frozen=True)
class Doing:
    title: str | None = None  # else from the tool or the reasoning
    reasoning: str | None = None
    tool: str | None = None
    arguments: JsonValue = None
    type: ActionType | None = None
    parent_action_id: str | None = None
    goal_id: str | None = None
    depends_on: Sequence[str] = ()
    tags: Sequence[str] = ()


def start(unit: UnitOfWork, workflow_id: str, given: Doing) -> Action:
    workflows.held_open(unit, workflow_id)
    if not (title := given.title or given.tool or clipped(given.reasoning or "", 120)):
        raise InvalidInput("an action needs a title, a tool or its reasoning")
    if given.goal_id and unit.get(Goal, given.goal_id).workflow_id != workflow_id:
        raise InvalidInput(f"the goal {given.goal_id} belongs to another workflow")
    if given.parent_action_id and (parent := within(unit, workflow_id, given.parent_action_id)).status != "in_progress":
        raise IllegalChange(f"the action {parent.id} is {parent.status}, so nothing more can be nested in it")
    last = unit.find(Action, "-number", 1, workflow_id=workflow_id)
    action = Action(
        stream_id=workflow_id,
        action_id=unit.new_id(),
        workflow_id=workflow_id,
        number=last[0].number + 1 if last else 1,
        parent_action_id=given.parent_action_id,
        goal_id=given.goal_id,
        type=given.type or ("tool_use" if given.tool else "other"),
        title=title,
        reasoning=given.reasoning,
        tool=given.tool,
        arguments=given.arguments,
        tags=joined(list(given.tags)),
    )
    action = unit.put(ActionStarted, action)
    for upstream in joined(list(given.depends_on)):
        _put_dependency(unit, action, within(unit, workflow_id, upstream), "requires")
    if action.tool:
        unit.emit(
            ToolCalled(
                session=workflow_id,
                call_id=action.id,
                sources=(action.id,),
                tool=action.tool,
                arguments=action.arguments,
                at=action.created_at,
            )
        )
    call = action.tool and f"Called {action.tool} {clipped(plain(action.arguments), _REMEMBERED)}"
    _remember(
        unit, action, "action", 3, f"Started: {title}", None if action.reasoning == title else action.reasoning, call
    )
    return action


def complete(
    unit: UnitOfWork,
    action_id: str,
    status: ActionEnd | None = None,
    *,
    result: JsonValue = None,
    summary: str | None = None,
    error: str | None = None,
    expected_version: int | None = None,
) -> Action:
    """With no status, it has failed if there is an error."""
    action = unit.get_for_update(Action, action_id, expected_version)
    status = status or ("failed" if error else "completed")
    # An outcome that was unknown may still come to light.
    if action.status not in ("in_progress", "unknown") or action.status == status:
        raise IllegalChange(f"the action {action_id} is already {action.status}; start another")
    action = action.replace(status=status, result=result, summary=summary, error=error, ended_at=unit.now)
    action = unit.put(ActionCompleted, action)
    if action.tool:
        failure = None if status == "completed" else error or status
        outcome = Outcome(result=result, error=failure, at=action.updated_at)
        call = {"session": action.workflow_id, "call_id": action.id, "sources": (action.id,)}
        unit.emit(ToolReturned.model_validate(call | {"outcome": outcome}))
    verb = "Outcome unknown" if status == "unknown" else status.capitalize()
    kind: MemoryType
    kind, importance = ("error", 6) if status in ("failed", "unknown") else ("result", 5)
    _remember(unit, action, kind, importance, f"{verb}: {action.title}", outcome_of(action))
    return action


def _remember(unit: UnitOfWork, action: Action, kind: MemoryType, importance: float, *parts: str | None) -> None:
    learned = memories.Learning(
        content="\n".join(clipped(part, _REMEMBERED) for part in parts if part),
        level="episodic",
        type=kind,
        importance=importance,
        tags=action.tags,
        source=SOURCE,
        action_id=action.id,
    )
    memories.store(unit, learned)


def within(unit: UnitOfWork, workflow_id: str, action_id: str) -> Action:
    if (action := unit.get(Action, action_id)).workflow_id != workflow_id:
        raise InvalidInput(f"the action {action_id} belongs to another workflow")
    return action


def depend(unit: UnitOfWork, action_id: str, depends_on_id: str, kind: DependencyType = "requires") -> Dependency:
    """Saying it again changes at most the type."""
    action = unit.get_for_update(Action, action_id)
    upstream = within(unit, action.workflow_id, depends_on_id)
    known = unit.find(Dependency, workflow_id=action.workflow_id)
    if action_id == depends_on_id:
        raise IllegalChange("an action cannot depend on itself: that would be a cycle")
    if action_id in reached(known, depends_on_id, "upstream"):
        raise IllegalChange(
            f"action {upstream.number} already depends on action {action.number}: that would be a cycle"
        )
    for same in (each for each in known if (each.action_id, each.depends_on_id) == (action_id, depends_on_id)):
        return same if same.type == kind else unit.put(DependencyAdded, same.replace(type=kind))
    return _put_dependency(unit, action, upstream, kind)


def _put_dependency(unit: UnitOfWork, action: Action, upstream: Action, kind: DependencyType) -> Dependency:
    dependency = Dependency(
        stream_id=action.stream_id,
        dependency_id=unit.new_id(),
        workflow_id=action.workflow_id,
        action_id=action.id,
        depends_on_id=upstream.id,
        type=kind,
        erased_with=(action.id, upstream.id),
    )
    return unit.put(DependencyAdded, dependency)


def reached(dependencies: Sequence[Dependency], action_id: str, way: Way) -> dict[str, tuple[int, Dependency]]:
    """Each action that lies that way, nearest first, with its distance and the dependency that led to it."""
    edges = defaultdict[str, list[tuple[str, Dependency]]](list)
    for each in dependencies:
        near, far = (each.action_id, each.depends_on_id)[:: 1 if way == "upstream" else -1]
        edges[near].append((far, each))
    found: dict[str, tuple[int, Dependency]] = {}
    queue = [(action_id, 0)]
    for near, distance in queue:
        for far, dependency in edges[near]:
            if far not in found:
                found[far] = distance + 1, dependency
                queue.append((far, distance + 1))
    return found
