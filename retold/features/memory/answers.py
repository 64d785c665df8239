"""Has the hosted model answer a question from the memory."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from retold.agents.answering.answer import Answer, answer
from retold.agents.models.interface import Reply, Request
from retold.agents.recall.hits import Exchange, Filters, Found
from retold.features.arguments import AsOf, Query, UserId
from retold.features.memory.search import RECALL, for_a_prompt, search
from retold.features.memory.viewers import View, for_user
from retold.features.operation import Call
from retold.schemas.errors import InvalidInput

_HITS = 50


@RECALL.route("POST /ask", example={"question": "Where does Ivan work?"})
def ask(call: Call, question: Query, *, user_id: UserId | None = None, as_of: AsOf | None = None) -> Answer:
    """Have the hosted model answer from the memory, citing messages. It spends money, so it needs the write scope."""
    if not question.strip():
        raise InvalidInput("the question is empty")
    complete = partial(call.system.caller("ASK").complete, call.space, "ask")
    return answer_with(for_user(call, user_id), question, as_of, complete)


def answer_with(call: Call, question: str, as_of: datetime | None, complete: Callable[[Request], Reply]) -> Answer:
    def find(query: str) -> Found:
        with call.system.database.snapshot() as connection:
            view = View(connection, call)
            found = for_a_prompt(view, search(call.system, view, query, Filters(as_of=as_of)).run(_HITS))
        # A neighbour may have been said, or edited, after that time.
        return replace(found, exchanges=[Exchange(one.hit) for one in found.exchanges]) if as_of else found

    return answer(question, (as_of or datetime.now(UTC)).date(), find, complete)
