"""Extracts a window with a hosted model, in smaller parts where the whole fails."""

from dataclasses import dataclass, field, replace
from functools import cache

import orjson

from retold.agents.extraction.hosted.dialogue import MAX_TURNS, ExtractionTurns, model_call
from retold.agents.extraction.hosted.prompt import Prepared, context_of, prepare, tools
from retold.agents.extraction.hosted.refs import Refs
from retold.agents.extraction.hosted.tool_runner import ToolRunner
from retold.agents.extraction.window import LOOKBACK, Extraction, Message, Window
from retold.agents.memory import Memory
from retold.agents.models.interface import Model, Reply, Stop
from retold.schemas.claims import Claim
from retold.schemas.usage import Usage

WINDOW_SIZE = 60
BYTES_A_TOKEN = 4
OUTPUT_TOKENS_A_MESSAGE = 40  # a guess: one tool call for every other message
_FAILURES = {
    Stop.MAX_TOKENS: "the model's answer to this message alone ran past its output limit",
    Stop.CONTEXT_EXCEEDED: "this message alone is too long for the model's context",
    Stop.REFUSAL: "the model refused to read this message",
    Stop.MALFORMED: "the model's output for this message stayed malformed",
    Stop.REJECTED: "the provider rejected each request with this message, and took one without it",
    Stop.PAUSE_TURN: f"the model had not finished after {MAX_TURNS} turns",
}


class HostedExtractor:
    prepare = staticmethod(prepare)

    def __init__(self, model: Model, *, window_size: int = WINDOW_SIZE, concurrency: int = 16) -> None:
        self.hosted = model
        self.name = model.provider
        self.model = model.name
        self.window_size = window_size
        self.concurrency = concurrency

    @staticmethod
    def estimate(window: Window, memory: Memory) -> Usage:
        """The usual single call, with nothing cached. It needs no model, and so no key."""
        if not (evidence := _evidence(window)):
            return Usage()
        prepared = prepare(window, memory)
        size = _size_of_tools() + len(prepared.system.encode()) + len(prepared.prompt.encode())
        return Usage(input_tokens=size // BYTES_A_TOKEN, output_tokens=OUTPUT_TOKENS_A_MESSAGE * len(evidence))

    def extract(
        self,
        window: Window,
        memory: Memory,
        into: Extraction,
        prepared: Prepared | None = None,
        first_reply: Reply | None = None,
    ) -> None:
        """`first_reply` is a batch's answer to `prepared.request`. If this raises, `into` gets only calls."""
        if first_reply and not prepared:
            raise ValueError("a reply can be read only with the prepared request that it answers")
        if not (prepared and prepared.fits(window)):
            # After an edit or a deletion the old prompt must not be sent again, but its reply was paid for.
            if first_reply:
                into.model_calls.append(model_call(self.hosted, first_reply, batched=True))
            prepared = first_reply = None
        job = _Job(self.hosted, memory, into)
        job.extract(window, prepared, first_reply)
        into.claims.update(job.claims)
        into.failures.update(job.failures)


@dataclass(slots=True)
class _Job:
    model: Model
    memory: Memory
    into: Extraction
    claims: dict[str, list[Claim]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    may_retry: bool = True  # once for the whole window: each split is another try already

    def extract(self, window: Window, prepared: Prepared | None = None, reply: Reply | None = None) -> None:
        if not (_evidence(window) or reply):
            return
        latest = [claim for claims in self.claims.values() for claim in claims]
        prepared = prepared or prepare(window, self.memory, latest)
        stop = self._ask(window, prepared, reply)
        if stop not in (Stop.END_TURN, Stop.PAUSE_TURN) and len(window.messages) > 1:
            self._split(window, stop)
            return
        if stop in (Stop.REFUSAL, Stop.REJECTED, Stop.CONTEXT_EXCEEDED):
            # The cause may lie in what came with the message.
            alone = replace(window, earlier=(), replied_to={}, roster=())
            if (bare := prepare(alone, None)).prompt != prepared.prompt:
                stop = self._ask(alone, bare, None)
        if stop is not Stop.END_TURN:
            self.failures.update((m.id, _FAILURES[stop]) for m in _evidence(window) if m.id not in self.claims)

    def _ask(self, window: Window, prepared: Prepared, reply: Reply | None) -> Stop:
        runner = ToolRunner(window, self.memory, Refs(window.space, prepared.referents), self.into.tool_calls)
        turns = ExtractionTurns(self.model, runner, self.into.model_calls, self.may_retry)
        stop = turns.run(prepared.request, reply)
        self.may_retry = turns.may_retry
        if stop in (Stop.END_TURN, Stop.PAUSE_TURN):
            self.claims.update(runner.writes.claims())
        return stop

    def _split(self, window: Window, stop: Stop) -> None:
        middle = len(window.messages) // 2
        # A refused message may be among the earlier ones, where it would get every part refused.
        before: tuple[Message, ...] = () if stop in (Stop.REFUSAL, Stop.REJECTED) else window.earlier
        targets = {message.id: message for message in (*context_of(window), *window.messages)}
        roster = {sender.id: sender for sender in (*(m.sender for m in targets.values()), *window.roster)}
        for part in (window.messages[:middle], window.messages[middle:]):
            self.extract(
                replace(
                    window,
                    messages=part,
                    earlier=tuple(m for m in before if m.id not in self.failures)[-LOOKBACK:],
                    replied_to={key: m for key, m in targets.items() if key not in self.failures},
                    roster=tuple(roster.values()),
                )
            )
            before += part


def _evidence(window: Window) -> list[Message]:
    return [message for message in window.messages if message.sender.role == "user" and message.text.strip()]


@cache
def _size_of_tools() -> int:
    return len(orjson.dumps(tools()))
