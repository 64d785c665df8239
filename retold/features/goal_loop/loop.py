"""The turns of an agent. It keeps nothing between them but what is in the log."""

from dataclasses import replace
from threading import Event

from retold.agents.chat.reading import read_tool
from retold.agents.goal_loop.prompt import page_length, system_prompt
from retold.agents.goal_loop.step_argument import with_step
from retold.agents.intake import storable
from retold.agents.models.failures import RefusedTool
from retold.agents.models.interface import Reply, Request, Stop, UserTurn
from retold.agents.tool_loop import backoff, run_loop
from retold.agents.work.unit_of_work import UnitOfWork
from retold.agents.work.wording import clipped
from retold.features.chat.own_tools import own_tools
from retold.features.chat.tool_servers import servers_of
from retold.features.goal_loop.moves import move_tools
from retold.features.goal_loop.prompt import erase_with, prompt_for
from retold.features.goal_loop.runs import AgentWriter, lineage_of, note_thought, stop_run, with_error
from retold.features.goal_loop.tool_calls import MAX_ATTACHED, CallRunner
from retold.features.goal_loop.upkeep import Background, UpkeepRound, why_due
from retold.features.operation import Call
from retold.features.work.commands import reading
from retold.schemas.errors import Misconfigured, Unavailable
from retold.schemas.work.agent_runs import AgentRun
from retold.schemas.work.memories import Memory
from retold.schemas.work.workflows import Workflow
from retold.settings import MIN_AGENT_TOKENS
from retold.streams.stages.extraction.budget import OverBudget
from retold.streams.stages.model_calls import Caller

_UNUSABLE = {
    Stop.MAX_TOKENS: "your reply ran past the limit on output, and was dropped; write less at once",
    Stop.CONTEXT_EXCEEDED: "the prompt was too long for the model, and has been shortened",
    Stop.REFUSAL: "the model refused to answer",
    Stop.MALFORMED: "your reply was malformed, and was dropped; a tool's arguments must be one valid JSON object",
}


class Halt(Exception):
    """Why the agent stops before it has finished."""


