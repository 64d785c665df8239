"""Lists and searches memories, and links the similar ones."""

from datetime import datetime
from functools import partial
from typing import Annotated, Literal

from pydantic import Field

from retold.agents.recall.query import is_foreign
from retold.agents.recall.terms import terms
from retold.agents.work.memories import ALIKE_IN_MEANING, ALIKE_IN_WORDS, MOST_AUTOMATIC, link_alike, overlap
from retold.agents.work.relevance import ranked
from retold.features.arguments import AsOf, EntityName, Key, Query, Share, Since
from retold.features.operation import Call, Part, Scope
from retold.features.paging import Cursor, Limit, Page, after, foreign_cursor, page
from retold.features.work.arguments import Importance, Tags, Title
from retold.features.work.commands import check_workflow, reading
from retold.features.work.uses import uses_of
from retold.projections.facts.entities import the_one
from retold.projections.facts.entity_ids import cluster_of
from retold.projections.search import vectors
from retold.projections.search.corpora import Corpus
from retold.projections.search.encoders import Embedder
from retold.projections.search.memories import MemorySearch
from retold.projections.search.recall import SearchTools
from retold.projections.work import pending
from retold.projections.work.memories import Criteria, Order, in_order
from retold.projections.work.records import Reader
from retold.schemas.errors import Misconfigured
from retold.schemas.work.details import MemoryHits, RankedMemory
from retold.schemas.work.memories import Level, Memory, MemoryStatus, MemoryType
from retold.settings import DEFAULT_EMBEDDINGS
from retold.streams.runtime.commands import execute
from retold.streams.stages.consolidation.due import attempt_pending
from retold.system import System

MEMORIES = Part("Memories")

Mode = Literal["hybrid", "semantic", "keyword"]
_FOREIGN_SHARE = 0.85  # as in recall
_EMBEDDED_AT_ONCE = 256
_LINKED_AT_ONCE = 10


@MEMORIES.route("GET /memories", example={"level": "semantic", "order": "relevance"})
def query_memories(
    call: Call,
    *,
    workflow_id: Key | None = None,
    level: Level | None = None,
    type: MemoryType | None = None,
    tags: Tags = (),
    source: Title | None = None,
    entity: EntityName | None = None,
    min_importance: Importance | None = None,
    min_confidence: Share | None = None,
    since: Since | None = None,
    until: AsOf | None = None,
    contains: Title | None = None,
    status: MemoryStatus = "active",
    order: Order = "relevance",
    cursor: Cursor | None = None,
    limit: Limit = 50,
) -> Page[RankedMemory]:
    """List the memories that fit all the filters, and have all the `tags`. This counts as no use of them."""
    uses_of(call.system).flush(call.space)
    last = after(cursor, 3)
    with reading(call) as reader:
        check_workflow(reader, workflow_id)
        criteria = Criteria(
            workflow_id=workflow_id,
            level=level,
            type=type,
            tags=tags,
            source=source,
            entity_ids=identities(reader, entity),
            min_importance=min_importance,
            min_confidence=min_confidence,
            since=since,
            until=until,
            contains=contains,
            status=status,
        )
        now = _time_in(last[0]) if last else reader.now()  # relevance fades, so all pages go by the first one's clock
        found = in_order(reader, criteria, order, now, last and last[1:], limit + 1)
    keys = {memory.id: key for memory, key in found}
    return page([ranked(memory, now) for memory, _ in found], limit, lambda memory: (now, keys[memory.id], memory.id))


def _time_in(text: str) -> datetime:
    try:
        return datetime.strptime(text, "%Y-%m-%d %H:%M:%S.%f%z" if "." in text else "%Y-%m-%d %H:%M:%S%z")
    except ValueError:
        raise foreign_cursor() from None


