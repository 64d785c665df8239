"""Gathers a turn's prompt from work memory."""

from collections.abc import Sequence

from retold.agents.chat.traces import Trace
from retold.agents.context import tokens
from retold.agents.goal_loop import plans
from retold.agents.goal_loop.prompt import Situation
from retold.features.goal_loop.exposure import trace_of_package
from retold.features.work.package import gather
from retold.projections.work.records import Reader
from retold.schemas.work.actions import Action
from retold.schemas.work.agent_runs import AgentRun, Plan
from retold.schemas.work.memories import Memory
from retold.schemas.work.thoughts import Thought
from retold.schemas.work.workflows import Goal, Workflow
from retold.system import System

_ADVICE, _THOUGHTS, _RESULTS, _UNKNOWN = 8, 6, 6, 3


def steps_in(reader: Reader, workflow_id: str) -> plans.Steps:
    return next((plan.steps for plan in reader.find(Plan, {"workflow_id": workflow_id})), ())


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


def prompt_for(system: System, space: str, run: AgentRun, notices: Sequence[str], budget: int) -> tuple[str, Trace]:
    here = {"workflow_id": run.current_workflow_id}
    with system.database.snapshot() as connection:
        reader = Reader(connection, space)
        chain_id = reader.get(Workflow, run.current_workflow_id).main_chain_id
        advice = {"workflow_id": run.workflow_id, "type": "guidance", "status": "active"}
        thoughts = reader.find(Thought, {"chain_id": chain_id}, "-created_at", _THOUGHTS)
        situation = Situation(
            run=run,
            goals_above=goals_above(reader, run.current_workflow_id),
            tree=reader.find(Goal, here),
            steps=steps_in(reader, run.current_workflow_id),
            advice=reader.find(Memory, advice, "-created_at", _ADVICE),
            thoughts=[each for each in thoughts if each.previous_id or each.type != "goal"],
            actions=reader.find(Action, here, "-number", _RESULTS),
            unknown=reader.find(Action, here | {"status": "unknown"}, "-number", _UNKNOWN),
            notices=notices,
        )
    text, step = situation.text(budget), plans.current(situation.steps)
    room = budget - tokens(text) - 1
    package = gather(system, space, run.current_workflow_id, step=step.title if step else None, max_tokens=room)
    with system.database.snapshot() as connection:
        return f"{text}\n\n{package.text}", trace_of_package(Reader(connection, space), package)