class GoalLoop:
    def __init__(self, call: Call, stop: Event, caller: Caller, writer: AgentWriter) -> None:
        """Setting `stop` ends the run after the tool call that is under way."""
        self._call, self._stop, self._caller, self._writer = call, stop, caller, writer
        self._settings = settings = call.system.settings
        self._runner = CallRunner(writer, stop, call.on_step, settings.retry_wait)
        self._background, self._tokens, self._moves = Background(), settings.agent_context_tokens, move_tools()
        self._shown = writer.acquired  # the agent as the latest prompt had it
        self._refused: list[str] = []  # tools that the provider does not take

    def run(self) -> None:
        """Returns when the agent has finished or stopped, and its upkeep has ended."""
        reason, orderly = None, False
        try:
            while (request := self._request()) is not None:
                stop = run_loop(self, request, self._shown.max_turns)
                if stop is Stop.CONTEXT_EXCEEDED:
                    self._tokens = max(self._tokens // 2, MIN_AGENT_TOKENS)
                if stop in _UNUSABLE:
                    self._fail(_UNUSABLE[stop])
            orderly = True
        except (Halt, Misconfigured) as halt:
            reason, orderly = str(halt), True
        except KeyboardInterrupt:
            self._background = Background()  # whoever interrupts twice will not wait for a model
            raise
        finally:
            self._background.end(soon=self._stop.is_set() or not orderly)
        if reason:
            self._writer.decide(lambda unit, run: stop_run(unit, run, reason))
        else:
            self._writer.change(lambda unit, run: run)  # for the cost of the last upkeep

    def ask(self, request: Request) -> Reply:
        while True:
            try:
                reply = self._caller.complete(self._writer.space, "agent", request)
            except OverBudget as error:
                if "RETOLD_DAILY_BUDGET" in str(error):
                    raise Halt("another turn would pass RETOLD_DAILY_BUDGET; resume it tomorrow") from None
                limit = f"its limit of ${self._shown.max_cost:g}"
                raise Halt(f"another turn would pass {limit}; resume it with a higher --max-cost") from None
            except RefusedTool as error:
                if not self._toolkit.leave_out(error.tool):
                    raise
                self._refused.append(error.tool)
                self._call.on_step(self._toolkit.notices[-1])
                request = replace(request, tools=tuple(tool for tool in request.tools if tool.name != error.tool))
            except Unavailable as error:
                run = self._fail(str(error), shown=False)
                self._check_errors(run, str(error))
                if self._stop.wait(backoff(run.errors_in_a_row, self._settings.retry_wait, error.retry_after)):
                    raise Halt("it was asked to stop") from None
            else:
                run = self._writer.change(lambda unit, run: run.replace(turns=run.turns + 1))
                self._call.on_step(f"Turn {run.turns}")
                return reply

    def follow(self, request: Request, reply: Reply, left: int) -> Request | None:
        if reply.tool_uses:
            error = self._runner.carry_out(reply, self._toolkit, self._shown.advice_given, page_length(self._tokens))
        else:
            error = "you called no tool. Call one, or call finish with your answer if the goal is reached"
            if said := str(storable(reply.text)).strip()[:50_000]:
                self._writer.decide(lambda unit, run: note_thought(unit, run.current_workflow_id, said, "reasoning"))
                error += f". You said: {clipped(said, 1000)}"  # it may be the answer, which the person should see
        if error:
            self._fail(error)
        else:
            self._writer.change(lambda unit, run: run.replace(errors_in_a_row=0))
        return self._request()

    def _fail(self, error: str, *, shown: bool = True) -> AgentRun:
        """The model is not shown its provider's outages: it could do nothing about them."""
        self._call.on_step(f"Error: {error}")
        if shown:
            return self._writer.change(lambda unit, run: with_error(run, error))
        return self._writer.change(lambda unit, run: run.replace(errors_in_a_row=run.errors_in_a_row + 1))

    def _check_errors(self, run: AgentRun, last: str | None) -> None:
        if run.errors_in_a_row >= self._settings.agent_max_errors:
            raise Halt(f"{run.errors_in_a_row} errors came in a row. The last: {last}")

    def _request(self) -> Request | None:
        """None once the agent has finished."""
        run, workflow = self._writer.decide(lambda unit, run: (run, unit.get(Workflow, run.workflow_id)))
        if run.status != "running":
            return None
        if self._stop.is_set():
            raise Halt("it was asked to stop")
        if workflow.status != "active":
            raise Halt(f"its workflow is {workflow.status}")
        self._check_errors(run, run.last_error)
        if run.turns >= run.max_turns:
            raise Halt(f"it has reached its limit on turns, {run.max_turns}; resume it with a higher --max-turns")
        self._start_upkeep_if_due(run)
        toolkit = servers_of(self._call.system).toolkit(own_tools(self._call), run.blocked_servers, MAX_ATTACHED)
        for name in self._refused:
            toolkit.leave_out(name)
        self._shown, self._toolkit = run, toolkit
        text, trace = prompt_for(self._call, run, toolkit.notices, self._runner.latest, self._tokens)
        self._writer.decide(lambda unit, run: erase_with(unit, run, trace))
        tools = (*self._moves, *map(with_step, (read_tool(), *toolkit.tools)))
        return Request(toolkit.with_instructions(system_prompt()), (UserTurn(text),), tools)

    def _start_upkeep_if_due(self, run: AgentRun) -> None:
        if self._background.is_busy:
            return
        with reading(self._call) as reader:
            since = run.upkeep_at or run.created_at
            lineage = lineage_of(reader, run)
            episodes = reader.count(Memory, workflow_id=lineage, after=since, level="episodic")
        if why := why_due(run, episodes, self._settings.agent_upkeep_turns):

            def begun(unit: UnitOfWork, run: AgentRun) -> AgentRun:
                return run.replace(upkeep_turn=run.turns, upkeep_at=unit.now, errors_since_upkeep=0)

            self._call.on_step(f"Upkeep: {why}")
            self._background.start(
                UpkeepRound(self._call, self._writer, self._writer.change(begun), lineage, since).tasks()
            )
