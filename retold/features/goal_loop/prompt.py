"""Gathers a turn's prompt, and has the workflow erased with the people's words that the agent is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from retold.agents.chat.reading import READ
from retold.agents.chat.tools import Trace, trace_of
from retold.agents.goal_loop import plans
from retold.agents.goal_loop.prompt import Situation
from retold.agents.memory_lines import tokens
from retold.agents.work.package import ContextPackage
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.features.goal_loop.runs import family_of
from retold.features.operation import Call
from retold.features.work.commands import reading
from retold.features.work.context_package import package_for
from retold.projections.facts.memory import WITH_ITEMS
from retold.projections.facts.profiles import profiles
from retold.projections.work.records import Reader
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import Thought
from retold.schemas.work.workflows import Goal, Workflow, WorkflowChanged

_ADVICE, _THOUGHTS, _RESULTS, _UNKNOWN, _LISTED = 8, 6, 6, 3, 16


def goals_above(reader: Reader, workflow_id: str) -> list[Goal]:
    """The root goals of the workflows that this one is nested in, outermost first."""
    roots, workflow = list[str](), reader.get_or_none(Workflow, workflow_id)
    while (
        workflow
        and workflow.parent_workflow_id
        and (workflow := reader.get_or_none(Workflow, workflow.parent_workflow_id))
    ):
        roots.insert(0, workflow.root_goal_id)
    return reader.several(Goal, roots)


def prompt_for(
    call: Call, run: AgentRun, notices: Sequence[str], latest: Sequence[str], budget: int
) -> tuple[str, Trace]:
    here = run.current_workflow_id
    with reading(call) as reader:
        chain_id = reader.get(Workflow, here).main_chain_id
        advice = {"workflow_id": run.workflow_id, "type": "guidance", "status": "active"}
        thoughts = reader.find(Thought, "-created_at", _THOUGHTS, chain_id=chain_id)
        family = family_of(reader, run.workflow_id)
        actions = reader.find(Action, "-number", max(_RESULTS, len(latest)), workflow_id=here)
        older = reader.find(Action, "-created_at", len(actions) + _LISTED, workflow_id=family, status="completed")
        situation = Situation(
            run=run,
            goals_above=goals_above(reader, here),
            tree=reader.find(Goal, workflow_id=here),
            steps=plans.steps_of(reader, here),
            advice=reader.find(Memory, "-created_at", _ADVICE, **advice),
            thoughts=[thought for thought in thoughts if thought.previous_id or thought.type != "goal"],
            actions=actions,
            latest=latest,
            older=[action for action in older if action not in actions and action.tool != READ],
            artifacts=reader.find(Artifact, "-created_at", _LISTED, workflow_id=family),
            unknown=reader.find(Action, "-number", _UNKNOWN, workflow_id=here, status="unknown"),
            notices=notices,
        )
    text, step = situation.text(budget), plans.current(situation.steps)
    room = budget - tokens(text) - 1
    told = [record.content for record in situation.advice] + [thought.content for thought in situation.thoughts]
    package = package_for(call, here, step.title if step else None, room, told=told)
    with reading(call) as reader:
        return f"{text}\n\n{package.text}", trace_of_package(reader, package)


def trace_of_package(reader: Reader, package: ContextPackage) -> Trace:
    people = list({item.id for item in package.people})
    with_quotes = replace(WITH_ITEMS, quotes=True)
    found = profiles(reader.connection, reader.space, people, with_quotes).values() if people else ()
    memories = (*package.working_memory, *package.memories, *package.procedures, *package.focus_links)
    shown = Trace(frozenset(item.id for item in memories))
    return shown | trace_of(reader.space, [profile.model_dump(mode="json") for profile in found])


def erase_with(unit: UnitOfWork, run: AgentRun, trace: Trace) -> None:
    """A memory stands for the people behind it, so that deleting a memory or another workflow takes no agent."""
    memories = unit.find(Memory, memory_id=sorted(trace.sources)) if trace.sources else []
    messages = trace.sources - {memory.id for memory in memories}
    workflow = unit.get_for_update(Workflow, run.workflow_id)
    subjects = joined(workflow.erased_with, sorted(messages | trace.entity_ids), list(_behind(unit, memories)))
    if subjects != workflow.erased_with:
        unit.put(WorkflowChanged, workflow.replace(erased_with=subjects))


def _behind(unit: UnitOfWork, memories: Sequence[Memory]) -> Iterator[str]:
    yield from (entity_id for memory in memories for entity_id in memory.entity_ids)
    for workflow_id in joined([memory.workflow_id for memory in memories if memory.workflow_id]):
        workflow = unit.get_or_none(Workflow, workflow_id)
        while workflow and workflow.parent_workflow_id:
            workflow = unit.get_or_none(Workflow, workflow.parent_workflow_id)
        yield from workflow.erased_with if workflow else ()
