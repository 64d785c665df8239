"""Starts, resumes, guides and stops an agent, and ends its workflows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar

import orjson

from retold.agents.chat.bibliography import BIBLIOGRAPHY, entries_of, merged
from retold.agents.goal_loop import plans
from retold.agents.work import memories, thoughts
from retold.agents.work.attention import WorkingContext
from retold.agents.work.unit_of_work import UnitOfWork
from retold.agents.work.wording import clipped
from retold.features.work.actions import complete_action
from retold.features.work.artifacts import record_artifact
from retold.features.work.commands import run_in
from retold.features.work.workflows import change_goal_status, change_workflow_status, create_workflow
from retold.projections.work.records import Reader
from retold.schemas.errors import Conflict, IllegalChange, NotFound
from retold.schemas.work.actions import Action, Artifact
from retold.schemas.work.agent_runs import AgentChanged, AgentGuided, AgentRun, AgentStarted, AgentStopped, PlanStep
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import ThoughtChain, ThoughtType
from retold.schemas.work.workflows import ENDED, Goal, Workflow
from retold.streams.runtime.commands import execute
from retold.streams.runtime.store import Store
from retold.streams.stages.extraction.budget import Budget

MAX_TURNS, MAX_COST = 50, 5.0
MAX_ERROR = 2000
UNKNOWN = "the agent was interrupted during this call, so its outcome is unknown: it may or may not have taken effect"

Outcome = Literal["completed", "failed"]
_MAX_BIBLIOGRAPHY = 400_000

T = TypeVar("T")


@dataclass(frozen=True)
class RunOptions:
    """What is None is the default, or on resuming stays as it was."""

    provider: str | None = None
    blocked_servers: tuple[str, ...] | None = None
    max_turns: int | None = None
    max_cost: float | None = None


def no_agent(workflow_id: str) -> NotFound:
    return NotFound(f"no agent has the workflow {workflow_id!r:.80} in this space; list the agents to find it")


def lock_run(unit: UnitOfWork, workflow_id: str) -> AgentRun:
    unit.lock(workflow_id)
    if not (found := unit.find(AgentRun, workflow_id=workflow_id)):
        raise no_agent(workflow_id)
    run = found[0]
    # A sub-workflow may have been deleted, or ended by a person.
    inner = unit.get_or_none(Workflow, run.current_workflow_id)
    while inner and inner.id != workflow_id and inner.status in ENDED:
        inner = unit.get_or_none(Workflow, inner.parent_workflow_id or workflow_id)
    return run.replace(current_workflow_id=inner.id if inner else workflow_id)


def start_run(unit: UnitOfWork, goal: str, provider: str, options: RunOptions) -> AgentRun:
    """It counts as started once a process has acquired it."""
    own = run_in(unit, create_workflow, clipped(goal, 200), goal=goal, tags=("agent",)).id
    run = AgentRun(
        stream_id=own,
        agent_id=unit.new_id(),
        workflow_id=own,
        current_workflow_id=own,
        provider=provider,
        max_turns=MAX_TURNS,
        max_cost=MAX_COST,
        starts=0,
    )
    return unit.put(AgentStarted, run.amended(**vars(options)))


def acquire_run(unit: UnitOfWork, workflow_id: str, options: RunOptions) -> AgentRun:
    """A call that was under way is not made again: nobody knows whether it took effect."""
    run = _unfinished(unit, workflow_id)
    if unit.get(Workflow, workflow_id).status != "active":
        run_in(unit, change_workflow_status, workflow_id, "active")
    for action in unit.find(Action, workflow_id=run.current_workflow_id, status="in_progress"):
        if action.tool:
            run_in(unit, complete_action, action.id, status="unknown", error=UNKNOWN)
            steps = plans.steps_of(unit, action.workflow_id)
            plans.keep(unit, action.workflow_id, plans.after_failure(steps, action.id, f"{action.tool} gave no result"))
            run = run.replace(last_error=f"{action.tool}: {UNKNOWN}")
    run = run.amended(**vars(options)).replace(status="running", reason=None, starts=run.starts + 1, errors_in_a_row=0)
    return unit.put(AgentChanged, run)


def _unfinished(unit: UnitOfWork, workflow_id: str) -> AgentRun:
    if (run := lock_run(unit, workflow_id)).status in ENDED:
        raise IllegalChange(f"the agent of {workflow_id} has {run.status}; run a new agent instead")
    return run


def add_advice(unit: UnitOfWork, workflow_id: str, advice: str) -> Memory:
    run = _unfinished(unit, workflow_id)
    learned = memories.Learning(advice, workflow_id, "working", "guidance", importance=10, source="person", ttl=0)
    memory, inner = memories.store(unit, learned), run.current_workflow_id
    WorkingContext(unit, inner).add(memory.id, focus=True)
    step = PlanStep(id=plans.HEED, title="Replan in the light of the person's advice")
    plans.keep(unit, inner, plans.put_first(plans.steps_of(unit, inner), step))
    unit.put(AgentGuided, run.replace(advice_given=run.advice_given + 1))
    return memory


def stop_run(unit: UnitOfWork, run: AgentRun, reason: str) -> AgentRun:
    """It can be resumed."""
    if unit.get_for_update(Workflow, run.workflow_id).status == "active":
        run_in(unit, change_workflow_status, run.workflow_id, "paused", reason=reason)
    return unit.put(AgentStopped, run.replace(status="stopped", reason=reason))


def with_error(run: AgentRun, error: str) -> AgentRun:
    counts = {"errors_in_a_row": run.errors_in_a_row + 1, "errors_since_upkeep": run.errors_since_upkeep + 1}
    return run.replace(last_error=error[:MAX_ERROR], **counts)


def note_thought(unit: UnitOfWork, workflow_id: str, content: str, kind: ThoughtType) -> None:
    chain_id = unit.get(Workflow, workflow_id).main_chain_id
    if unit.get_or_none(ThoughtChain, chain_id):
        thoughts.add(unit, chain_id, thoughts.NewThought(content, kind))


def end_current(unit: UnitOfWork, run: AgentRun, outcome: Outcome, answer: str) -> AgentRun:
    """A sub-workflow hands its answer up. Goals that are still open are abandoned."""
    workflow = unit.get_for_update(Workflow, run.current_workflow_id)
    note_thought(unit, workflow.id, answer, "conclusion")
    run_in(unit, record_artifact, workflow.id, "Answer", content=answer, is_output=True)
    for goal in reversed(unit.find(Goal, workflow_id=workflow.id)):
        if goal.status not in ENDED:
            run_in(unit, change_goal_status, goal.id, "abandoned" if goal.parent_goal_id else outcome)
    run_in(unit, change_workflow_status, workflow.id, outcome)
    if workflow.id == run.workflow_id or not (parent_id := workflow.parent_workflow_id):
        _gather_bibliography(unit, workflow.id)
        told = f"The work on {clipped(workflow.title, 200)!r} has {outcome}: {answer}"
        memories.store(unit, memories.Learning(told, workflow.id, type="result", importance=7, source="agent"))
        return run.replace(status=outcome, answer=answer)
    told = f"The sub-workflow {clipped(workflow.title, 200)!r} has {outcome}: {answer}"
    note_thought(unit, parent_id, told, "observation")
    learned = memories.Learning(told, parent_id, type="result", importance=8, erased_with=[workflow.id])
    WorkingContext(unit, parent_id).add(memories.store(unit, learned).id, focus=True)
    return run.replace(current_workflow_id=parent_id)


def lineage_of(records: Reader | UnitOfWork, run: AgentRun) -> list[str]:
    """The current workflow, and those that it is nested in, up to the agent's own."""
    lineage = [run.current_workflow_id]
    while lineage[-1] != run.workflow_id and (parent_id := records.get(Workflow, lineage[-1]).parent_workflow_id):
        lineage.append(parent_id)
    return lineage


