"""Records a tool call as an action: begun before it runs, and ended with its artifacts and its effect on the plan."""

import orjson

from retold.agents.chat.bibliography import BIBLIOGRAPHY
from retold.agents.chat.tools import Attachment, Returned
from retold.agents.goal_loop import plans
from retold.agents.goal_loop.runs import MAX_ERROR
from retold.agents.models.interface import ToolUse
from retold.agents.work import actions, artifacts, goals
from retold.agents.work.unit_of_work import UnitOfWork
from retold.schemas.errors import IllegalChange
from retold.schemas.work.actions import Action, ActionEnd, ArtifactType
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.workflows import Goal

MAX_ATTACHED = 400 * 1024  # a record holds 1 MiB, and JSON kept as text is escaped once more
_MAX_RESULT = 100_000


def check_heeded(run: AgentRun) -> None:
    if run.advice_given > run.advice_heeded:
        raise IllegalChange("a person has given advice; call update_plan in its light before anything else")


def begin(unit: UnitOfWork, run: AgentRun, use: ToolUse, reasoning: str) -> Action:
    check_heeded(run)
    workflow_id = run.current_workflow_id
    plans.check_can_act(steps := plans.steps_of(unit, workflow_id))
    step, stack = plans.current(steps), goals.stack(unit.find(Goal, workflow_id=workflow_id))
    upstream = [each.action_id for each in steps if step and each.id in step.depends_on and each.action_id]
    doing = actions.Doing(
        title=f"{use.name}: {step.title}" if step else use.name,
        reasoning=reasoning.strip()[:MAX_ERROR] or None,
        tool=use.name,
        arguments=use.arguments,
        goal_id=stack[-1].id if stack else None,
        depends_on=[each for each in upstream if unit.get_or_none(Action, each)],
    )
    return actions.start(unit, workflow_id, doing)


def end(unit: UnitOfWork, action: Action, returned: Returned, *, closes_step: bool, repeated: bool = False) -> Action:
    """`repeated` says that the result is an earlier call's, and the tool did not run."""
    steps = plans.steps_of(unit, action.workflow_id)
    if returned.is_error:
        action = actions.complete(unit, action.id, "failed", error=returned.text[:_MAX_RESULT])
        steps = plans.after_failure(steps, action.id, f"{action.tool} failed")
    else:
        status: ActionEnd = "skipped" if repeated else "completed"
        action = actions.complete(unit, action.id, status, result=returned.text[:_MAX_RESULT])
        heeding = (step := plans.current(steps)) and step.id == plans.HEED  # advice came during the call
        steps = plans.after_success(steps, action.id) if closes_step and not heeding else steps
    plans.keep(unit, action.workflow_id, steps)
    for each in returned.attachments:
        made = artifacts.Made(
            name=each.title,
            type=_type_of(each),
            content=orjson.dumps(each.content).decode() if each.encoding == "json" else str(each.content),
            media_type=each.media_type,
            action_id=action.id,
            metadata={"encoding": each.encoding},
        )
        artifacts.record(unit, action.workflow_id, made)
    return action


def _type_of(attachment: Attachment) -> ArtifactType:
    if attachment.encoding == "base64":
        return "image" if attachment.media_type.startswith("image/") else "file"
    if attachment.encoding == "json":
        return "bibliography" if attachment.media_type == BIBLIOGRAPHY else "json"
    return "url" if attachment.media_type == "text/uri-list" else "text"
