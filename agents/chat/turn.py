"""One turn of a chat: the model calls tools in steps, until it calls none."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache
from importlib.resources import files
from itertools import groupby
from typing import Protocol

from retold.agents.chat.bibliography import with_attachment
from retold.agents.chat.shapes import ChatArtifact, ChatStep, Ending, HistoryMessage
from retold.agents.chat.tools import Toolkit, ToolOutput
from retold.agents.intake import storable
from retold.agents.memory_text import literal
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

    def turns(self) -> tuple[Turn, ...]:
        """They start with the user and alternate, as some servers demand."""
        lines = [f"Today is {self.today}. The user is {literal(self.sender_name)}.", self.memory, *self.notices]
        context = "\n".join(filter(None, lines)).replace("</context", r"<\/context")
        said = [(turn.role, turn.content) for turn in self.history if turn.role != "tool" and turn.content.strip()]
        said.append(("user", f"<context>\n{context}\n</context>\n\n{self.message}"))
        if said[0][0] != "user":
            said.insert(0, ("user", "(The chat begins.)"))
        runs = ((role, "\n\n".join(text for _, text in run)) for role, run in groupby(said, lambda pair: pair[0]))
        return tuple(UserTurn(text) if role == "user" else Reply(text) for role, text in runs)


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
    steps: list[ChatStep] = field(default_factory=list)
    artifacts: list[ChatArtifact] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    _opened: int = field(default=0, init=False)  # how many turns the first request had

    def run(self, max_steps: int) -> Ending:
        self._note(ChatStep(type="memory", text=self.prompt.memory))
        for notice in self.prompt.notices:
            self._note(ChatStep(type="notice", text=notice, is_error=True))
        request = Request(instruction("system"), self.prompt.turns(), self.toolkit.tools, show_thinking=True)
        self._opened = len(request.turns)
        ending, notice = _ENDINGS[run_loop(self, request, max_steps)]
        if notice:
            self._note(ChatStep(type="notice", text=notice, is_error=True))
        return ending

    def said(self, kind: str) -> str:
        return "\n\n".join(step.text for step in self.steps if step.type == kind)

    def ask(self, request: Request) -> Reply:
        reply = self._with_retries(request)
        if reply.stop is Stop.MALFORMED:
            self._note(ChatStep(type="notice", text="The model's output could not be read; asking again"))
            reply = self._with_retries(request, instruction("malformed"))
        while reply.stop is Stop.CONTEXT_EXCEEDED and (history := self.prompt.history):
            self.prompt = replace(self.prompt, history=history[(len(history) + 1) // 2 :])
            self._note(ChatStep(type="notice", text="The history is too long, so its older half was left out."))
            reply = self._with_retries(request)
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
        return continued(request, reply, results, instruction("last_step") if left == 1 else "")

    def _with_retries(self, request: Request, hint: str = "") -> Reply:
        *earlier, last = (*self.prompt.turns(), *request.turns[self._opened :])
        if hint and isinstance(last, UserTurn):  # asked the same, a model tends to answer the same
            last = replace(last, text=f"{last.text}\n\n{hint}".lstrip())
        request, failures = replace(request, turns=(*earlier, last)), 0
        while True:
            try:
                reply = self.complete(request)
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
        call_id, name = self.turn_log.new_call_id(), str(storable(self.toolkit.name_of(use.name)))[:200]
        step = ChatStep.model_validate(
            {"type": "tool_call", "call_id": call_id, "tool": name, "arguments": storable(use.arguments)}
        )
        self._note(step)
        returned = self.turn_log.run_call(call_id, ToolUse(use.id, name, step.arguments), self.toolkit.call)
        for attachment in returned.attachments:
            self.artifacts = with_attachment(self.artifacts, attachment, call_id)
        self._note(
            ChatStep(type="tool_result", call_id=call_id, tool=name, text=returned.text, is_error=returned.is_error)
        )
        return ToolResult(use.id, returned.text, returned.is_error)

    def _note(self, step: ChatStep) -> None:
        self.steps.append(step)
        self.on_step(step)
