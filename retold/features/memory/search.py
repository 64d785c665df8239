"""Operations that search the memory."""

import logging
import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import orjson
from pydantic import BeforeValidator, Field, JsonValue, PlainSerializer

from retold.agents.context import ONLY_THEIR_CHATS, Material, context_text
from retold.agents.memory_lines import tokens
from retold.agents.recall.hits import Filters, Found, Recalled
from retold.agents.recall.query import is_foreign
from retold.features.arguments import AsOf, EntityName, Key, Query, Share, Since, UserId
from retold.features.memory.viewers import View
from retold.features.operation import Call, Part, local
from retold.projections.claims.space_settings import settings_of
from retold.projections.facts.entities import exactly, identities_of
from retold.projections.facts.memory import FOR_A_PROMPT
from retold.projections.items.reading import ItemFilter
from retold.projections.messages.turns import has_written
from retold.projections.queues.message_queue import unread_messages
from retold.projections.queues.presence import workers
from retold.projections.search import hit_rows, vectors
from retold.projections.search.forgotten import neighbours_without_forgotten, without_forgotten
from retold.projections.search.recall import Search, SearchTools
from retold.projections.status import is_embedding
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput
from retold.settings import DEFAULT_EMBEDDINGS
from retold.system import System

log = logging.getLogger(__name__)

RECALL = Part("Recall")
AllChats = Annotated[bool, Field(description="Read the whole space, other people's private chats too. For its owner")]
Tagged = Annotated[  # JSON text in a URL
    dict[str, JsonValue],
    BeforeValidator(lambda given: orjson.loads(given) if isinstance(given, str) else given),
    PlainSerializer(lambda given: orjson.dumps(given).decode(), when_used="json"),
    Field(description="Only from messages whose metadata contains this"),
]
_NOTHING = Recalled(messages=[], facts=[])
_FOREIGN_SHARE = 0.85  # the default model reads only English, and sees little but letters in other scripts
_FOR_A_CONTEXT = replace(FOR_A_PROMPT, items=25, quotes=True)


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
    k: Annotated[int, Field(ge=1, le=200, description="The most hits of each kind")] = 10,
    *,
    user_id: UserId | None = None,
    entity: EntityName | None = None,
    chats: Annotated[Sequence[Key], Field(max_length=100)] = (),
    metadata: Tagged | None = None,
    since: Since | None = None,
    until: Annotated[Since | None, Field(description="Only what was said before this")] = None,
    as_of: AsOf | None = None,
    keyword_share: Annotated[Share | None, Field(description="1 is keywords alone, and 0 meaning alone")] = None,
) -> Recalled:
    """Find the messages, facts and items that bear on a question, best first."""
    filters = Filters(chats=list(chats) or None, since=since, until=until, as_of=as_of, metadata=metadata)
    # Which index serves a filter depends on its values.
    with call.system.database.snapshot(routine=filters == Filters()) as connection:
        view = View(connection, call, user_id)
        if user_id and _is_a_stranger(view):
            return _NOTHING
        if entity is not None:
            filters = replace(filters, identities=view.identities_of(entity))
        found = search(call.system, view, query, filters, keyword_share).run(k)
        return without_forgotten(connection, call.space, found) if view.memory else found


def _is_a_stranger(view: View) -> bool:
    """Even stated facts, which everyone in the space may see, are not for an id that it has never met."""
    viewer = view.viewer or ""
    return not (has_written(view.connection, view.space, viewer) or identities_of(view.connection, view.space, viewer))


def search(system: System, view: View, query: str, filters: Filters, share: float | None = None) -> Search:
    if share is None:
        share = _FOREIGN_SHARE if is_foreign(query) and system.settings.embeddings == DEFAULT_EMBEDDINGS else 0.5
    tools = SearchTools(system.search_cache, system.embedder() if share < 1 else None, system.reranker, share)
    text = query.encode(errors="replace").decode().replace("\0", " ")
    return Search(view.connection, view.space, text, filters, tools, view.memory)


def for_a_prompt(view: View, found: Recalled) -> Found:
    """Each message with its neighbours, and all without what has been forgotten."""
    found = without_forgotten(view.connection, view.space, found)
    whole = hit_rows.exchanges(
        view.connection, view.space, found.messages, view.memory.visibility if view.memory else None
    )
    return Found(neighbours_without_forgotten(view.connection, view.space, whole), found.facts, found.items)


@RECALL.route("GET /context", example={"user_id": "u1", "query": "dinner ideas", "max_tokens": 400})
def context(
    call: Call,
    entity: EntityName | None = None,
    query: Query | None = None,
    *,
    user_id: UserId | None = None,
    max_tokens: Annotated[int, Field(ge=50, le=100_000)] = 1000,
    all_chats: AllChats = False,
) -> Context:
    """Get text for a prompt: what to know of someone before answering them, within a budget.

    It comes only from the chats in which they have written, and from what producers have stated. Give their `user_id`;
    or as `entity` their id, whole name or @handle, which with `all_chats` may be any name of theirs.
    """
    if (entity is None) == (user_id is None) or (user_id and all_chats):
        raise InvalidInput("give either user_id, or entity; all_chats goes only with entity")
    system, space = call.system, call.space
    with system.database.snapshot(routine=True) as connection:
        viewer = exactly(connection, space, entity) if entity and not all_chats else None
        view = View(connection, replace(call, viewer=viewer), user_id)
        entity_id = view.viewer or view.entity_id(entity or "")
        if user_id and _is_a_stranger(view):
            return Context(entity_id=entity_id, text="", tokens=0, truncated=False, unread=0)
        material = material_for(system, view, entity_id, entity or user_id or "", query)
        unread = unread_messages(connection, space)
    if_empty = ONLY_THEIR_CHATS if viewer else ""
    text, truncated = context_text(material, unread, max_tokens, if_empty)
    entity_id = material.profile.entity_id
    return Context(entity_id=entity_id, text=text, tokens=tokens(text), truncated=truncated, unread=unread)


def material_for(
    system: System, view: View, entity_id: str, name: str, query: str | None, *, quotes: bool = False
) -> Material:
    """`name` is for a stranger. `quotes` are for tracing where the words came from."""
    profile = view.profile(entity_id, replace(_FOR_A_CONTEXT, item_quotes=quotes), name)
    identities = identities_of(view.connection, view.space, entity_id)
    promised = view.items().latest(promises_to(view, identities), _FOR_A_CONTEXT.items, quotes) if identities else []
    found = for_a_prompt(view, search(system, view, query, Filters()).run(10) if query else _NOTHING)
    return Material(profile, promised, query or "", found.exchanges, found.facts, found.items)


def promises_to(view: View, identities: Sequence[str]) -> ItemFilter:
    predicates = settings_of(view.connection, [view.space])[view.space].ontology.item_predicates
    naming = [name for name, predicate in predicates.items() if "entity" in predicate.properties.values()]
    return ItemFilter(parties=identities, party_topics=naming, is_open=True)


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
    return log.info("Texts being embedded in the background: %s. Until then, keywords alone find them", f"{left:,}")
