"""Search, and what is built on it: context for a prompt, and an answer by a hosted model."""

import logging
import os
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

from retold.agents.answering.answer import UNKNOWN, Answer, answer_from, request_for
from retold.agents.context import ONLY_THEIR_CHATS, context_text, tokens
from retold.agents.memory import Profile
from retold.agents.recall.hits import Filters, Recalled
from retold.projections.db.database import Connection, Lock, column, scalar
from retold.projections.facts.entities import the_one
from retold.projections.facts.memory import FOR_A_PROMPT
from retold.projections.facts.profiles import profiles
from retold.projections.search import vectors
from retold.projections.search.recall import Means, Search
from retold.projections.visible import directory
from retold.projections.visible.memory import VisibleMemory, memory_of
from retold.projections.visible.profiles import visible_profile
from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON
from retold.schemas.errors import InvalidInput
from retold.settings import DEFAULT_EMBEDDINGS
from retold.streams.runtime.presence import workers
from retold.streams.stages.extraction.queue import unread_messages
from retold.system import System

log = logging.getLogger(__name__)

_NOTHING = Recalled(messages=[], facts=[])
_FOREIGN_SHARE = 0.85  # the default model reads only English, and sees little but letters in other scripts


class Context(Frozen):
    entity_id: str
    text: str
    tokens: int
    truncated: bool
    unread: int  # how far extraction lags: the space's messages that no extractor has read yet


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
    means = Means(system.cards, system.embedder() if share < 1 else None, system.reranker, share)
    return Search(connection, space, query.encode(errors="replace").decode().replace("\0", " "), filters, means, memory)


def recall(
    system: System,
    space: str,
    query: str,
    count: int = 10,
    filters: Filters | None = None,
    *,
    entity: str | None = None,
    keyword_share: float | None = None,
    viewer: str | None = None,
) -> Recalled:
    """`keyword_share` weighs keywords against meaning: 1 is keywords alone, and 0 meaning alone.

    With a `viewer`, which is an entity's id, it finds only what that person may see.
    """
    filters = filters or Filters()
    with system.database.snapshot() as connection:
        memory = memory_of(connection, space, viewer) if viewer else None
        if entity is not None and memory:
            filters = replace(filters, identities=directory.the_one(memory, entity).identities)
        elif entity is not None:
            cluster = "SELECT entity_id FROM entities WHERE space = %s AND root_id = %s"
            identities = column(connection, cluster, space, the_one(connection, space, entity).entity_id)
            filters = replace(filters, identities=identities)
        return _search(system, connection, space, query, filters, keyword_share, memory).run(count)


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
    lens = replace(FOR_A_PROMPT, quotes=True)
    if memory:
        profile = visible_profile(memory, entity_id, lens, name)
    else:
        known = profiles(connection, space, [entity_id], lens)
        profile = known.get(entity_id) or Profile(entity_id=entity_id, name=name, kind=PERSON)
    return profile, _search(system, connection, space, query, Filters(), None, memory).run(10) if query else _NOTHING


def context(
    system: System, space: str, name: str, query: str | None = None, max_tokens: int = 1000, *, all_chats: bool = False
) -> Context:
    with system.database.snapshot() as connection:
        entity_id = the_one(connection, space, name).entity_id
        memory = None if all_chats else memory_of(connection, space, entity_id)
        profile, found = profile_and_hits(system, connection, space, entity_id, name, query, memory)
        unread = unread_messages(connection, space)
    text, truncated = context_text(profile, found, unread, max_tokens, if_empty="" if all_chats else ONLY_THEIR_CHATS)
    return Context(entity_id=entity_id, text=text, tokens=tokens(text), truncated=truncated, unread=unread)


def ask(system: System, space: str, question: str, filters: Filters | None = None) -> Answer:
    if not question.strip():
        raise InvalidInput("the question is empty")
    caller = system.caller("ASK")
    found = recall(system, space, question, 20, filters)
    if not (found.messages or found.facts):
        return UNKNOWN
    today = (filters and filters.as_of) or datetime.now(UTC)
    return answer_from(caller.complete(space, "ask", request_for(question, found, today.date())), found)


def mend_embeddings(system: System, space: str | None) -> None:
    """Says if search is going by keywords for want of vectors, and has them made in the background."""
    model = system.settings.embeddings
    if model is None:
        return log.info("Embeddings are off: searching by keywords alone")
    if system.embedder() is None:
        return None
    with system.database.connection() as connection:
        if not (left := sum(map(len, vectors.behind(connection, model, space).values()))):
            return None
        busy = scalar(connection, f"SELECT true FROM pg_locks WHERE classid = {Lock.EMBEDDING:d}")
        if not (busy or workers(connection, ["projection"])["projection"]):
            # By its address, so that it ends with an embedded database instead of starting that again.
            own = {"RETOLD_DATABASE_URL": system.database.address, "RETOLD_EMBEDDINGS": model}
            quiet = subprocess.DEVNULL
            command = [sys.executable, "-m", "retold", "embed"]
            subprocess.Popen(
                command, env=os.environ | own, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
            )
    return log.info("%s texts are being embedded in the background; until then, keywords alone find them", f"{left:,}")
