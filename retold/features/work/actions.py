"""Actions, and their dependencies, which never form a cycle."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field, JsonValue

from retold.agents.work import memories
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.agents.work.wording import clipped, outcome_of, plain
from retold.features.arguments import Key
from retold.features.operation import Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Number, Tags, Text, Title
from retold.features.work.commands import page_of, query, transaction
from retold.features.work.workflows import lock_open_workflow
from retold.projections.work.records import Reader
from retold.schemas.errors import IllegalChange, InvalidInput
from retold.schemas.events.calls import Outcome, ToolCalled, ToolReturned
from retold.schemas.work.actions import (
    Action,
    ActionCompleted,
    ActionEnd,
    ActionStarted,
    ActionStatus,
    ActionType,
    Artifact,
    Dependency,
    DependencyAdded,
    DependencyType,
)
from retold.schemas.work.details import ActionDetails, Dependencies, Neighbour
from retold.schemas.work.memories import Memory, MemoryType
from retold.schemas.work.thoughts import Thought
from retold.schemas.work.workflows import Goal, Workflow

ACTIONS = Part("Actions")

Way = Literal["upstream", "downstream"]
_REMEMBERED = 600  # characters of each part


@ACTIONS.route(
    "POST /actions",
    example={"workflow_id": "…", "reasoning": "Find the limits", "tool": "search", "arguments": {"query": "limits"}},
)
@transaction
def start_action(
    unit: UnitOfWork,
    workflow_id: Key,
    *,
    title: Title | None = None,
    reasoning: Text | None = None,
    tool: Label | None = None,
    arguments: JsonValue = None,
    type: ActionType | None = None,
    parent_action_id: Key | None = None,
    goal_id: Key | None = None,
    depends_on: Annotated[tuple[Key, ...], Field(max_length=100)] = (),
    tags: Tags = (),
    idempotency_key: IdempotencyKey = None,
) -> Action:
    """Start an action. It leaves an episodic memory, and with a tool a row in `tool_calls`."""
    lock_open_workflow(unit, workflow_id)
    if not (title := title or tool or clipped(reasoning or "", 120)):
        raise InvalidInput("an action needs a title, a tool or its reasoning")
    if goal_id and unit.get(Goal, goal_id).workflow_id != workflow_id:
        raise InvalidInput(f"the goal {goal_id} belongs to another workflow")
    if parent_action_id and (parent := action_in(unit, workflow_id, parent_action_id)).status != "in_progress":
        raise IllegalChange(f"the action {parent.id} is {parent.status}, so nothing more can be nested in it")
    last = unit.find(Action, "-number", 1, workflow_id=workflow_id)
    action = Action(
        stream_id=workflow_id,
        action_id=unit.new_id(),
        workflow_id=workflow_id,
        number=last[0].number + 1 if last else 1,
        parent_action_id=parent_action_id,
        goal_id=goal_id,
        type=type or ("tool_use" if tool else "other"),
        title=title,
        reasoning=reasoning,
        tool=tool,
        arguments=arguments,
        tags=joined(tags),
    )
    action = unit.put(ActionStarted, action)
    for upstream in joined(depends_on):
        _put_dependency(unit, action, action_in(unit, workflow_id, upstream), "requires")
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


@ACTIONS.route("POST /actions/{action_id}/complete", example={"action_id": "…", "result": {"hits": 3}})
@transaction
def complete_action(
    unit: UnitOfWork,
    action_id: Key,
    *,
    status: ActionEnd | None = None,
    result: JsonValue = None,
    summary: Text | None = None,
    error: Text | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Action:
    """End an action with its result. It leaves an episodic memory.

    With no `status`, it has failed if there is an `error`, and else is completed.
    """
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


@ACTIONS.route("POST /actions/{action_id}/dependencies", example={"action_id": "…", "depends_on_id": "…"})
@transaction
def add_action_dependency(
    unit: UnitOfWork,
    action_id: Key,
    depends_on_id: Key,
    *,
    type: DependencyType = "requires",
    idempotency_key: IdempotencyKey = None,
) -> Dependency:
    """Say that an action depends on another of its workflow. A cycle is refused."""
    action = unit.get_for_update(Action, action_id)
    upstream = action_in(unit, action.workflow_id, depends_on_id)
    known = unit.find(Dependency, workflow_id=action.workflow_id)
    if action_id == depends_on_id:
        raise IllegalChange("an action cannot depend on itself: that would be a cycle")
    if action_id in _reachable(known, depends_on_id, "upstream"):
        raise IllegalChange(
            f"action {upstream.number} already depends on action {action.number}: that would be a cycle"
        )
    for same in (
        dependency
        for dependency in known
        if (dependency.action_id, dependency.depends_on_id) == (action_id, depends_on_id)
    ):
        return same if same.type == type else unit.put(DependencyAdded, same.replace(type=type))
    return _put_dependency(unit, action, upstream, type)


@ACTIONS.route("GET /actions/{action_id}/dependencies", example={"action_id": "…", "direction": "upstream"})
@query
def get_action_dependencies(
    reader: Reader,
    action_id: Key,
    *,
    direction: Literal["upstream", "downstream", "both"] = "both",
    depth: Number | None = None,
) -> Dependencies:
    """What an action depends on, and what depends on it, all the way or to a depth."""
    known = reader.find(Dependency, workflow_id=reader.get(Action, action_id).workflow_id)

    def lying(way: Way) -> list[Neighbour]:
        found = _reachable(known, action_id, way) if direction in (way, "both") else {}
        near = reader.several(
            Action, [other_id for other_id, (distance, _) in found.items() if distance <= (depth or distance)]
        )
        return [
            Neighbour(action=action, distance=found[action.id][0], type=found[action.id][1].type) for action in near
        ]

    return Dependencies(upstream=lying("upstream"), downstream=lying("downstream"))


@ACTIONS.route("GET /actions", example={"workflow_id": "…", "limit": 5})
@query
def list_actions(
    reader: Reader,
    workflow_id: Key,
    *,
    status: ActionStatus | None = None,
    type: ActionType | None = None,
    tool: Label | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 20,
) -> Page[Action]:
    """List a workflow's recent actions, the latest first."""
    reader.get(Workflow, workflow_id)
    return page_of(
        reader, Action, cursor, limit, "-number", workflow_id=workflow_id, status=status, type=type, tool=tool
    )


