"""One call to a hosted model outside extraction: within the day's budget, and logged with its cost."""

import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from retold.agents.models.interface import EXPECTED_THINKING, Model, Reply, Request, Stop, UserTurn
from retold.agents.models.probing import complete_or_reject
from retold.projections.db.database import Database
from retold.projections.queues.pauses import PauseNote, wait_after
from retold.schemas import ids
from retold.schemas.errors import Misconfigured, Unavailable
from retold.schemas.events.calls import ModelCalled
from retold.schemas.events.envelope import Draft
from retold.schemas.usage import Usage
from retold.streams.runtime.store import Store
from retold.streams.stages.extraction.budget import Budget, OverBudget

log = logging.getLogger(__name__)

_EXPECTED_OUTPUT = 300


def expected_usage(request: Request) -> Usage:
    texts = [request.system, *(turn.text for turn in request.turns)]
    texts += (result.text for turn in request.turns if isinstance(turn, UserTurn) for result in turn.results)
    texts += (f"{tool.description}{tool.schema}" for tool in request.tools)
    output = _EXPECTED_OUTPUT + EXPECTED_THINKING[request.effort]
    return Usage(input_tokens=len("".join(texts).encode(errors="replace")) // 4, output_tokens=output)


@dataclass(frozen=True)
class Caller:
    store: Store
    model: Model
    budget: Budget

    def complete(self, space: str, stage: str, request: Request) -> Reply:
        model, price = self.model, self.budget.prices.of(self.model.name)
        estimate = price.cost(expected_usage(request))
        with self.store.database.connection() as connection:
            self.budget.check(connection, estimate)
        reply = model.complete(request)
        self.budget.pay(cost := price.cost(reply.usage), estimate)
        if reply.stop is Stop.MAX_TOKENS:
            log.warning("A reply of %s for %s ran past the limit on output, and is paid for", model.name, stage)
        called = ModelCalled(
            session=stage,
            stage=stage,
            provider=model.provider,
            model=model.name,
            stop_reason=reply.stop,
            usage=reply.usage,
            cost=cost,
        )
        with self.store.commit() as commit:
            commit.emit(Draft(space, ids.digest(space, stage, secrets.token_hex(12)), called))
        return reply

    def complete_or_reject(self, space: str, stage: str, request: Request) -> Reply:
        """For background work, which would otherwise send a prompt that the provider rejects again for ever."""
        return complete_or_reject(partial(self.complete, space, stage), request)


class PausingTask:
    """Runs a worker's task that may call a model. After a failure it notes why, and tries less and less often."""

    def __init__(self, database: Database, task: str, step: Callable[[], bool]) -> None:
        self._step, self._note = step, PauseNote(database, task)
        self._failures, self._retry_at = 0, 0.0

    def step(self) -> bool:
        if time.monotonic() < self._retry_at:
            return False
        try:
            more = self._step()
        except (Misconfigured, OverBudget, Unavailable) as error:
            if not self._failures:
                log.warning("Summarising waits: %s", error)
            self._failures += 1
            self._retry_at = time.monotonic() + (getattr(error, "retry_after", None) or wait_after(self._failures))
            self._note.write(error)
            return False
        self._failures = 0
        self._note.clear()
        return more
