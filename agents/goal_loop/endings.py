"""Ends a sub-workflow, or the agent's whole work."""

from typing import Literal

import orjson

from retold.agents.chat.bibliography import BIBLIOGRAPHY, entries_of, merged
from retold.agents.work import artifacts, goals, memories, thoughts, workflows
from retold.agents.work.attention import Context
from retold.agents.work.unit_of_work import UnitOfWork
from retold.agents.work.wording import clipped
from retold.schemas.work.actions import Artifact
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.thoughts import ThoughtChain, ThoughtType
from retold.schemas.work.workflows import ENDED, Goal, Workflow

Outcome = Literal["completed", "failed"]
_MAX_BIBLIOGRAPHY = 400_000


def think(unit: UnitOfWork, workflow_id: str, content: str, kind: ThoughtType) -> None:
    chain_id = unit.get(Workflow, workflow_id).main_chain_id
    if unit.get_or_none(ThoughtChain, chain_id):
        thoughts.add(unit, chain_id, thoughts.Thinking(content, kind))


def end_current(unit: UnitOfWork, run: AgentRun, outcome: Outcome, answer: str) -> AgentRun:
    """A sub-workflow hands its answer up. Goals that are still open are abandoned."""
    workflow = unit.get_for_update(Workflow, run.current_workflow_id)
    think(unit, workflow.id, answer, "conclusion")
    artifacts.record(unit, workflow.id, artifacts.Made("Answer", content=answer, is_output=True))
    for goal in reversed(unit.find(Goal, workflow_id=workflow.id)):
        if goal.status not in ENDED:
            goals.change_status(unit, goal.id, "abandoned" if goal.parent_goal_id else outcome)
    workflows.change_status(unit, workflow.id, outcome)
    if workflow.id == run.workflow_id or not (parent_id := workflow.parent_workflow_id):
        _gather_bibliography(unit, workflow.id)
        return run.replace(status=outcome, answer=answer)
    told = f"The sub-workflow {clipped(workflow.title, 200)!r} has {outcome}: {answer}"
    think(unit, parent_id, told, "observation")
    learned = memories.Learning(told, parent_id, type="result", importance=8, erased_with=[workflow.id])
    Context(unit, parent_id).add(memories.store(unit, learned).id, focus=True)
    return run.replace(current_workflow_id=parent_id)


def family_of(unit: UnitOfWork, workflow_id: str) -> list[str]:
    """A workflow with all that are nested in it."""
    family = [workflow_id]
    for parent_id in family:
        family += [each.id for each in unit.find(Workflow, parent_workflow_id=parent_id)]
    return family


def _gather_bibliography(unit: UnitOfWork, workflow_id: str) -> None:
    found = unit.find(Artifact, workflow_id=family_of(unit, workflow_id), media_type=BIBLIOGRAPHY)
    lists = [each for each in found if each.action_id and each.metadata == {"encoding": "json"}]
    content = orjson.dumps(merged([work for each in lists for work in entries_of(orjson.loads(each.content or "[]"))]))
    if lists and len(content) <= _MAX_BIBLIOGRAPHY:
        made = artifacts.Made("Bibliography", "bibliography", content.decode(), media_type=BIBLIOGRAPHY, is_output=True)
        artifacts.record(unit, workflow_id, made)
