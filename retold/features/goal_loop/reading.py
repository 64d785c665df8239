"""What an agent can read by id: the results and artifacts of its own workflow and sub-workflows."""

from retold.agents.chat.reading import Readable
from retold.agents.goal_loop.prompt import readable_artifact, readable_result
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.goal_loop.runs import family_of
from retold.schemas.errors import NotFound
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.agent_runs import AgentRun


def readable_by_id(unit: UnitOfWork, run: AgentRun, record_id: str) -> Readable:
    found = unit.get_or_none(Action, record_id) or unit.get_or_none(Artifact, record_id)
    if found is None or found.workflow_id not in family_of(unit, run.workflow_id):
        raise NotFound(f"none of your results or artifacts has the id {record_id!r:.80}")
    return readable_result(found) if isinstance(found, Action) else readable_artifact(found)