def family_of(unit: Reader | UnitOfWork, workflow_id: str) -> list[str]:
    """A workflow with all that are nested in it."""
    family = [workflow_id]
    for parent_id in family:
        family += [child.id for child in unit.find(Workflow, parent_workflow_id=parent_id)]
    return family


def _gather_bibliography(unit: UnitOfWork, workflow_id: str) -> None:
    found = unit.find(Artifact, workflow_id=family_of(unit, workflow_id), media_type=BIBLIOGRAPHY)
    lists = [artifact for artifact in found if artifact.action_id and artifact.metadata == {"encoding": "json"}]
    content = orjson.dumps(
        merged([work for artifact in lists for work in entries_of(orjson.loads(artifact.content or "[]"))])
    )
    if lists and len(content) <= _MAX_BIBLIOGRAPHY:
        run_in(
            unit,
            record_artifact,
            workflow_id,
            "Bibliography",
            type="bibliography",
            content=content.decode(),
            media_type=BIBLIOGRAPHY,
            is_output=True,
        )


@dataclass
class AgentWriter:
    store: Store
    space: str
    acquired: AgentRun
    budget: Budget  # what this process has spent

    def decide(self, decider: Callable[[UnitOfWork, AgentRun], T]) -> T:
        """Gives the decider the agent as it stands. A process that has lost its lease writes nothing."""

        def fenced(unit: UnitOfWork) -> T:
            run = lock_run(unit, self.acquired.workflow_id)
            if run.starts != self.acquired.starts:
                raise Conflict(f"another process has taken over the agent of {run.workflow_id}")
            return decider(unit, run.replace(cost=self.acquired.cost + self.budget.spent))

        return execute(self.store, self.space, fenced)

    def change(self, decider: Callable[[UnitOfWork, AgentRun], AgentRun]) -> AgentRun:
        """Also keeps what the decider has made of the agent, with the cost so far."""

        def kept(unit: UnitOfWork, run: AgentRun) -> AgentRun:
            changed = decider(unit, run)
            if changed == unit.get(AgentRun, run.id):
                return changed
            return unit.put(AgentChanged if changed.status == run.status else AgentStopped, changed)

        return self.decide(kept)


def check_heeded(run: AgentRun) -> None:
    if run.advice_given > run.advice_heeded:
        raise IllegalChange("a person has given advice; call update_plan in its light before anything else")
