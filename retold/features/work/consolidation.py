"""Operations that consolidate memories, on demand."""

from typing import Annotated, Literal

from pydantic import Field

from retold.agents.models.interface import Request
from retold.agents.work import consolidation
from retold.agents.work.unit_of_work import joined
from retold.agents.work.wording import shortened
from retold.features.arguments import Key
from retold.features.operation import Call, Part
from retold.features.work import upkeep
from retold.features.work.arguments import IdempotencyKey, Text
from retold.features.work.commands import Command, check_workflow, command, reading
from retold.features.work.uses import uses_of
from retold.projections.work.upkeep import recent_steps, statistics, unconsolidated
from retold.schemas.errors import InvalidInput
from retold.schemas.work.details import Changed, Statistics, TextSummary
from retold.schemas.work.memories import Memory
from retold.schemas.work.workflows import Goal, Workflow

CONSOLIDATION = Part("Consolidation")
Method = Annotated[
    Literal["model", "extractive"], Field(description="extractive picks sentences, and needs no language model")
]
Provider = Annotated[str, Field(min_length=1, max_length=40, description="One of RETOLD_PROVIDERS")]
_MOST_GOALS = 50


@CONSOLIDATION.route("POST /consolidation", example={"memory_ids": ["…", "…"], "kind": "insight"})
@command
def consolidate_memories(
    call: Command,
    memory_ids: Annotated[tuple[Key, ...], Field(max_length=100)] = (),
    *,
    workflow_id: Key | None = None,
    kind: consolidation.Kind = "summary",
    method: Method = "model",
    provider: Provider | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Memory:
    """Make a summary, an insight or a procedure from two or more memories, linked to them as `derived_from`.

    With only a workflow, they are its latest episodic memories from which nothing is derived yet.
    """
    if method == "extractive" and kind != "summary":
        raise InvalidInput(f"only a summary can be extractive; the kind {kind} needs a language model")
    with reading(call) as reader:
        sources = [reader.get(Memory, memory_id) for memory_id in joined(memory_ids)]
        if workflow_id and reader.get(Workflow, workflow_id) and not sources:
            sources = unconsolidated(reader, workflow_id, upkeep.MOST_SOURCES)
    caller = call.system.caller("SUMMARY", provider=provider) if method == "model" else None
    if len(sources) < 2:
        raise InvalidInput("consolidating takes two or more memories: give memory_ids, or a workflow that has new ones")
    if caller:
        reply = caller.complete(call.space, "consolidation", consolidation.request_for(kind, sources))
        text, model = consolidation.text_of(reply), caller.model.name
    else:
        text, model = consolidation.extract(sources), None
    return call.run(lambda unit: consolidation.consolidate(unit, kind, [memory.id for memory in sources], text, model))


@CONSOLIDATION.route("POST /consolidation/reflect", example={"workflow_id": "…", "kind": "gaps"})
@command
def reflect(
    call: Command,
    workflow_id: Key,
    *,
    kind: consolidation.Angle = "all",
    recent: Annotated[int, Field(ge=1, le=200, description="How many of the latest changes the model sees")] = 30,
    provider: Provider | None = None,
    idempotency_key: IdempotencyKey = None,
) -> Memory:
    """Have a language model reflect on a workflow's recent operations: its progress, gaps and next steps.

    The reflection is kept as a memory, and as a thought of the main chain.
    """
    request, shown = prepare_reflection(call, workflow_id, kind, recent)
    caller = call.system.caller("SUMMARY", provider=provider)
    reply = caller.complete(call.space, "reflection", request)
    text, model = consolidation.text_of(reply), caller.model.name
    return call.run(lambda unit: consolidation.reflect(unit, workflow_id, shown, kind, text, model))


def prepare_reflection(
    call: Call, workflow_id: str, kind: consolidation.Angle, recent: int
) -> tuple[Request, list[consolidation.Step]]:
    """The request to the model, and the records that it shows."""
    with reading(call) as reader:
        workflow, steps = reader.get(Workflow, workflow_id), recent_steps(reader, workflow_id, recent)
        tree = reader.find(Goal, limit=_MOST_GOALS, workflow_id=workflow_id)
    return consolidation.reflection_request(workflow, tree, steps, kind), [*tree, *steps]


@CONSOLIDATION.route("POST /consolidation/summarize", example={"text": "A long text…", "max_tokens": 200})
def summarize_text(
    call: Call,
    text: Text,
    *,
    max_tokens: Annotated[int, Field(ge=10, le=4000)] = 300,
    method: Method = "model",
    provider: Provider | None = None,
) -> TextSummary:
    """Summarise a text in about so many tokens. Neither is stored."""
    if method == "extractive":
        return TextSummary(text=shortened(text, 3 * max_tokens * len(text) // len(text.encode())), method=method)
    caller = call.system.caller("SUMMARY", provider=provider)
    reply = caller.complete(call.space, "summary", consolidation.text_request(text, max_tokens))
    return TextSummary(text=consolidation.text_of(reply), method=method, model=caller.model.name)


@CONSOLIDATION.route("POST /consolidation/promote")
def promote_memories(call: Call, *, workflow_id: Key | None = None) -> Changed:
    """Raise by one level the memories that have proved themselves. Workers do so by themselves.

    Episodic becomes semantic at 5 uses and a confidence of 0.8, and semantic becomes procedural at 10 and 0.9.
    """
    with reading(call) as reader:
        check_workflow(reader, workflow_id)
    return Changed(memory_ids=upkeep.promote(call.system, call.space, workflow_id))


@CONSOLIDATION.route("POST /consolidation/expire")
def expire_memories(call: Call) -> Changed:
    """Mark as expired the memories whose time to live is over. Workers do so by themselves."""
    return Changed(memory_ids=upkeep.expire(call.system, call.space))


@CONSOLIDATION.route("GET /consolidation/statistics")
def get_memory_statistics(call: Call, *, workflow_id: Key | None = None) -> Statistics:
    """Count the memories, links and actions of the space or of one workflow."""
    uses_of(call.system).flush(call.space)
    with reading(call) as reader:
        check_workflow(reader, workflow_id)
        return statistics(reader, workflow_id)
