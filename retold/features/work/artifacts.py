"""What a workflow has made."""

from typing import Annotated

from pydantic import Field

from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.features.arguments import Key
from retold.features.operation import Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.actions import action_in
from retold.features.work.arguments import IdempotencyKey, Label, Metadata, Tags, Text, Title
from retold.features.work.commands import page_of, query, transaction
from retold.projections.work.records import Reader
from retold.schemas.errors import InvalidInput
from retold.schemas.work.actions import (
    Artifact,
    ArtifactRecorded,
    ArtifactType,
)
from retold.schemas.work.workflows import Workflow

ARTIFACTS = Part("Artifacts")


@ARTIFACTS.route(
    "POST /artifacts", example={"workflow_id": "…", "name": "advice.md", "content": "Use Postgres.", "is_output": True}
)
@transaction
def record_artifact(
    unit: UnitOfWork,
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
    unit.get(Workflow, workflow_id)
    if content is None and not path:
        raise InvalidInput("an artifact needs its content, or the path to it")
    if action_id:
        action_in(unit, workflow_id, action_id)
    artifact = Artifact(
        stream_id=workflow_id,
        workflow_id=workflow_id,
        artifact_id=unit.new_id(),
        name=name,
        type=type or ("file" if content is None else "text"),
        content=content,
        path=path,
        media_type=media_type,
        description=description,
        is_output=is_output,
        action_id=action_id,
        tags=joined(tags),
        metadata=metadata,
    )
    return unit.put(ArtifactRecorded, artifact)


@ARTIFACTS.route("GET /artifacts", example={"workflow_id": "…", "is_output": True})
@query
def list_artifacts(
    reader: Reader,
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
    reader.get(Workflow, workflow_id)
    filters = {"action_id": action_id, "type": type, "is_output": is_output, "tag": tag}
    return page_of(reader, Artifact, cursor, limit, "-created_at", workflow_id=workflow_id, **filters)


@ARTIFACTS.route("GET /artifacts/{artifact_id}", example={"artifact_id": "…"})
@query
def get_artifact(reader: Reader, artifact_id: Key) -> Artifact:
    """One artifact."""
    return reader.get(Artifact, artifact_id)