@ACTIONS.route("GET /actions/{action_id}", example={"action_id": "…"})
@query
def get_action(reader: Reader, action_id: Key) -> ActionDetails:
    """An action with those nested in it, its dependencies, and its artifacts, thoughts and memories."""
    action = reader.get(Action, action_id)
    return ActionDetails(
        action=action,
        sub_actions=reader.find(Action, workflow_id=action.workflow_id, parent_action_id=action_id),
        depends_on=reader.find(Dependency, action_id=action_id),
        needed_by=reader.find(Dependency, depends_on_id=action_id),
        artifacts=reader.find(Artifact, workflow_id=action.workflow_id, action_id=action_id),
        thoughts=reader.find(Thought, action_id=action_id),
        memories=reader.find(Memory, action_id=action_id),
    )


def _remember(unit: UnitOfWork, action: Action, kind: MemoryType, importance: float, *parts: str | None) -> None:
    learned = memories.Learning(
        content="\n".join(clipped(part, _REMEMBERED) for part in parts if part),
        level="episodic",
        type=kind,
        importance=importance,
        tags=action.tags,
        source=memories.ACTION_SOURCE,
        action_id=action.id,
    )
    memories.store(unit, learned)


def action_in(unit: UnitOfWork, workflow_id: str, action_id: str) -> Action:
    if (action := unit.get(Action, action_id)).workflow_id != workflow_id:
        raise InvalidInput(f"the action {action_id} belongs to another workflow")
    return action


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


def _reachable(dependencies: Sequence[Dependency], action_id: str, way: Way) -> dict[str, tuple[int, Dependency]]:
    """Each action that lies that way, nearest first, with its distance and the dependency that led to it."""
    edges = defaultdict[str, list[tuple[str, Dependency]]](list)
    for dependency in dependencies:
        near, far = (dependency.action_id, dependency.depends_on_id)[:: 1 if way == "upstream" else -1]
        edges[near].append((far, dependency))
    found: dict[str, tuple[int, Dependency]] = {}
    queue = [(action_id, 0)]
    for near, distance in queue:
        for far, dependency in edges[near]:
            if far not in found:
                found[far] = distance + 1, dependency
                queue.append((far, distance + 1))
    return found
