"""Operations that search the memory."""

import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Annotated

from pydantic import Field

from retold.agents.answering.answer import UNKNOWN, Answer, answer_from, request_for
from retold.agents.context import ONLY_THEIR_CHATS, context_text, tokens
from retold.agents.memory import Profile
from retold.agents.recall.hits import Filters, Recalled
from retold.features.arguments import AsOf, EntityName, Key, Query, Share, Since
from retold.features.operation import Call, Part, local
from retold.projections.db.database import Connection
from retold.projections.facts.entities import exactly, identities_of, the_one
from retold.projections.facts.memory import FOR_A_PROMPT
from retold.projections.facts.profiles import profiles
from retold.projections.queues.message_queue import unread_messages
from retold.projections.queues.presence import workers
from retold.projections.search import vectors
from retold.projections.search.recall import Search, SearchTools
from retold.projections.status import is_embedding
from retold.projections.visible import directory
from retold.projections.visible.directory import visible_profile
from retold.projections.visible.memory import VisibleMemory, memory_of
from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON
from retold.schemas.errors import InvalidInput
from retold.settings import DEFAULT_EMBEDDINGS
from retold.system import System

log = logging.getLogger(__name__)

RECALL = Part("Recall")
AllChats = Annotated[bool, Field(description="Read the whole space, other people's private chats too. For its owner")]
_NOTHING = Recalled(messages=[], facts=[])
_FOREIGN_SHARE = 0.85  # the default model reads only English, and sees little but letters in other scripts


class Context(Frozen):
    entity_id: str
    text: str
    tokens: int
    truncated: bool
    unread: int  # how far extraction lags: the space's messages that no extractor has read yet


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
    with call.system.database.snapshot() as connection:
        memory = memory_of(connection, call.space, call.viewer) if call.viewer else None
        if entity is not None and memory:
            filters = replace(filters, identities=directory.the_one(memory, entity).identities)
        elif entity is not None:
            entity_id = the_one(connection, call.space, entity).entity_id
            filters = replace(filters, identities=identities_of(connection, call.space, entity_id))
        return _search(call.system, connection, call.space, query, filters, keyword_share, memory).run(k)


def _search(
    system: System,
    connection: Connection,
    space: str,
    query: str,
    filters: Filters,
    share: float | None,
    memory: VisibleMemory | None,
) -> Search:
    if share is None:
        letters = [char for char in query if char.isalpha()]
        foreign = 2 * sum(char > "\u024f" for char in letters) > len(letters)
        share = _FOREIGN_SHARE if foreign and system.settings.embeddings == DEFAULT_EMBEDDINGS else 0.5
    tools = SearchTools(system.search_cache, system.embedder() if share < 1 else None, system.reranker, share)
    return Search(connection, space, query.encode(errors="replace").decode().replace("\0", " "), filters, tools, memory)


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
    Unless `all_chats` is set, name them exactly: by their id as a sender or an entity, their whole name or @handle.
    """
    system, space = call.system, call.space
    with system.database.snapshot() as connection:
        entity_id = the_one(connection, space, entity).entity_id if all_chats else exactly(connection, space, entity)
        memory = None if all_chats else memory_of(connection, space, entity_id)
        profile, found = profile_and_hits(system, connection, space, entity_id, entity, query, memory)
        unread = unread_messages(connection, space)
    text, truncated = context_text(profile, found, unread, max_tokens, if_empty="" if all_chats else ONLY_THEIR_CHATS)
    return Context(entity_id=profile.entity_id, text=text, tokens=tokens(text), truncated=truncated, unread=unread)


def profile_and_hits(
    system: System,
    connection: Connection,
    space: str,
    entity_id: str,
    name: str,
    query: str | None,
    memory: VisibleMemory | None,
) -> tuple[Profile, Recalled]:
    """What a context is written from: of one person's `memory`, or of the whole space. `name` is for a stranger."""
    options = replace(FOR_A_PROMPT, quotes=True)
    if memory:
        profile = visible_profile(memory, entity_id, options, name)
    else:
        known = profiles(connection, space, [entity_id], options)
        profile = known.get(entity_id) or Profile(entity_id=entity_id, name=name, kind=PERSON)
    return profile, _search(system, connection, space, query, Filters(), None, memory).run(10) if query else _NOTHING


@RECALL.route("POST /ask", example={"question": "Where does Ivan work?"})
def ask(call: Call, question: Query, *, as_of: AsOf | None = None) -> Answer:
    """Have the hosted model answer from the memory, citing messages. It spends money, so it needs the write scope."""
    if not question.strip():
        raise InvalidInput("the question is empty")
    caller = call.system.caller("ASK")
    found = recall.function(call, question, 20, as_of=as_of)
    if not (found.messages or found.facts):
        return UNKNOWN
    today = (as_of or datetime.now(UTC)).date()
    return answer_from(caller.complete(call.space, "ask", request_for(question, found, today)), found)


@local
def mend_embeddings(call: Call) -> None:
    """Says if search is going by keywords for want of vectors, and has them made in the background."""
    system, model = call.system, call.system.settings.embeddings
    if model is None:
        return log.info("Embeddings are off: searching by keywords alone")
    if system.embedder() is None:
        return None
    with system.database.connection() as connection:
        if not (left := sum(map(len, vectors.behind(connection, model, call.space_filter).values()))):
            return None
        if not (is_embedding(connection) or workers(connection, ["projection"])["projection"]):
            # By its address, so that it ends with an embedded database instead of starting that again.
            own = {"RETOLD_DATABASE_URL": system.database.address, "RETOLD_EMBEDDINGS": model}
            quiet = subprocess.DEVNULL
            command = [sys.executable, "-m", "retold", "embed"]
            subprocess.Popen(
                command, env=os.environ | own, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )
    return log.info("%s texts are being embedded in the background; until then, keywords alone find them", f"{left:,}")
