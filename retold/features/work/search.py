"""Operations that find memories."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from retold.agents.work.relevance import ranked
from retold.features.admin.keys import Scope
from retold.features.arguments import AsOf, EntityName, Key, Query, Share, Since
from retold.features.operation import Call
from retold.features.paging import Cursor, Limit, Page, after, foreign_cursor, page
from retold.features.work.arguments import Importance, Tags, Title
from retold.features.work.commands import reading
from retold.features.work.memories import MEMORIES
from retold.features.work.searching import Mode, identities, means_for
from retold.features.work.uses import uses_of
from retold.projections.search.memories import MemorySearch
from retold.projections.work.memories import Criteria, Order, in_order
from retold.schemas.work.details import MemoryHits, RankedMemory
from retold.schemas.work.memories import Level, MemoryStatus, MemoryType
from retold.schemas.work.workflows import Workflow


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
        if workflow_id:
            reader.get(Workflow, workflow_id)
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
    return page([ranked(memory, now) for memory, _ in found], limit, lambda each: (now, keys[each.id], each.id))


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
    limit: Annotated[int, Field(ge=1, le=200)] = 10,
) -> MemoryHits:
    """Search memories by meaning, by keywords or by both. Each hit counts as a use.

    A hybrid search weighs keywords by `keyword_share`, and prefers the more relevant of memories that fit alike.
    """
    means = means_for(call.system, call.space, query, mode, keyword_share)
    with reading(call) as reader:
        if workflow_id:
            reader.get(Workflow, workflow_id)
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
        )
        hits = MemorySearch(reader, query, means).run(criteria, limit) if query.strip() else []
    uses = uses_of(call.system)
    uses.note(call.space, (hit.id for hit in hits))
    return MemoryHits(items=[uses.counted(call.space, hit) for hit in hits], mode=mode if means.embedder else "keyword")
