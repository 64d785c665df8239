"""How a turn of the chat went, as it is kept for reading the chat again."""

import orjson
from pydantic import Field

from retold.agents.chat.shapes import ChatArtifact, ChatStep, Ending
from retold.schemas.base import Frozen
from retold.schemas.problems import Problem
from retold.schemas.storable import storable
from retold.schemas.usage import Usage

MAX_BYTES = 600 * 1024  # with the ids of what the model was shown, it must fit in one event


class TurnOutcome(Frozen):
    """With neither `stop` nor `error`, the client left before the answer."""

    steps: list[ChatStep]
    artifacts: list[ChatArtifact]
    stop: Ending | None = None
    error: Problem | None = None
    reply_id: str | None = None
    provider: str
    model: str
    usage: Usage
    cost: float = Field(description="In US dollars")

    def said(self, kind: str) -> str:
        return "\n\n".join(step.text for step in self.steps if step.type == kind)

    def fitted(self) -> "TurnOutcome":
        """The largest artifacts go first, and then the ends of the longest steps. A notice says so."""
        whole = [step.model_copy(update={"text": storable(step.text)}) for step in self.steps]
        room = MAX_BYTES - sum(map(_size, whole))
        left_out = []
        for artifact in sorted(self.artifacts, key=_size):
            if (room := room - _size(artifact) - 1) < 0:
                left_out.append(artifact)
        steps, longest = whole, MAX_BYTES
        while longest and sum(map(_size, steps)) > MAX_BYTES:
            longest //= 2
            steps = [_shortened(step, longest) for step in whole]
        lost = [f"“{artifact.title[:80]}”" for artifact in left_out[:10]]
        lost += [f"{len(left_out) - 10} more artifacts"] * (len(left_out) > 10)
        lost += ["the ends of long steps"] * (steps is not whole)
        notices = [ChatStep(type="notice", text=f"Too large to keep: {', '.join(lost)}.")] if lost else []
        kept = [artifact for artifact in self.artifacts if artifact not in left_out]
        error = self.error and self.error.model_copy(update={"detail": storable(self.error.detail[:2000])})
        return self.model_copy(update={"steps": [*steps, *notices], "artifacts": kept, "error": error})


def _size(part: Frozen) -> int:
    return len(part.model_dump_json().encode())


def _shortened(step: ChatStep, longest: int) -> ChatStep:
    arguments = step.arguments if len(orjson.dumps(step.arguments)) <= longest else None
    return step.model_copy(update={"text": step.text[:longest], "arguments": arguments})
