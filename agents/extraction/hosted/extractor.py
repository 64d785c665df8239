"""Extracts a window with a hosted model, in smaller parts where the whole fails."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import cache
from itertools import zip_longest

import orjson

from retold.agents.extraction.hosted.conversations import conversations, evidence, is_worth_reading
from retold.agents.extraction.hosted.dialogue import MAX_TURNS, ExtractionTurns, model_call
from retold.agents.extraction.hosted.instructions import tools
from retold.agents.extraction.hosted.memory_lines import stems
from retold.agents.extraction.hosted.prompt import Prepared, prepare
from retold.agents.extraction.hosted.refs import Refs
from retold.agents.extraction.hosted.tool_runner import ToolRunner
from retold.agents.extraction.hosted.window_memory import WindowMemory
from retold.agents.extraction.hosted.writes import mentions_in
from retold.agents.extraction.window import LOOKBACK, Extraction, Message, Window
from retold.agents.memory import Memory
from retold.agents.models.interface import EXPECTED_THINKING, Model, Reply, Stop
from retold.schemas.claims import Claim, FactClaim, ItemClaim, NameClaim
from retold.schemas.usage import Usage

WINDOW_SIZE = 80
BYTES_A_TOKEN = 4
# A guess at the output: a few tokens for each message, and more for a long one, which has more to tell.
_OUTPUT_A_MESSAGE, _BYTES_AN_OUTPUT_TOKEN, _MOST_OUTPUT = 8, 10, 200
_FAILURES = {
    Stop.MAX_TOKENS: "the model's answer to this message alone ran past its output limit",
    Stop.CONTEXT_EXCEEDED: "this message alone is too long for the model's context",
    Stop.REFUSAL: "the model refused to read this message",
    Stop.MALFORMED: "the model's output for this message stayed malformed",
    Stop.REJECTED: "the provider rejected each request with this message, and took one without it",
    Stop.PAUSE_TURN: f"the model had not finished after {MAX_TURNS} turns",
}


class HostedExtractor:
    def __init__(self, model: Model, *, window_size: int = WINDOW_SIZE, concurrency: int = 16) -> None:
        self.hosted = model
        self.name = model.provider
        self.model = model.name
        self.window_size = window_size
        self.concurrency = concurrency

    @staticmethod
    def prepare(window: Window, memory: Memory) -> list[Prepared]:
        """The first request of each conversation that is worth one."""
        return [prepare(part, WindowMemory(part, memory)) for part in conversations(window) if is_worth_reading(part)]

    @staticmethod
    def estimate(window: Window, memory: Memory, learnt: int = 0) -> list[Usage]:
        """Each usual call, with its prefix as written to the cache. It needs no model, and so no key.

        `learnt` is how many characters of memory will have come from windows that are yet to be read.
        """
        calls = []
        for part in filter(is_worth_reading, conversations(window)):
            prepared = prepare(part, WindowMemory(part, memory))
            lengths = (len(message.text.encode()) // _BYTES_AN_OUTPUT_TOKEN for message in evidence(part))
            usage = Usage(
                input_tokens=(len(orjson.dumps(prepared.prompt)) + min(learnt, prepared.spare)) // BYTES_A_TOKEN,
                cache_write_tokens=(_size_of_tools() + len(orjson.dumps(prepared.system))) // BYTES_A_TOKEN,
                output_tokens=EXPECTED_THINKING["low"]
                + sum(min(_OUTPUT_A_MESSAGE + length, _MOST_OUTPUT) for length in lengths),
            )
            calls.append(usage)
        return calls

    def extract(
        self,
        window: Window,
        memory: Memory,
        into: Extraction,
        prepared: Sequence[Prepared] = (),
        replies: Sequence[Reply | None] = (),
    ) -> None:
        """`replies` are a batch's answers to the `prepared` requests. If this raises, `into` gets only calls."""
        parts, answered = conversations(window), {}
        for request, reply in zip_longest(prepared, replies):
            at = next((at for at, part in enumerate(parts) if request and request.fits(part)), None)
            if reply and at is not None:
                answered[at] = request, reply
            elif reply:  # after an edit or a deletion the old prompt must not be sent again, but it was paid for
                into.model_calls.append(model_call(self.hosted, reply, batched=True))
        jobs = [_Job(self.hosted, part, memory, into) for part in parts]
        for at, job in enumerate(jobs):
            job.extract(parts[at], *answered.get(at, ()))
        for job in jobs:
            into.claims.update(job.claims)
            into.failures.update(job.failures)
            into.audiences.update(job.audiences)


class _Job:
    def __init__(self, model: Model, window: Window, memory: Memory, into: Extraction) -> None:
        self.claims: dict[str, list[Claim]] = {}
        self.failures: dict[str, str] = {}
        self.audiences: dict[str, tuple[str, ...]] = {}
        self._model, self._into, self._memory = model, into, WindowMemory(window, memory, self.claims)
        self._may_retry = True  # once for the whole window: each split is another try already

    def extract(self, window: Window, prepared: Prepared | None = None, reply: Reply | None = None) -> None:
        if not (reply or is_worth_reading(window)):
            return
        prepared = prepared or prepare(window, self._memory)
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
            self.failures.update((m.id, _FAILURES[stop]) for m in evidence(window) if m.id not in self.claims)

    def _ask(self, window: Window, prepared: Prepared, reply: Reply | None) -> Stop:
        refs = Refs(window.space, prepared.referents, prepared.items)
        runner = ToolRunner(window, self._memory, refs, self._into.tool_calls)
        turns = ExtractionTurns(self._model, runner, self._into.model_calls, self._may_retry)
        stop = turns.run(prepared.request, reply)
        self._may_retry = turns.may_retry
        if stop in (Stop.END_TURN, Stop.PAUSE_TURN):
            self.claims.update(claims := runner.writes.claims())
            if remembered := runner.remembered | prepared.remembered:
                audience = prepared.audience or (self._memory.visible.audience if runner.remembered else ())
                self.audiences.update(dict.fromkeys(_copying(window, claims, remembered) if audience else (), audience))
        return stop

    def _split(self, window: Window, stop: Stop) -> None:
        middle = len(window.messages) // 2
        # A refused message may be among the earlier ones, where it would get every part refused.
        before: tuple[Message, ...] = () if stop in (Stop.REFUSAL, Stop.REJECTED) else window.earlier
        targets = {message.id: message for message in (*window.replied_to.values(), *window.earlier, *window.messages)}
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


def _copying(window: Window, found: Mapping[str, list[Claim]], remembered: Set[str]) -> list[str]:
    """The messages whose claims have a word that the memory showed, and that the chat did not."""
    messages = (*window.replied_to.values(), *window.earlier, *window.messages)
    said = [*(f"{message.sender.name} {message.text}" for message in messages), *(one.name for one in window.roster)]
    foreign = remembered - stems(" ".join(said)).keys()
    return [key for key, claims in found.items() if not foreign.isdisjoint(stems(" ".join(map(_words, claims))))]


def _words(claim: Claim) -> str:
    """Those that the model wrote. A name that stands for an entity's id is left out when a person's view is made."""
    written = [mention.name for mention in mentions_in(claim) if not (mention.id or mention.entity_id)]
    match claim:
        case FactClaim():
            written.append(claim.value)
        case ItemClaim():
            written += [claim.text, *map(str, claim.properties.values())]
        case NameClaim():
            written += claim.subject.aliases
    return " ".join(filter(None, written))


@cache
def _size_of_tools() -> int:
    return len(orjson.dumps(tools()))
