"""Operations on actions and their dependencies."""

from typing import Annotated, Literal

from pydantic import Field, JsonValue

from retold.agents.work import actions
from retold.features.arguments import Key
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Number, Tags, Text, Title
from retold.features.work.commands import Command, command, reading
from retold.features.work.pages import page_of
from retold.projections.work import details
from retold.schemas.work.actions import Action, ActionEnd, ActionStatus, ActionType, Dependency, DependencyType
from retold.schemas.work.details import ActionDetails, Dependencies
from retold.schemas.work.workflows import Workflow

ACTIONS = Part("Actions")


@ACTIONS.route(
    "POST /actions",
    example={"workflow_id": "…", "reasoning": "Find the limits", "tool": "search", "arguments": {"query": "limits"}},
)
@command
def start_action(
    call: Command,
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
    given = actions.Doing(
        title=title,
        reasoning=reasoning,
        tool=tool,
        arguments=arguments,
        type=type,
        parent_action_id=parent_action_id,
        goal_id=goal_id,
        depends_on=depends_on,
        tags=tags,
    )
    return call.run(lambda unit: actions.start(unit, workflow_id, given))


@ACTIONS.route("POST /actions/{action_id}/complete", example={"action_id": "…", "result": {"hits": 3}})
@command
def complete_action(
    call: Command,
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
    return call.run(
        lambda unit: actions.complete(
            unit, action_id, status, result=result, summary=summary, error=error, expected_version=expected_version
        )
    )


@ACTIONS.route("POST /actions/{action_id}/dependencies", example={"action_id": "…", "depends_on_id": "…"})
@command
def add_action_dependency(
    call: Command,
    action_id: Key,
    depends_on_id: Key,
    *,
    type: DependencyType = "requires",
    idempotency_key: IdempotencyKey = None,
) -> Dependency:
    """Say that an action depends on another of its workflow. A cycle is refused."""
    return call.run(lambda unit: actions.depend(unit, action_id, depends_on_id, type))


@ACTIONS.route("GET /actions/{action_id}/dependencies", example={"action_id": "…", "direction": "upstream"})
def get_action_dependencies(
    call: Call,
    action_id: Key,
    *,
    direction: Literal["upstream", "downstream", "both"] = "both",
    depth: Number | None = None,
) -> Dependencies:
    """What an action depends on, and what depends on it, all the way or to a depth."""
    with reading(call) as reader:
        ways: list[actions.Way] = ["upstream", "downstream"] if direction == "both" else [direction]
        return details.dependencies_of(reader, action_id, ways, depth)


@ACTIONS.route("GET /actions", example={"workflow_id": "…", "limit": 5})
def list_actions(
    call: Call,
    workflow_id: Key,
    *,
    status: ActionStatus | None = None,
    type: ActionType | None = None,
    tool: Label | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 20,
) -> Page[Action]:
    """List a workflow's recent actions, the latest first."""
    with reading(call) as reader:
        reader.get(Workflow, workflow_id)
        conditions = (
            ("workflow_id = %s", workflow_id),
            ("status = %s", status),
            ("type = %s", type),
            ("tool = %s", tool),
        )
        return page_of(reader, Action, *conditions, order="-number", cursor=cursor, limit=limit)


@ACTIONS.route("GET /actions/{action_id}", example={"action_id": "…"})
def get_action(call: Call, action_id: Key) -> ActionDetails:
    """An action with those nested in it, its dependencies, and its artifacts, thoughts and memories."""
    with reading(call) as reader:
        return details.of_action(reader, action_id)
