"""Records what a workflow has made."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from retold.agents.work import actions
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.schemas.errors import InvalidInput
from retold.schemas.work.actions import Artifact, ArtifactRecorded, ArtifactType
from retold.schemas.work.workflows import Workflow


@dataclass(frozen=True)
class Made:
    name: str
    type: ArtifactType = "text"
    content: str | None = None
    path: str | None = None
    media_type: str | None = None
    description: str | None = None
    is_output: bool = False
    action_id: str | None = None
    tags: Sequence[str] = ()
    metadata: dict[str, JsonValue] | None = None


def record(unit: UnitOfWork, workflow_id: str, given: Made) -> Artifact:
    unit.get(Workflow, workflow_id)
    if given.content is None and not given.path:
        raise InvalidInput("an artifact needs its content, or the path to it")
    if given.action_id:
        actions.within(unit, workflow_id, given.action_id)
    own = {"stream_id": workflow_id, "workflow_id": workflow_id, "artifact_id": unit.new_id()}
    return unit.put(ArtifactRecorded, Artifact.model_validate(vars(given) | own | {"tags": joined(list(given.tags))}))
