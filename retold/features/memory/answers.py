"""Has the hosted model answer a question from the memory."""

from datetime import UTC, datetime
from functools import partial

from retold.agents.answering.answer import Answer, Found, answer
from retold.agents.recall.hits import Exchange, Filters
from retold.features.arguments import AsOf, Query, UserId
from retold.features.memory.search import RECALL, exchanges_of, search
from retold.features.memory.viewers import View
from retold.features.operation import Call
from retold.schemas.errors import InvalidInput

_HITS = 50


@RECALL.route("POST /ask", example={"question": "Where does Ivan work?"})
def ask(call: Call, question: Query, *, user_id: UserId | None = None, as_of: AsOf | None = None) -> Answer:
    """Have the hosted model answer from the memory, citing messages. It spends money, so it needs the write scope."""
    if not question.strip():
        raise InvalidInput("the question is empty")
    caller = call.system.caller("ASK")

    def find(query: str) -> Found:
        with call.system.database.snapshot() as connection:
            view = View(connection, call, user_id)
            found = search(call.system, view, query, Filters(as_of=as_of)).run(_HITS)
            exchanges = exchanges_of(view, found)
        # A neighbour may have been said, or edited, after that time.
        return Found([Exchange(one.hit) for one in exchanges] if as_of else exchanges, found.facts, found.items)

    return answer(question, (as_of or datetime.now(UTC)).date(), find, partial(caller.complete, call.space, "ask"))
