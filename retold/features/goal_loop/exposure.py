"""Ties an agent's workflow to the people's words that it is shown: anything that it writes later may repeat them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from retold.agents.chat.traces import Trace, trace_of
from retold.agents.work.package import ContextPackage
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.projections.facts.memory import FOR_A_PROMPT
from retold.projections.facts.profiles import profiles
from retold.projections.work.records import Reader
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.memories import Memory
from retold.schemas.work.workflows import Workflow, WorkflowChanged


def trace_of_package(reader: Reader, package: ContextPackage) -> Trace:
    people = list({item.id for item in package.people})
    lens = replace(FOR_A_PROMPT, quotes=True)
    found = profiles(reader.connection, reader.space, people, lens).values() if people else ()
    memories = (*package.working_memory, *package.memories, *package.procedures, *package.focus_links)
    shown = Trace(frozenset(item.id for item in memories))
    return shown | trace_of(reader.space, [each.model_dump(mode="json") for each in found])


def expose(unit: UnitOfWork, run: AgentRun, trace: Trace) -> None:
    """A memory stands for the people behind it, so that deleting a memory or another workflow takes no agent."""
    memories = unit.find(Memory, memory_id=sorted(trace.sources)) if trace.sources else []
    messages = trace.sources - {each.id for each in memories}
    workflow = unit.get_for_update(Workflow, run.workflow_id)
    tied = joined(workflow.erased_with, sorted(messages | trace.entity_ids), list(_behind(unit, memories)))
    if tied != workflow.erased_with:
        unit.put(WorkflowChanged, workflow.replace(erased_with=tied))


def _behind(unit: UnitOfWork, memories: Sequence[Memory]) -> Iterator[str]:
    yield from (entity_id for each in memories for entity_id in each.entity_ids)
    for workflow_id in joined([each.workflow_id for each in memories if each.workflow_id]):
        workflow = unit.get_or_none(Workflow, workflow_id)
        while workflow and workflow.parent_workflow_id:
            workflow = unit.get_or_none(Workflow, workflow.parent_workflow_id)
        yield from workflow.erased_with if workflow else ()
