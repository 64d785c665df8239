"""The turns of one prompt: the model calls tools until it has only written."""

import re
from dataclasses import dataclass, field, replace

from retold.agents.extraction.hosted.instructions import last_turn_notice
from retold.agents.extraction.hosted.toolbox import READS, Toolbox
from retold.agents.extraction.window import ModelCall
from retold.agents.models.interface import Model, Reply, Request, Stop, Turn, UserTurn

MAX_TURNS = 5
_USABLE = (Stop.END_TURN, Stop.TOOL_USE, Stop.PAUSE_TURN)
_CALL_AS_TEXT = re.compile(
    r"""\A\s*(```\w*\s*)?[\[{]\s*["{]|<tool_call|\bcreate_(fact|relation|pending_entity)["']?\s*[(,{>]"""
)


@dataclass(slots=True)
class Dialogue:
    model: Model
    toolbox: Toolbox
    log: list[ModelCall]
    may_retry: bool = True
    _may_mend: bool = field(default=True, init=False)

    def hold(self, request: Request, first_reply: Reply | None = None) -> Stop:
        """`END_TURN` when the model is done, `PAUSE_TURN` if it ran out of turns, or else what went wrong."""
        for left in reversed(range(MAX_TURNS)):
            reply, first_reply = self._reply(request, first_reply), None
            if reply.stop not in _USABLE:
                return reply.stop
            results = self.toolbox.run(reply.tool_uses)
            read = any(use.name in READS for use in reply.tool_uses)
            unfinished = read or reply.stop is Stop.PAUSE_TURN
            bad = any(r.is_error and u.name not in READS for u, r in zip(reply.tool_uses, results, strict=True))
            if not (unfinished or (bad and self._may_mend and left)):
                return Stop.END_TURN
            self._may_mend &= not bad
            turns: tuple[Turn, ...] = (*request.turns, reply)
            if results:
                turns += (UserTurn(last_turn_notice() if left == 1 else "", results),)
            request = replace(request, turns=turns)
        return Stop.PAUSE_TURN

    def _reply(self, request: Request, given: Reply | None) -> Reply:
        reply = given or self.model.complete(request)
        # Servers without tool support let the model write its calls as text, which is not "nothing found".
        if reply.stop is Stop.END_TURN and not reply.tool_uses and _CALL_AS_TEXT.search(reply.text):
            reply = replace(reply, stop=Stop.MALFORMED)
        self.log.append(model_call(self.model, reply, batched=given is not None))
        if reply.stop is Stop.MALFORMED and self.may_retry:
            self.may_retry = False
            return self._reply(request, None)
        return reply


def model_call(model: Model, reply: Reply, *, batched: bool) -> ModelCall:
    return ModelCall(model.provider, model.name, reply.usage, reply.stop.value, batched)