@MEMORIES.route("POST /memories/search", scope=Scope.READ, example={"query": "when is staging reset?"})
def search_memories(
    call: Call,
    query: Query,
    *,
    mode: Mode = "hybrid",
    keyword_share: Share | None = None,
    workflow_id: Key | None = None,
    level: Level | None = None,
    type: MemoryType | None = None,
    tags: Tags = (),
    entity: EntityName | None = None,
    min_importance: Importance | None = None,
    min_confidence: Share | None = None,
    since: Since | None = None,
    until: AsOf | None = None,
    actions: Annotated[bool, Field(description="Also find the outcomes that actions have left")] = True,
    limit: Annotated[int, Field(ge=1, le=200)] = 10,
) -> MemoryHits:
    """Search memories by meaning, by keywords or by both. Each hit counts as a use.

    A hybrid search weighs keywords by `keyword_share`, and prefers the more relevant of memories that fit alike.
    That an action has started is found only with the `type` action.
    """
    tools = search_tools(call.system, call.space, query, mode, keyword_share)
    with reading(call) as reader:
        check_workflow(reader, workflow_id)
        criteria = Criteria(
            workflow_id=workflow_id,
            level=level,
            type=type,
            tags=tags,
            entity_ids=identities(reader, entity),
            min_importance=min_importance,
            min_confidence=min_confidence,
            since=since,
            until=until,
            of_actions="all" if type == "action" else "outcomes" if actions else "none",
        )
        hits = MemorySearch(reader, query, tools).run(criteria, limit) if query.strip() else []
    uses = uses_of(call.system)
    uses.note(call.space, (hit.id for hit in hits))
    return MemoryHits(items=[uses.counted(call.space, hit) for hit in hits], mode=mode if tools.embedder else "keyword")


def _misread(system: System, text: str) -> bool:
    return system.settings.embeddings == DEFAULT_EMBEDDINGS and is_foreign(text)


def search_tools(system: System, space: str, query: str, mode: Mode, keyword_share: float | None = None) -> SearchTools:
    """Call it before the snapshot in which the search runs."""
    if mode != "hybrid":
        keyword_share = float(mode == "keyword")
    elif keyword_share is None:
        keyword_share = _FOREIGN_SHARE if _misread(system, query) else 0.5
    embedder = system.embedder() if keyword_share < 1 else None
    if embedder:
        _embed_latest(system, space, embedder)
    elif mode == "semantic":
        raise Misconfigured("a semantic search needs an embedding model: set RETOLD_EMBEDDINGS, or search by keyword")
    return SearchTools(system.search_cache, embedder, None, keyword_share)


def _embed_latest(system: System, space: str, embedder: Embedder) -> None:
    partition = vectors.IndexPartition(space, Corpus.MEMORIES, embedder.name)
    with system.database.connection() as connection:
        numbers = vectors.behind(connection, embedder.name, space).get(partition)
    if numbers:
        with system.unchecked_store.commit() as commit:
            commit.take_time()
            vectors.embed_latest(
                commit.connection, partition, lambda texts: [*map(embedder.embed, texts)], _EMBEDDED_AT_ONCE
            )


def identities(reader: Reader, name: str | None) -> list[str] | None:
    """An entity's own id, and those of all that were merged into it."""
    if name is None:
        return None
    return cluster_of(reader.connection, reader.space, the_one(reader.connection, reader.space, name).entity_id)


def link_waiting(system: System, space: str | None, limit: int = _LINKED_AT_ONCE, first: str | None = None) -> int:
    """Links memories that were stored or reworded since the last time. Returns how many it looked at.

    Workers do so all the time. Whoever reads links calls it too, so that there is no need for a worker.
    """
    with system.database.connection() as connection:
        waiting = pending.memories(connection, space, limit, first)
    for entry in waiting:
        attempt_pending(system.store, entry, partial(_link, system, entry.space, entry.subject))
        with system.database.connection() as connection:
            pending.done(connection, entry)
    return len(waiting)


def _link(system: System, space: str, memory_id: str) -> None:
    if alike := _alike(system, space, memory_id):
        execute(system.store, space, partial(link_alike, memory_id=memory_id, alike=alike))


def _alike(system: System, space: str, memory_id: str) -> dict[str, float]:
    with system.database.connection() as connection:
        memory = Reader(connection, space).get_or_none(Memory, memory_id)
    if memory is None or memory.status != "active":
        return {}
    by_meaning = not _misread(system, memory.content) and system.embedder() is not None
    tools = search_tools(system, space, memory.content, "semantic" if by_meaning else "keyword")
    with system.database.snapshot() as connection:
        hits = MemorySearch(Reader(connection, space), memory.content, tools).run(Criteria(), 3 * MOST_AUTOMATIC)
    own, least = set(terms(memory.content)), ALIKE_IN_MEANING if by_meaning else ALIKE_IN_WORDS
    likeness = {
        hit.id: hit.score if by_meaning else overlap(own, set(terms(hit.content)))
        for hit in hits
        if hit.id != memory_id
    }
    closest = sorted(likeness, key=lambda hit_id: -likeness[hit_id])[:MOST_AUTOMATIC]
    return {hit_id: likeness[hit_id] for hit_id in closest if likeness[hit_id] >= least}
