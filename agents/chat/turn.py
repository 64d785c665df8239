"""One turn of a chat: the model calls tools in steps, until it calls none."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Protocol

from retold.agents.chat.reading import READ, read_tool
from retold.agents.chat.results import FinishedCall, TurnResults
from retold.agents.chat.shapes import ChatStep, Ending, HistoryMessage
from retold.agents.chat.tools import Toolkit, ToolOutput
from retold.agents.intake import storable
from retold.agents.memory_text import literal
from retold.agents.models.failures import RefusedTool
from retold.agents.models.interface import Reply, Request, Stop, ToolResult, ToolUse, Turn, UserTurn
from retold.agents.tool_loop import backoff, continued, run_loop
from retold.schemas.errors import Unavailable
from retold.schemas.usage import Usage

TRIES = 4
MAX_CALLS_A_STEP = 20
_LONGEST_WAIT = 20  # someone is waiting for the answer
_ENDINGS: dict[Stop, tuple[Ending, str]] = {
    Stop.END_TURN: ("done", ""),
    Stop.PAUSE_TURN: ("max_steps", "The model had not finished within RETOLD_CHAT_MAX_STEPS steps."),
    Stop.MAX_TOKENS: ("max_tokens", "The answer ran past the model's limit on output."),
    Stop.CONTEXT_EXCEEDED: ("context_exceeded", "This is too long for the model's context; ask for less at once."),
    Stop.REFUSAL: ("refusal", "The model refused to answer."),
    Stop.MALFORMED: ("malformed", "The model's output could not be read; ask again."),
}


@cache
def instruction(name: str) -> str:
    return (files(__package__) / f"{name}.txt").read_text("utf-8").strip()


@dataclass(frozen=True)
class FirstPrompt:
    message: str
    history: Sequence[HistoryMessage]
    sender_name: str
    memory: str
    today: date
    notices: Sequence[str]

    def turns(self, readable: Sequence[str]) -> tuple[Turn, ...]:
        """They start with the user and alternate, as some servers demand."""
        lines = [f"Today is {self.today}. The user is {literal(self.sender_name)}.", self.memory, *self.notices]
        lines += ["Results and artifacts that you can read, the oldest first:", *readable] if readable else []
        context = "\n".join(filter(None, lines)).replace("</context", r"<\/context")
        said = [(turn.role, turn.content) for turn in self.history if turn.role != "tool" and turn.content.strip()]
        said.append(("user", f"<context>\n{context}\n</context>\n\n{self.message}"))
        if said[0][0] != "user":
            said.insert(0, ("user", "(The chat begins.)"))
        runs = ((role, "\n\n".join(text for _, text in run)) for role, run in groupby(said, lambda pair: pair[0]))
        return tuple(UserTurn(text) if role == "user" else Reply(text) for role, text in runs)


def _with_hint(request: Request, hint: str) -> Request:
    *earlier, last = request.turns
    if isinstance(last, UserTurn):
        last = replace(last, text=f"{last.text}\n\n{hint}".lstrip())
    return replace(request, turns=(*earlier, last))


class CallLog(Protocol):
    def new_call_id(self) -> str: ...

    def run_call(self, call_id: str, use: ToolUse, run: Callable[[ToolUse], ToolOutput]) -> ToolOutput:
        """Runs the call, and logs it."""


@dataclass
class ChatTurn:
    prompt: FirstPrompt
    complete: Callable[[Request], Reply]
    toolkit: Toolkit
    turn_log: CallLog
    on_step: Callable[[ChatStep], None]
    retry_wait: float
    results: TurnResults
    steps: list[ChatStep] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    _last_step: str = field(default="", init=False)
    _sent: Request = field(init=False)  # the next request only adds to it, or the provider refuses the model's thinking

    def run(self, max_steps: int) -> Ending:
        self._note(ChatStep(type="memory", text=self.prompt.memory))
        for notice in self.prompt.notices:
            self._note(ChatStep(type="notice", text=notice, is_error=True))
        ending, notice = _ENDINGS[run_loop(self, self._opening(), max_steps)]
        if notice:
            self._note(ChatStep(type="notice", text=notice, is_error=True))
        return ending

    def said(self, kind: str) -> str:
        return "\n\n".join(step.text for step in self.steps if step.type == kind)

    def ask(self, request: Request) -> Reply:
        reply = self._with_retries(request)
        if reply.stop is Stop.MALFORMED:  # asked the same, a model tends to answer the same
            self._note(ChatStep(type="notice", text="The model's output could not be read; asking again"))
            reply = self._with_retries(_with_hint(self._sent, instruction("malformed")))
        while reply.stop is Stop.CONTEXT_EXCEEDED and self._make_room():
            reply = self._with_retries(self._opening())
        if reply.thinking.strip():
            self._note(ChatStep(type="thinking", text=reply.thinking))
        if reply.text.strip():
            self._note(ChatStep(type="text", text=str(storable(reply.text))))
        return reply

    def follow(self, request: Request, reply: Reply, left: int) -> Request | None:
        if not reply.tool_uses and reply.stop is not Stop.PAUSE_TURN:
            return None
        # After the last step nobody would read a result, so its tools don't run.
        results = tuple(self._call(use, at) for at, use in enumerate(reply.tool_uses)) if left else ()
        self._last_step = instruction("last_step") if left == 1 else ""
        return continued(self._sent, reply, results, self._last_step)

    def _opening(self) -> Request:
        """A request with none of the model's replies in it. What tools have given so far is listed."""
        readable = self.results.lines()
        tools = (*self.toolkit.tools, read_tool()) if self.toolkit.tools or readable else ()
        system = self.toolkit.with_instructions(instruction("system"))
        request = Request(system, self.prompt.turns(readable), tools, show_thinking=True)
        called = any(step.type == "tool_result" for step in self.steps)
        return _with_hint(request, f"{instruction('begun_anew')} {self._last_step}".strip()) if called else request

    def _make_room(self) -> bool:
        if history := self.prompt.history:
            self.prompt = replace(self.prompt, history=history[(len(history) + 1) // 2 :])
            self._note(ChatStep(type="notice", text="The history is too long, so its older half was left out."))
        elif len(self._sent.turns) > 1:
            self._note(ChatStep(type="notice", text="The results are too long together, so they were only listed."))
        return bool(history) or len(self._sent.turns) > 1

    def _with_retries(self, request: Request) -> Reply:
        self._sent, failures = request, 0
        while True:
            try:
                reply = self.complete(request)
            except RefusedTool as error:
                if not self.toolkit.leave_out(error.tool):
                    raise
                self._note(ChatStep(type="notice", text=self.toolkit.notices[-1], is_error=True))
                self._sent = request = self._opening()
            except Unavailable as error:
                failures += 1
                if failures == TRIES or (wait := backoff(failures, self.retry_wait, error.retry_after)) > _LONGEST_WAIT:
                    advice = "Your message is kept; ask again in a while"
                    raise Unavailable(f"the model gave no answer: {error}. {advice}", error.retry_after) from None
                self._note(ChatStep(type="notice", text=f"{error}; trying again"))
                time.sleep(wait)
            else:
                self.usage = Usage(**{name: count + getattr(reply.usage, name) for name, count in self.usage})
                return reply

    def _call(self, use: ToolUse, at: int) -> ToolResult:
        if at >= MAX_CALLS_A_STEP:
            return ToolResult(use.id, f"not run: a step takes at most {MAX_CALLS_A_STEP} calls", True)
        call_id, is_read = self.turn_log.new_call_id(), use.name == READ
        name = READ if is_read else str(storable(self.toolkit.name_of(use.name)))[:200]
        step = ChatStep.model_validate(
            {"type": "tool_call", "call_id": call_id, "tool": name, "arguments": storable(use.arguments)}
        )
        self._note(step)
        run = self.results.read if is_read else self.toolkit.call
        returned = self.turn_log.run_call(call_id, ToolUse(use.id, name, step.arguments), run)
        text = returned.text if is_read else self.results.add(FinishedCall(call_id, name, step.arguments, returned))
        self._note(ChatStep(type="tool_result", call_id=call_id, tool=name, text=text, is_error=returned.is_error))
        return ToolResult(use.id, text, returned.is_error)

    def _note(self, step: ChatStep) -> None:
        self.steps.append(step)
        self.on_step(step)
