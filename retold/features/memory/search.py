"""Operations that search the memory."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from retold.agents.answering.answer import Answer
from retold.agents.recall.hits import Filters, Recalled
from retold.features.arguments import AsOf, EntityName, Key, Query, Share, Since
from retold.features.memory import recall as recalling
from retold.features.memory.recall import Context
from retold.features.operation import Call, Part

RECALL = Part("Recall")
AllChats = Annotated[bool, Field(description="Read the whole space, other people's private chats too. For its owner")]


@RECALL.route("GET /recall", example={"query": "where did we stay in Lisbon", "k": 5})
def recall(
    call: Call,
    query: Query,
    k: Annotated[int, Field(ge=1, le=200, description="The most messages, and the most facts")] = 10,
    *,
    entity: EntityName | None = None,
    chats: Annotated[Sequence[Key], Field(max_length=100)] = (),
    since: Since | None = None,
    until: Annotated[Since | None, Field(description="Only what was said before this")] = None,
    as_of: AsOf | None = None,
    keyword_share: Annotated[Share | None, Field(description="1 is keywords alone, and 0 meaning alone")] = None,
) -> Recalled:
    """Find the messages and facts that bear on a question, best first."""
    filters = Filters(chats=list(chats) or None, since=since, until=until, as_of=as_of)
    return recalling.recall(
        call.system, call.space, query, k, filters, entity=entity, keyword_share=keyword_share, viewer=call.viewer
    )


@RECALL.route("GET /context", example={"entity": "Ivan", "query": "dinner ideas", "max_tokens": 400})
def context(
    call: Call,
    entity: EntityName,
    query: Query | None = None,
    *,
    max_tokens: Annotated[int, Field(ge=50, le=100_000)] = 1000,
    all_chats: AllChats = False,
) -> Context:
    """Get text for a prompt: what to know of someone before answering them, within a budget.

    It comes only from the chats in which they have written, and from stated facts.
    """
    return recalling.context(call.system, call.space, entity, query, max_tokens, all_chats=all_chats)


@RECALL.route("POST /ask", example={"question": "Where does Ivan work?"})
def ask(call: Call, question: Query, *, as_of: AsOf | None = None) -> Answer:
    """Have the hosted model answer from the memory, citing messages. It spends money, so it needs the write scope."""
    return recalling.ask(call.system, call.space, question, Filters(as_of=as_of))
