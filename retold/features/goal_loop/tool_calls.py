"""Carries out the calls of one reply. A tool call is an action: begun before it runs, and ended with its artifacts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from threading import Event

import orjson

from retold.agents.chat.bibliography import BIBLIOGRAPHY
from retold.agents.chat.reading import READ, Read
from retold.agents.chat.tools import Attachment, Toolkit, ToolOutput
from retold.agents.goal_loop import plans
from retold.agents.goal_loop.step_argument import split_step
from retold.agents.intake import storable
from retold.agents.models.interface import Reply, ToolUse
from retold.agents.tool_loop import backoff
from retold.agents.work import goals
from retold.agents.work.unit_of_work import UnitOfWork
from retold.agents.work.wording import clipped, plain
from retold.features.goal_loop.moves import MOVES, EndStep, move_of
from retold.features.goal_loop.prompt import erase_with
from retold.features.goal_loop.reading import readable_by_id
from retold.features.goal_loop.runs import MAX_ERROR, AgentWriter, check_heeded
from retold.features.work.actions import complete_action, start_action
from retold.features.work.artifacts import record_artifact
from retold.features.work.commands import run_in
from retold.schemas.errors import Conflict, IllegalChange, InvalidInput, NotFound
from retold.schemas.work.actions import Action, ActionEnd, ArtifactType
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.workflows import Goal

TOOL_TRIES = 3
MAX_USES = 20
_AGAIN = "Not run again: you made this call before the interruption. Make it once more if you need it afresh. It gave:"

MAX_ATTACHED = 400 * 1024  # a record holds 1 MiB, and JSON kept as text is escaped once more
_MAX_RESULT = 100_000


class _Outdated(Exception):
    """The reply was written before the latest advice, or for work that has ended."""


@dataclass
class CallRunner:
    writer: AgentWriter
    stop: Event
    report: Callable[[str], None]
    retry_wait: float
    latest: list[str] = field(default_factory=list)  # the actions of the last turn that made any
    _unseen: set[str | None] = field(default_factory=set)  # the steps that this turn's calls have served
    _reused: set[str] = field(default_factory=set)  # the earlier actions whose result has stood in for a call

    def carry_out(self, reply: Reply, toolkit: Toolkit, advice_seen: int, page: int) -> str | None:
        """Gives the first error, which ends the turn: what follows it was written as if it had worked.

        `page` is how many characters one reading gives.
        """
        uses = [
            ToolUse(use.id, str(storable(use.name))[:200], orjson.loads(orjson.dumps(storable(use.arguments))))
            for use in reply.tool_uses[:MAX_USES]
        ]
        self._unseen.clear()
        for at, use in enumerate(uses):
            if self.stop.is_set():
                return None
            try:
                if use.name in MOVES:
                    error = self._move(use, advice_seen)
                else:
                    error = self._call(use, str(storable(reply.text)), toolkit, advice_seen, page)
            except _Outdated:
                return None
            except (InvalidInput, Conflict, NotFound) as refusal:  # if it is the agent that is gone, so says the next
                error = f"was refused: {refusal}"
            if error:
                rest = " (The calls after it in that turn did not run.)" * (at + 1 < len(uses))
                return f"{use.name} {error[: MAX_ERROR // 2]}{rest}"
        return f"only the first {MAX_USES} calls of that turn ran" if len(reply.tool_uses) > MAX_USES else None

    def _move(self, use: ToolUse, advice_seen: int) -> str | None:
        move = move_of(use.name, use.arguments)
        if isinstance(move, EndStep) and move.status == "done" and move.id in self._unseen:
            raise IllegalChange(f"you have not seen the result of this turn's call for {move.id!r}; end it after that")
        self.writer.change(lambda unit, run: move.make(unit, _current(run, advice_seen)))
        self.report(f"{use.name} {clipped(plain(use.arguments), 200)}")
        return None

    def _call(self, use: ToolUse, reasoning: str, toolkit: Toolkit, advice_seen: int, page: int) -> str | None:
        name = READ if use.name == READ else toolkit.name_of(use.name)
        step_id, arguments = split_step(use.arguments, next((t for t in toolkit.tools if t.name == name), None))
        use = ToolUse(use.id, name, arguments)

        def begin(unit: UnitOfWork, run: AgentRun) -> tuple[Action, Action | None, str | None]:
            _current(run, advice_seen)
            # A mistake in reading is refused, and fails no step.
            text = (
                (read := Read.of(arguments)).page_of(readable_by_id(unit, run, read.id), page) if name == READ else None
            )
            action = _begin_action(unit, run, use, reasoning, step_id)
            return action, None if text else self._done_before(unit, run, use), text

        action, earlier, text = self.writer.decide(begin)
        self.latest = [*self.latest, action.id] if self._unseen else [action.id]
        self._unseen.add(step_id)
        self.report(f"{use.name} {clipped(plain(use.arguments), 200)}")
        if earlier:
            self._reused.add(earlier.id)
            text = f"{_AGAIN}\n{plain(earlier.result)}"
        returned = ToolOutput(text) if text else self._with_retries(toolkit, use)

        def end(unit: UnitOfWork, run: AgentRun) -> AgentRun:
            erase_with(unit, run, returned.trace)
            _end_action(unit, action, returned, repeated=earlier is not None)
            return run if returned.is_error else run.replace(last_error=None)

        self.writer.change(end)
        return f"failed: {returned.text}" if returned.is_error else None

    def _done_before(self, unit: UnitOfWork, run: AgentRun, use: ToolUse) -> Action | None:
        """The same call, finished before this process acquired the agent."""
        if run.starts == 1:
            return None
        done = unit.find(Action, "-number", workflow_id=run.current_workflow_id, tool=use.name, status="completed")
        last = next((action for action in done if action.arguments == use.arguments), None)
        is_old = last and last.created_at < self.writer.acquired.updated_at and last.id not in self._reused
        return last if is_old else None

    def _with_retries(self, toolkit: Toolkit, use: ToolUse) -> ToolOutput:
        returned = toolkit.call(use)
        for failures in range(1, TOOL_TRIES):
            if not returned.may_retry or self.stop.wait(backoff(failures, self.retry_wait)):
                break
            self.report(f"{returned.text}; trying again")
            returned = toolkit.call(use)
        return returned


def _current(run: AgentRun, advice_seen: int) -> AgentRun:
    if run.advice_given > advice_seen or run.status != "running":
        raise _Outdated
    return run


def _begin_action(unit: UnitOfWork, run: AgentRun, use: ToolUse, reasoning: str, step_id: str | None) -> Action:
    check_heeded(run)
    workflow_id = run.current_workflow_id
    steps = plans.steps_of(unit, workflow_id)
    step, stack = plans.step_for_call(steps, step_id), goals.stack(unit.find(Goal, workflow_id=workflow_id))
    upstream = [other.action_id for other in steps if step and other.id in step.depends_on and other.action_id]
    action = run_in(
        unit,
        start_action,
        workflow_id,
        title=f"{use.name}: {step.title}" if step else use.name,
        reasoning=reasoning.strip()[:MAX_ERROR] or None,
        tool=use.name,
        arguments=use.arguments,
        goal_id=stack[-1].id if stack else None,
        depends_on=tuple(action_id for action_id in upstream if unit.get_or_none(Action, action_id)),
    )
    if step:
        plans.keep(unit, workflow_id, plans.after_start(steps, step, action.id))
    return action


def _end_action(unit: UnitOfWork, action: Action, returned: ToolOutput, *, repeated: bool = False) -> Action:
    """`repeated` says that the result is an earlier call's, and the tool did not run."""
    steps = plans.steps_of(unit, action.workflow_id)
    if returned.is_error:
        action = run_in(unit, complete_action, action.id, status="failed", error=returned.text[:_MAX_RESULT])
        steps = plans.after_failure(steps, action.id, f"{action.tool} failed")
    else:
        status: ActionEnd = "skipped" if repeated else "completed"
        action = run_in(unit, complete_action, action.id, status=status, result=returned.text[:_MAX_RESULT])
        steps = plans.after_success(steps, action.id)
    plans.keep(unit, action.workflow_id, steps)
    for attachment in returned.attachments:
        run_in(
            unit,
            record_artifact,
            action.workflow_id,
            name=attachment.title,
            type=_type_of(attachment),
            content=orjson.dumps(attachment.content).decode()
            if attachment.encoding == "json"
            else str(attachment.content),
            media_type=attachment.media_type,
            action_id=action.id,
            metadata={"encoding": attachment.encoding},
        )
    return action


def _type_of(attachment: Attachment) -> ArtifactType:
    if attachment.encoding == "base64":
        return "image" if attachment.media_type.startswith("image/") else "file"
    if attachment.encoding == "json":
        return "bibliography" if attachment.media_type == BIBLIOGRAPHY else "json"
    return "url" if attachment.media_type == "text/uri-list" else "text"
