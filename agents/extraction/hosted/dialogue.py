"""The turns of one prompt: the model calls tools until it has only written."""

import re
from dataclasses import dataclass, field, replace

from retold.agents.extraction.hosted.instructions import last_turn_notice
from retold.agents.extraction.hosted.tool_runner import READS, ToolRunner
from retold.agents.extraction.window import ModelCall
from retold.agents.models.interface import Model, Reply, Request, Stop
from retold.agents.models.probing import complete_or_reject
from retold.agents.tool_loop import continued, run_loop

MAX_TURNS = 5
_CALL_AS_TEXT = re.compile(
    r"""\A\s*(```\w*\s*)?[\[{]\s*["{]|<tool_call|\brecord(["']\s*,|\s*\(\s*[{\w]+["=]|>)|"findings"\s*:"""
)


@dataclass(slots=True)
class ExtractionTurns:
    model: Model
    runner: ToolRunner
    log: list[ModelCall]
    may_retry: bool = True
    _may_correct: bool = field(default=True, init=False)
    _given: Reply | None = field(default=None, init=False)  # a batch's answer to the first request

    def run(self, request: Request, first_reply: Reply | None = None) -> Stop:
        self._given = first_reply
        return run_loop(self, request, MAX_TURNS)

    def ask(self, request: Request) -> Reply:
        given, self._given = self._given, None
        return self._reply(request, given)

    def follow(self, request: Request, reply: Reply, left: int) -> Request | None:
        results = self.runner.run(reply.tool_uses)
        read = any(use.name in READS for use in reply.tool_uses)
        unfinished = read or reply.stop is Stop.PAUSE_TURN
        bad = any(r.is_error and u.name not in READS for u, r in zip(reply.tool_uses, results, strict=True))
        if not (unfinished or (bad and self._may_correct and left)):
            return None
        self._may_correct &= not bad
        return continued(request, reply, results, last_turn_notice() if left == 1 else "")

    def _reply(self, request: Request, given: Reply | None) -> Reply:
        reply = self._logged(given, batched=True) if given else complete_or_reject(self._complete, request)
        if reply.stop is Stop.MALFORMED and self.may_retry:
            self.may_retry = False
            return self._reply(request, None)
        return reply

    def _complete(self, request: Request) -> Reply:
        return self._logged(self.model.complete(request), batched=False)

    def _logged(self, reply: Reply, *, batched: bool) -> Reply:
        # Servers without tool support let the model write its calls as text, which is not "nothing found".
        if reply.stop is Stop.END_TURN and not reply.tool_uses and _CALL_AS_TEXT.search(reply.text):
            reply = replace(reply, stop=Stop.MALFORMED)
        self.log.append(model_call(self.model, reply, batched=batched))
        return reply


def model_call(model: Model, reply: Reply, *, batched: bool) -> ModelCall:
    return ModelCall(model.provider, model.name, reply.usage, reply.stop.value, batched)
