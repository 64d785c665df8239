"""Operations on artifacts."""

from typing import Annotated

from pydantic import Field

from retold.agents.work import artifacts
from retold.features.arguments import Key
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import IdempotencyKey, Label, Metadata, Tags, Text, Title
from retold.features.work.commands import Command, command, reading
from retold.features.work.pages import page_of
from retold.schemas.work.actions import Artifact, ArtifactType
from retold.schemas.work.workflows import Workflow

ARTIFACTS = Part("Artifacts")


@ARTIFACTS.route(
    "POST /artifacts", example={"workflow_id": "…", "name": "advice.md", "content": "Use Postgres.", "is_output": True}
)
@command
def record_artifact(
    call: Command,
    workflow_id: Key,
    name: Title,
    *,
    type: ArtifactType | None = None,
    content: Annotated[str, Field(max_length=1_000_000)] | None = None,
    path: Annotated[str, Field(min_length=1, max_length=4096)] | None = None,
    media_type: Label | None = None,
    description: Text | None = None,
    is_output: bool = False,
    action_id: Key | None = None,
    tags: Tags = (),
    metadata: Metadata | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Artifact:
    """Record something that a workflow made: its content, or a path, which Retold never opens."""
    given = artifacts.Made(
        name=name,
        type=type or ("file" if content is None else "text"),
        content=content,
        path=path,
        media_type=media_type,
        description=description,
        is_output=is_output,
        action_id=action_id,
        tags=tags,
        metadata=metadata,
    )
    return call.run(lambda unit: artifacts.record(unit, workflow_id, given))


@ARTIFACTS.route("GET /artifacts", example={"workflow_id": "…", "is_output": True})
def list_artifacts(
    call: Call,
    workflow_id: Key,
    *,
    type: ArtifactType | None = None,
    is_output: bool | None = None,
    tag: Label | None = None,
    action_id: Key | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 20,
) -> Page[Artifact]:
    """List a workflow's artifacts, newest first."""
    with reading(call) as reader:
        reader.get(Workflow, workflow_id)
        made_by = ("workflow_id = %s", workflow_id), ("action_id = %s", action_id)
        kind = ("type = %s", type), ("is_output = %s", is_output), ("%s = ANY (tags)", tag)
        return page_of(reader, Artifact, *made_by, *kind, cursor=cursor, limit=limit)


@ARTIFACTS.route("GET /artifacts/{artifact_id}", example={"artifact_id": "…"})
def get_artifact(call: Call, artifact_id: Key) -> Artifact:
    """One artifact."""
    with reading(call) as reader:
        return reader.get(Artifact, artifact_id)
