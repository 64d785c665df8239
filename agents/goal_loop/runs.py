"""Starts, resumes, guides and stops an agent."""

from dataclasses import dataclass

from retold.agents.goal_loop import plans
from retold.agents.work import actions, memories, workflows
from retold.agents.work.attention import Context
from retold.agents.work.unit_of_work import UnitOfWork
from retold.agents.work.wording import clipped
from retold.schemas.errors import IllegalChange, NotFound
from retold.schemas.work.actions import Action
from retold.schemas.work.agent_runs import AgentChanged, AgentGuided, AgentRun, AgentStarted, AgentStopped, PlanStep
from retold.schemas.work.memories import Memory
from retold.schemas.work.workflows import ENDED, Workflow

MAX_TURNS, MAX_COST = 50, 5.0
MAX_ERROR = 2000
UNKNOWN = "the agent was interrupted during this call, so its outcome is unknown: it may or may not have taken effect"


@dataclass(frozen=True)
class Terms:
    """What is None is the default, or on resuming stays as it was."""

    provider: str | None = None
    blocked_servers: tuple[str, ...] | None = None
    max_turns: int | None = None
    max_cost: float | None = None


def no_agent(workflow_id: str) -> NotFound:
    return NotFound(f"no agent has the workflow {workflow_id!r:.80} in this space; list the agents to find it")


def held(unit: UnitOfWork, workflow_id: str) -> AgentRun:
    unit.lock(workflow_id)
    if not (found := unit.find(AgentRun, workflow_id=workflow_id)):
        raise no_agent(workflow_id)
    run = found[0]
    # A sub-workflow may have been deleted, or ended by a person.
    inner = unit.get_or_none(Workflow, run.current_workflow_id)
    while inner and inner.id != workflow_id and inner.status in ENDED:
        inner = unit.get_or_none(Workflow, inner.parent_workflow_id or workflow_id)
    return run.replace(current_workflow_id=inner.id if inner else workflow_id)


def start(unit: UnitOfWork, goal: str, provider: str, terms: Terms) -> AgentRun:
    """It counts as started once a process has taken it up."""
    own = workflows.create(unit, clipped(goal, 200), goal=goal, tags=["agent"]).id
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
    return unit.put(AgentStarted, run.amended(**vars(terms)))


def take_up(unit: UnitOfWork, workflow_id: str, terms: Terms) -> AgentRun:
    """A call that was under way is not made again: nobody knows whether it took effect."""
    run = _unfinished(unit, workflow_id)
    if unit.get(Workflow, workflow_id).status != "active":
        workflows.change_status(unit, workflow_id, "active")
    for action in unit.find(Action, workflow_id=run.current_workflow_id, status="in_progress"):
        if action.tool:
            actions.complete(unit, action.id, "unknown", error=UNKNOWN)
            steps = plans.steps_of(unit, action.workflow_id)
            plans.keep(unit, action.workflow_id, plans.after_failure(steps, action.id, f"{action.tool} gave no result"))
            run = run.replace(last_error=f"{action.tool}: {UNKNOWN}")
    run = run.amended(**vars(terms)).replace(status="running", reason=None, starts=run.starts + 1, errors_in_a_row=0)
    return unit.put(AgentChanged, run)


def _unfinished(unit: UnitOfWork, workflow_id: str) -> AgentRun:
    if (run := held(unit, workflow_id)).status in ENDED:
        raise IllegalChange(f"the agent of {workflow_id} has {run.status}; run a new agent instead")
    return run


def guide(unit: UnitOfWork, workflow_id: str, advice: str) -> Memory:
    run = _unfinished(unit, workflow_id)
    learned = memories.Learning(advice, workflow_id, "working", "guidance", importance=10, source="person", ttl=0)
    memory, inner = memories.store(unit, learned), run.current_workflow_id
    Context(unit, inner).add(memory.id, focus=True)
    step = PlanStep(id=plans.HEED, title="Replan in the light of the person's advice")
    plans.keep(unit, inner, plans.put_first(plans.steps_of(unit, inner), step))
    unit.put(AgentGuided, run.replace(advice_given=run.advice_given + 1))
    return memory


def stop(unit: UnitOfWork, run: AgentRun, reason: str) -> AgentRun:
    """It can be resumed."""
    if unit.get_for_update(Workflow, run.workflow_id).status == "active":
        workflows.change_status(unit, run.workflow_id, "paused", reason)
    return unit.put(AgentStopped, run.replace(status="stopped", reason=reason))


def failing(run: AgentRun, error: str) -> AgentRun:
    counts = {"errors_in_a_row": run.errors_in_a_row + 1, "errors_since_upkeep": run.errors_since_upkeep + 1}
    return run.replace(last_error=error[:MAX_ERROR], **counts)
