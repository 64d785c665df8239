"""Operations on thought chains and their thoughts."""

from retold.agents.work import chains, thoughts, workflows
from retold.agents.work.unit_of_work import UnitOfWork
from retold.features.arguments import Key
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Metadata, Number, Tags, Text, Title
from retold.features.work.commands import Command, command, reading
from retold.features.work.pages import page_of
from retold.projections.work import details
from retold.schemas.errors import InvalidInput
from retold.schemas.work.details import ChainDetails
from retold.schemas.work.thoughts import ChainStatus, Direction, Thought, ThoughtChain, ThoughtType
from retold.schemas.work.workflows import Workflow

THOUGHTS = Part("Thoughts")


@THOUGHTS.route("POST /thought-chains", example={"title": "Why is the import slow?", "workflow_id": "…"})
@command
def create_thought_chain(
    call: Command,
    title: Title,
    *,
    workflow_id: Key | None = None,
    description: Text | None = None,
    project: Label | None = None,
    task: Label | None = None,
    aspect: Label | None = None,
    tags: Tags = (),
    metadata: Metadata | None = None,
    idempotency_key: IdempotencyKey = None,
) -> ThoughtChain:
    """Start a thought chain, in a workflow or on its own."""
    return call.run(
        lambda unit: chains.start(
            unit,
            title,
            workflow_id=workflow_id,
            description=description,
            project=project,
            task=task,
            aspect=aspect,
            tags=tags,
            metadata=metadata,
        )
    )


@THOUGHTS.route("PATCH /thought-chains/{chain_id}", example={"chain_id": "…", "status": "completed"})
@command
def update_thought_chain(
    call: Command,
    chain_id: Key,
    *,
    status: ChainStatus | None = None,
    title: Title | None = None,
    description: Text | None = None,
    tags: Tags | None = None,
    metadata: Metadata | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> ThoughtChain:
    """End or resume a thought chain, or change its title, description, tags or metadata."""
    fields = {"title": title, "description": description, "tags": tags, "metadata": metadata}
    return call.run(
        lambda unit: chains.update(unit, chain_id, status=status, expected_version=expected_version, **fields)
    )


@THOUGHTS.route("GET /thought-chains", example={"workflow_id": "…"})
def list_thought_chains(
    call: Call,
    *,
    workflow_id: Key | None = None,
    project: Label | None = None,
    status: ChainStatus | None = None,
    tag: Label | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 50,
) -> Page[ThoughtChain]:
    """List thought chains, newest first."""
    with reading(call) as reader:
        if workflow_id:
            reader.get(Workflow, workflow_id)
        filed = ("workflow_id = %s", workflow_id), ("project = %s", project), ("%s = ANY (tags)", tag)
        return page_of(reader, ThoughtChain, *filed, ("status = %s", status), cursor=cursor, limit=limit)


@THOUGHTS.route("GET /thought-chains/{chain_id}", example={"chain_id": "…"})
def get_thought_chain(call: Call, chain_id: Key) -> ChainDetails:
    """A thought chain with all its thoughts."""
    with reading(call) as reader:
        return details.of_chain(reader, chain_id)


@THOUGHTS.route("POST /thoughts", example={"workflow_id": "…", "content": "Use Postgres", "type": "decision"})
@command
def record_thought(
    call: Command,
    content: Text,
    *,
    workflow_id: Key | None = None,
    chain_id: Key | None = None,
    type: ThoughtType = "reasoning",
    number: Number | None = None,
    total: Number | None = None,
    next_needed: bool = True,
    direction: Direction | None = None,
    branch_id: Label | None = None,
    branch_from: Number | None = None,
    from_branch_id: Label | None = None,
    revises: Number | None = None,
    critique: Text | None = None,
    action_id: Key | None = None,
    artifact_id: Key | None = None,
    memory_id: Key | None = None,
    expected_version: ExpectedVersion = None,
    idempotency_key: IdempotencyKey = None,
) -> Thought:
    """Add a thought to a chain, or to a workflow's main chain. A goal or a decision also becomes a memory.

    `number`, `total` and `direction` follow from the thought before, unless given. A new `branch_id` needs
    `branch_from`, a thought's number. `revises` is a number too. `expected_version` is the chain's.
    """
    given = thoughts.Thinking(
        content=content,
        type=type,
        number=number,
        total=total,
        next_needed=next_needed,
        direction=direction,
        branch_id=branch_id,
        branch_from=branch_from,
        from_branch_id=from_branch_id,
        revises=revises,
        critique=critique,
        action_id=action_id,
        artifact_id=artifact_id,
        memory_id=memory_id,
    )
    return call.run(lambda unit: thoughts.add(unit, _chain_of(unit, workflow_id, chain_id), given, expected_version))


def _chain_of(unit: UnitOfWork, workflow_id: str | None, chain_id: str | None) -> str:
    if workflow_id and chain_id and unit.get(ThoughtChain, chain_id).workflow_id != workflow_id:
        raise InvalidInput(f"the thought chain {chain_id} is not one of that workflow")
    if chain_id:
        return chain_id
    if not workflow_id:
        raise InvalidInput("a thought needs a chain_id, or a workflow_id for its main chain")
    return workflows.main_chain(unit, workflow_id)


@THOUGHTS.route("GET /thoughts", example={"chain_id": "…"})
def list_thoughts(
    call: Call,
    chain_id: Key,
    *,
    type: ThoughtType | None = None,
    branch_id: Label | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 100,
) -> Page[Thought]:
    """List a chain's thoughts as they were added. The branch `main` is the main line."""
    with reading(call) as reader:
        reader.get(ThoughtChain, chain_id)
        conditions = ("chain_id = %s", chain_id), ("type = %s", type), ("coalesce(branch_id, 'main') = %s", branch_id)
        return page_of(reader, Thought, *conditions, order="position", cursor=cursor, limit=limit)


@THOUGHTS.route("GET /thoughts/{thought_id}", example={"thought_id": "…"})
def get_thought(call: Call, thought_id: Key) -> Thought:
    """One thought."""
    with reading(call) as reader:
        return reader.get(Thought, thought_id)
