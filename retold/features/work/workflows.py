"""Operations on workflows."""

from retold.agents.work import workflows
from retold.features.admin.keys import Scope
from retold.features.arguments import AsOf, Key, Since
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Metadata, Tags, Text, Title
from retold.features.work.commands import Command, command, reading
from retold.features.work.erasing import erase_record
from retold.features.work.pages import page_of
from retold.projections.work import details
from retold.schemas.work.details import WorkflowDetails
from retold.schemas.work.workflows import Workflow, WorkflowChanged, WorkflowStatus
from retold.streams.admin.erasure import Receipt

WORKFLOWS = Part("Workflows")


@WORKFLOWS.route("POST /workflows", example={"title": "Choose a database", "goal": "Recommend one, with reasons"})
@command
def create_workflow(
    call: Command,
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
    return call.run(
        lambda unit: workflows.create(
            unit,
            title,
            goal=goal,
            description=description,
            tags=tags,
            parent_workflow_id=parent_workflow_id,
            metadata=metadata,
        )
    )


@WORKFLOWS.route("POST /workflows/{workflow_id}/status", example={"workflow_id": "…", "status": "completed"})
@command
def change_workflow_status(
    call: Command,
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
    return call.run(lambda unit: workflows.change_status(unit, workflow_id, status, reason, expected_version))


@WORKFLOWS.route("PATCH /workflows/{workflow_id}", example={"workflow_id": "…", "tags": ["research"]})
@command
def update_workflow(
    call: Command,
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
    return call.run(
        lambda unit: unit.put(
            WorkflowChanged, unit.get_for_update(Workflow, workflow_id, expected_version).amended(**fields)
        )
    )


@WORKFLOWS.route("GET /workflows", example={"status": "active"})
def list_workflows(
    call: Call,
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
    with reading(call) as reader:
        return page_of(
            reader,
            Workflow,
            ("status = %s", status),
            ("%s = ANY (tags)", tag),
            ("created_at >= %s", since),
            ("created_at <= %s", until),
            ("parent_workflow_id = %s", parent_workflow_id),
            cursor=cursor,
            limit=limit,
        )


@WORKFLOWS.route("GET /workflows/{workflow_id}", example={"workflow_id": "…"})
def get_workflow(call: Call, workflow_id: Key, *, limit: Limit = 200) -> WorkflowDetails:
    """A workflow with its goals, actions, artifacts, thoughts and memories.

    Each list holds the latest `limit`, oldest first; `counts` has the totals.
    """
    with reading(call) as reader:
        return details.of_workflow(reader, workflow_id, limit)


@WORKFLOWS.route("DELETE /workflows/{workflow_id}", scope=Scope.ADMIN, destructive=True, example={"workflow_id": "…"})
def delete_workflow(call: Call, workflow_id: Key) -> Receipt:
    """Erase a workflow for good, with all that was recorded in it and its sub-workflows."""
    return erase_record(call.system, call.space, Workflow, workflow_id)
