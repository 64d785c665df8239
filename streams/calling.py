"""One call to a hosted model outside extraction: within the day's budget, and logged with its cost."""

import secrets
from dataclasses import dataclass

from retold.agents.models.interface import Model, Reply, Request, UserTurn
from retold.schemas import ids
from retold.schemas.events.calls import ModelCalled
from retold.schemas.events.envelope import Draft
from retold.schemas.usage import Usage
from retold.streams.extraction.budget import Budget
from retold.streams.store import Store

_EXPECTED_OUTPUT = 300


@dataclass(frozen=True)
class Caller:
    store: Store
    model: Model
    budget: Budget

    def complete(self, space: str, stage: str, request: Request) -> Reply:
        model, price = self.model, self.budget.prices.of(self.model.name)
        texts = [request.system, *(turn.text for turn in request.turns if isinstance(turn, UserTurn))]
        estimate = price.cost(Usage(input_tokens=len("".join(texts).encode()) // 4, output_tokens=_EXPECTED_OUTPUT))
        with self.store.database.connection() as connection:
            self.budget.check(connection, estimate)
        reply = model.complete(request)
        self.budget.pay(cost := price.cost(reply.usage), estimate)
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
