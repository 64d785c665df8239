"""Ends a sub-workflow, or the agent's whole work."""

from typing import Literal

import orjson

from retold.agents.conversation.bibliography import BIBLIOGRAPHY, entries_of, merged
from retold.agents.work import artifacts, goals, memories, thoughts, workflows
from retold.agents.work.attention import Context
from retold.agents.work.desk import Desk
from retold.agents.work.wording import clipped
from retold.schemas.work.actions import Artifact
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.thoughts import ThoughtChain, ThoughtType
from retold.schemas.work.workflows import ENDED, Goal, Workflow

Outcome = Literal["completed", "failed"]
_MAX_BIBLIOGRAPHY = 400_000


def think(desk: Desk, workflow_id: str, content: str, kind: ThoughtType) -> None:
    chain_id = desk.get(Workflow, workflow_id).main_chain_id
    if desk.peek(ThoughtChain, chain_id):
        thoughts.add(desk, chain_id, thoughts.Thinking(content, kind))


def end_current(desk: Desk, run: AgentRun, outcome: Outcome, answer: str) -> AgentRun:
    """A sub-workflow hands its answer up. Goals that are still open are abandoned."""
    workflow = desk.hold(Workflow, run.current_workflow_id)
    think(desk, workflow.id, answer, "conclusion")
    artifacts.record(desk, workflow.id, artifacts.Made("Answer", content=answer, is_output=True))
    for goal in reversed(desk.find(Goal, workflow_id=workflow.id)):
        if goal.status not in ENDED:
            goals.change_status(desk, goal.id, "abandoned" if goal.parent_goal_id else outcome)
    workflows.change_status(desk, workflow.id, outcome)
    if workflow.id == run.workflow_id or not (parent_id := workflow.parent_workflow_id):
        _gather_bibliography(desk, workflow.id)
        return run.but(status=outcome, answer=answer)
    told = f"The sub-workflow {clipped(workflow.title, 200)!r} has {outcome}: {answer}"
    think(desk, parent_id, told, "observation")
    learned = memories.Learning(told, parent_id, type="result", importance=8, erased_with=[workflow.id])
    Context(desk, parent_id).add(memories.store(desk, learned).id, focus=True)
    return run.but(current_workflow_id=parent_id)


def family_of(desk: Desk, workflow_id: str) -> list[str]:
    """A workflow with all that are nested in it."""
    family = [workflow_id]
    for parent_id in family:
        family += [each.id for each in desk.find(Workflow, parent_workflow_id=parent_id)]
    return family


def _gather_bibliography(desk: Desk, workflow_id: str) -> None:
    found = desk.find(Artifact, workflow_id=family_of(desk, workflow_id), media_type=BIBLIOGRAPHY)
    lists = [each for each in found if each.action_id and each.metadata == {"encoding": "json"}]
    content = orjson.dumps(merged([work for each in lists for work in entries_of(orjson.loads(each.content or "[]"))]))
    if lists and len(content) <= _MAX_BIBLIOGRAPHY:
        made = artifacts.Made("Bibliography", "bibliography", content.decode(), media_type=BIBLIOGRAPHY, is_output=True)
        artifacts.record(desk, workflow_id, made)
