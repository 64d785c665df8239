"""What extraction does about failures: it waits them out, or finds the message that causes them."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from retold.agents.extraction.hosted import HostedExtractor
from retold.agents.extraction.hosted.dialogue import model_call
from retold.agents.extraction.window import LOOKBACK, Extraction, Extractor, Window
from retold.agents.memory import Memory
from retold.agents.models.failures import ServerError
from retold.agents.models.interface import Model, Reply, Request, Stop
from retold.agents.models.probing import HARMLESS
from retold.projections.queues.leases import Lease
from retold.projections.queues.pauses import MAX_WAIT, PauseNote, wait_after
from retold.schemas.errors import Misconfigured, RetoldError, Unavailable
from retold.streams.stages.extraction.budget import OverBudget
from retold.streams.stages.extraction.results import Result

log = logging.getLogger(__name__)

_FAILURES_BEFORE_PROBING = 3
_PROBES = 5  # a provider that fails at random blames a sound prompt less than once in 1,000


class Backoff:
    """A chat that keeps failing waits alone. The more that fail with no success between, the longer all wait."""

    def __init__(self, note: PauseNote | None) -> None:
        self.cause: RetoldError | None = None  # why the reader cannot go on just now
        self.paused_until = self._failed_at = 0.0
        self._note = note
        self._failures: dict[tuple[str, ...], int] = {}  # in a row, of each chat
        self._streak: set[tuple[str, ...]] = set()  # the chats that have failed since any succeeded

    def keeps_failing(self, lease: Lease) -> bool:
        return self._failures.get(lease[:3], 0) >= _FAILURES_BEFORE_PROBING

    def delay_after(self, lease: Lease, error: RetoldError) -> float:
        return _retry_after(error) or wait_after(self._failures.get(lease[:3], 0) + 1)

    def count(self, result: Result) -> None:
        chat = result.job.lease[:3]
        if result.error:
            self._failures[chat], self._failed_at = self._failures.get(chat, 0) + 1, time.monotonic()
            self._streak.add(chat)
        else:
            self._failures.pop(chat, None)
            self._streak.clear()

    def pause_or_resume(self, errors: Sequence[RetoldError]) -> None:
        """After some windows have been counted, with their errors."""
        if errors:
            others = len(self._streak) - 1
            self.pause(errors[0], max(map(_retry_after, errors)) or (wait_after(others) if others > 0 else 0))
        elif not isinstance(self.cause, OverBudget):
            self.cause = None
            if self._note and time.monotonic() > self._failed_at + 2 * MAX_WAIT:
                self._failures.clear()  # those chats have not failed again, so another reader has read them
            if self._note and not self._failures:
                self._note.clear()

    def pause(self, cause: RetoldError, seconds: float) -> None:
        if type(cause) is not type(self.cause):
            log.warning("Extraction pauses: %s", cause)
        self.cause, self.paused_until = cause, time.monotonic() + seconds
        if self._note:
            self._note.write(cause)


def _retry_after(error: RetoldError) -> float:
    return getattr(error, "retry_after", None) or 0


class _ProbingModel:
    """Rejects a request that gets a 500 every time, while the same one without anybody's words never does."""

    def __init__(self, model: Model, result: Result) -> None:
        self.provider, self.name, self.close = model.provider, model.name, model.close
        self._model, self._calls = model, result.extraction.model_calls

    def complete(self, request: Request) -> Reply:
        for _ in range(_PROBES):
            try:
                return self._model.complete(request)
            except ServerError:
                probe = self._model.complete(replace(request, turns=HARMLESS))  # in an outage, this raises
                self._calls.append(model_call(self._model, probe, batched=False))
        return Reply(stop=Stop.REJECTED)


def probing(extractor: HostedExtractor, result: Result) -> HostedExtractor:
    """For a window that keeps failing. The extractor narrows a rejected window down to the message."""
    return HostedExtractor(_ProbingModel(extractor.hosted, result))


def extract_isolating(extractor: Extractor, window: Window, memory: Memory, into: Extraction) -> None:
    """A message that the extractor breaks on becomes a dead letter, and the others are read."""
    try:
        extractor.extract(window, memory, into)
    except (Unavailable, Misconfigured):
        raise
    except Exception as error:
        messages = window.messages
        if len(messages) == 1:
            log.error("The extractor failed on message %r", messages[0].id, exc_info=error)
            into.failures[messages[0].id] = f"the extractor failed with {type(error).__name__}"
            return
        for message in messages:
            into.claims.pop(message.id, None)
        first, second = messages[: len(messages) // 2], messages[len(messages) // 2 :]
        extract_isolating(extractor, replace(window, messages=first), memory, into)
        earlier = (*window.earlier, *first)[-LOOKBACK:]
        roster = tuple({sender.id: sender for sender in (*window.roster, *(m.sender for m in first))}.values())
        replied_to = {message.id: message for message in (*window.earlier, *first)} | dict(window.replied_to)
        rest = replace(window, messages=second, earlier=earlier, roster=roster, replied_to=replied_to)
        extract_isolating(extractor, rest, memory, into)
