"""Starts thought chains, with or without a workflow, and ends and resumes them."""

from collections.abc import Sequence

from pydantic import JsonValue

from retold.agents.work import statuses
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.schemas.work.thoughts import ChainChanged, ChainEnded, ChainResumed, ChainStarted, ChainStatus, ThoughtChain
from retold.schemas.work.workflows import Workflow


def start(
    unit: UnitOfWork,
    title: str,
    *,
    workflow_id: str | None = None,
    description: str | None = None,
    project: str | None = None,
    task: str | None = None,
    aspect: str | None = None,
    tags: Sequence[str] = (),
    metadata: dict[str, JsonValue] | None = None,
) -> ThoughtChain:
    if workflow_id:
        unit.get_for_update(Workflow, workflow_id)
    chain_id = unit.new_id()
    chain = ThoughtChain(
        stream_id=workflow_id or chain_id,
        chain_id=chain_id,
        workflow_id=workflow_id,
        title=title,
        description=description,
        project=project,
        task=task,
        aspect=aspect,
        tags=joined(list(tags)),
        metadata=metadata,
    )
    return unit.put(ChainStarted, chain)


def update(
    unit: UnitOfWork,
    chain_id: str,
    *,
    status: ChainStatus | None = None,
    expected_version: int | None = None,
    **fields: object,
) -> ThoughtChain:
    """A field that is None stays as it is, and so does a status that it already has."""
    chain = unit.get_for_update(ThoughtChain, chain_id, expected_version)
    changed = chain.amended(**fields)
    if status in (None, chain.status):
        return chain if changed == chain else unit.put(ChainChanged, changed)
    statuses.check(statuses.CHAIN, chain, chain.status, str(status))
    if status == "active":
        return unit.put(ChainResumed, changed.replace(status=status, ended_at=None))
    return unit.put(ChainEnded, changed.replace(status=status, ended_at=unit.now))
