"""Thought chains and their thoughts."""

from retold.agents.work import thoughts
from retold.agents.work.thoughts import update_chain
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.features.arguments import Key
from retold.features.operation import Part
from retold.features.paging import Cursor, Limit, Page
from retold.features.work.arguments import ExpectedVersion, IdempotencyKey, Label, Metadata, Number, Tags, Text, Title
from retold.features.work.commands import Command, check_workflow, command, page_of, query, run_in, transaction
from retold.projections.work.records import Reader
from retold.schemas.errors import InvalidInput
from retold.schemas.work.details import ChainDetails
from retold.schemas.work.thoughts import ChainStarted, ChainStatus, Direction, Thought, ThoughtChain, ThoughtType
from retold.schemas.work.workflows import Workflow, WorkflowChanged

THOUGHTS = Part("Thoughts")

MAIN_CHAIN_TITLE = "Main reasoning"


@THOUGHTS.route("POST /thought-chains", example={"title": "Why is the import slow?", "workflow_id": "…"})
@transaction
def create_thought_chain(
    unit: UnitOfWork,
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
        tags=joined(tags),
        metadata=metadata,
    )
    return unit.put(ChainStarted, chain)


@THOUGHTS.route("PATCH /thought-chains/{chain_id}", example={"chain_id": "…", "status": "completed"})
@transaction
def update_thought_chain(
    unit: UnitOfWork,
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
    return update_chain(unit, chain_id, status=status, expected_version=expected_version, **fields)


@THOUGHTS.route("GET /thought-chains", example={"workflow_id": "…"})
@query
def list_thought_chains(
    reader: Reader,
    *,
    workflow_id: Key | None = None,
    project: Label | None = None,
    status: ChainStatus | None = None,
    tag: Label | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 50,
) -> Page[ThoughtChain]:
    """List thought chains, newest first."""
    check_workflow(reader, workflow_id)
    return page_of(
        reader, ThoughtChain, cursor, limit, workflow_id=workflow_id, project=project, tag=tag, status=status
    )


@THOUGHTS.route("GET /thought-chains/{chain_id}", example={"chain_id": "…"})
@query
def get_thought_chain(reader: Reader, chain_id: Key) -> ChainDetails:
    """A thought chain with all its thoughts."""
    chain = reader.get(ThoughtChain, chain_id)
    return ChainDetails(chain=chain, thoughts=reader.find(Thought, "position", chain_id=chain_id))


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
    given = call.arguments_as(thoughts.NewThought)
    return call.run(lambda unit: thoughts.add(unit, _chain_of(unit, workflow_id, chain_id), given, expected_version))


def _chain_of(unit: UnitOfWork, workflow_id: str | None, chain_id: str | None) -> str:
    if workflow_id and chain_id and unit.get(ThoughtChain, chain_id).workflow_id != workflow_id:
        raise InvalidInput(f"the thought chain {chain_id} is not one of that workflow")
    if chain_id:
        return chain_id
    if not workflow_id:
        raise InvalidInput("a thought needs a chain_id, or a workflow_id for its main chain")
    return main_chain(unit, workflow_id)


@THOUGHTS.route("GET /thoughts", example={"chain_id": "…"})
@query
def list_thoughts(
    reader: Reader,
    chain_id: Key,
    *,
    type: ThoughtType | None = None,
    branch_id: Label | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 100,
) -> Page[Thought]:
    """List a chain's thoughts as they were added. The branch `main` is the main line."""
    reader.get(ThoughtChain, chain_id)
    return page_of(reader, Thought, cursor, limit, "position", chain_id=chain_id, type=type, branch_id=branch_id)


@THOUGHTS.route("GET /thoughts/{thought_id}", example={"thought_id": "…"})
@query
def get_thought(reader: Reader, thought_id: Key) -> Thought:
    """One thought."""
    return reader.get(Thought, thought_id)


def main_chain(unit: UnitOfWork, workflow_id: str) -> str:
    """Its id. If it was erased, a new one takes its place."""
    unit.lock(workflow_id)
    workflow = unit.get(Workflow, workflow_id)
    if not unit.get_or_none(ThoughtChain, workflow.main_chain_id):
        chain = run_in(unit, create_thought_chain, MAIN_CHAIN_TITLE, workflow_id=workflow_id)
        workflow = unit.put(WorkflowChanged, workflow.replace(main_chain_id=chain.id))
    return workflow.main_chain_id
