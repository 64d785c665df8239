"""Searches memories, and links the similar ones. Both first embed what was stored last."""

from functools import partial
from typing import Literal

from retold.agents.recall.query import is_foreign
from retold.agents.recall.terms import terms
from retold.agents.work import links
from retold.projections.db.database import column
from retold.projections.facts.entities import the_one
from retold.projections.search import vectors
from retold.projections.search.corpora import Corpus
from retold.projections.search.encoders import Embedder
from retold.projections.search.memories import MemorySearch
from retold.projections.search.recall import Means
from retold.projections.work import pending
from retold.projections.work.memories import Criteria
from retold.projections.work.records import Reader
from retold.schemas.errors import Misconfigured
from retold.schemas.work.memories import Memory
from retold.settings import DEFAULT_EMBEDDINGS
from retold.streams.stages.consolidation.due import attempt_pending
from retold.streams.stages.work.commands import execute
from retold.system import System

Mode = Literal["hybrid", "semantic", "keyword"]
_FOREIGN_SHARE = 0.85  # as in recall
_EMBEDDED_AT_ONCE = 256
_LINKED_AT_ONCE = 10


def _misread(system: System, text: str) -> bool:
    return system.settings.embeddings == DEFAULT_EMBEDDINGS and is_foreign(text)


def means_for(system: System, space: str, query: str, mode: Mode, keyword_share: float | None = None) -> Means:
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
    return Means(system.cards, embedder, None, keyword_share)


def _embed_latest(system: System, space: str, embedder: Embedder) -> None:
    shelf = vectors.Shelf(space, Corpus.MEMORIES, embedder.name)
    with system.database.connection() as connection:
        numbers = vectors.behind(connection, embedder.name, space).get(shelf)
    if numbers:
        with system.unchecked_store.commit() as commit:
            commit.take_time()
            vectors.embed_latest(
                commit.connection, shelf, lambda texts: [*map(embedder.embed, texts)], _EMBEDDED_AT_ONCE
            )


def identities(reader: Reader, name: str | None) -> list[str] | None:
    """An entity's own id, and those of all that were merged into it."""
    if name is None:
        return None
    root = the_one(reader.connection, reader.space, name).entity_id
    cluster = "SELECT entity_id FROM entities WHERE space = %s AND root_id = %s"
    return column(reader.connection, cluster, reader.space, root)


def link_waiting(system: System, space: str | None, limit: int = _LINKED_AT_ONCE, first: str | None = None) -> int:
    """Links memories that were stored or reworded since the last time. Returns how many it looked at.

    Workers do so all the time. Whoever reads links calls it too, so that there is no need for a worker.
    """
    with system.database.connection() as connection:
        waiting = pending.memories(connection, space, limit, first)
    for each in waiting:
        attempt_pending(system.store, each, partial(_link, system, each.space, each.subject))
        with system.database.connection() as connection:
            pending.done(connection, each)
    return len(waiting)


def _link(system: System, space: str, memory_id: str) -> None:
    if alike := _alike(system, space, memory_id):
        execute(system.store, space, partial(links.link_alike, memory_id=memory_id, alike=alike))


def _alike(system: System, space: str, memory_id: str) -> dict[str, float]:
    with system.database.connection() as connection:
        memory = Reader(connection, space).get_or_none(Memory, memory_id)
    if memory is None or memory.status != "active":
        return {}
    by_meaning = not _misread(system, memory.content) and system.embedder() is not None
    means = means_for(system, space, memory.content, "semantic" if by_meaning else "keyword")
    with system.database.snapshot() as connection:
        hits = MemorySearch(Reader(connection, space), memory.content, means).run(Criteria(), 3 * links.MOST_AUTOMATIC)
    own, least = set(terms(memory.content)), links.ALIKE_IN_MEANING if by_meaning else links.ALIKE_IN_WORDS
    likeness = {
        hit.id: hit.score if by_meaning else links.overlap(own, set(terms(hit.content)))
        for hit in hits
        if hit.id != memory_id
    }
    closest = sorted(likeness, key=lambda each: -likeness[each])[: links.MOST_AUTOMATIC]
    return {each: likeness[each] for each in closest if likeness[each] >= least}
