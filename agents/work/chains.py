"""Starts thought chains, with or without a workflow, and ends and resumes them."""

from collections.abc import Sequence

from pydantic import JsonValue

from retold.agents.work import statuses
from retold.agents.work.desk import Desk, joined
from retold.schemas.work.thoughts import ChainChanged, ChainEnded, ChainResumed, ChainStarted, ChainStatus, ThoughtChain
from retold.schemas.work.workflows import Workflow


def start(
    desk: Desk,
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
        desk.hold(Workflow, workflow_id)
    chain_id = desk.new_id()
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
    return desk.put(ChainStarted, chain)


def update(
    desk: Desk,
    chain_id: str,
    *,
    status: ChainStatus | None = None,
    expected_version: int | None = None,
    **fields: object,
) -> ThoughtChain:
    """A field that is None stays as it is, and so does a status that it already has."""
    chain = desk.hold(ThoughtChain, chain_id, expected_version)
    changed = chain.amended(**fields)
    if status in (None, chain.status):
        return chain if changed == chain else desk.put(ChainChanged, changed)
    statuses.check(statuses.CHAIN, chain, chain.status, str(status))
    if status == "active":
        return desk.put(ChainResumed, changed.but(status=status, ended_at=None))
    return desk.put(ChainEnded, changed.but(status=status, ended_at=desk.now))
