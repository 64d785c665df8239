"""Storing, finding and linking memories."""

from datetime import UTC, datetime, timedelta

import pytest

from retold.agents.work import memories
from retold.projections.search import comparison, quantized
from retold.schemas.errors import IllegalChange, Misconfigured
from retold.streams.runtime.commands import execute
from retold.system import System
from tests.events import fact
from tests.product import eventually
from tests.retold.features.work.interface import Work

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


def contents(found):
    return [item.content for item in found.items]


def test_each_filter_narrows_a_query_and_a_search(work):
    work.ingest(fact(1, "Ann Lee", "city", "Oslo"))
    workflow = work.create_workflow("w")
    work.store_memory("note plain", importance=2, confidence=0.5, tags=["a"])
    given = {"level": "procedural", "type": "skill", "tags": ["a", "b"], "workflow_id": workflow.id}
    wanted = work.store_memory("note 100% special", importance=9, source="manual", entities=["Ann"], **given)
    filters = given | {"entity": "Ann Lee", "min_importance": 8, "min_confidence": 0.9, "since": wanted.created_at}
    for name, value in filters.items():
        assert contents(work.query_memories(contains="NOTE", **{name: value})) == [wanted.content], name
        assert contents(work.search_memories("notes", **{name: value})) == [wanted.content], name
    assert contents(work.query_memories(contains="%")) == contents(work.query_memories(source="manual")) != []


def test_a_vanishingly_small_importance_spoils_no_query(work):
    work.store_memory("Slight", importance=5e-324, confidence=5e-324)
    assert contents(work.query_memories()) == ["Slight"]


def test_a_filter_finds_a_memory_that_many_better_fits_would_hide(work):
    def store(unit):
        for n in range(500):
            memories.store(unit, memories.Learning(f"cache cache {n}"))

    execute(work.system.store, work.space, store)
    rare = work.store_memory("A long remark that mentions the cache only once and in passing", tags=["rare"])
    assert contents(work.search_memories("cache", tags=["rare"], limit=1)) == [rare.content]


def test_search_follows_each_change_at_once(work):
    memory = work.store_memory("Deploys happen on Fridays", tags=["релизы"])
    assert contents(work.search_memories("deploy")) == contents(work.search_memories("релиз")) == [memory.content]
    work.update_memory(memory.id, content="Releases happen on Mondays")
    assert not work.search_memories("Friday").items
    assert work.search_memories("Monday").mode == "keyword"
    work.update_memory(memory.id, status="archived")
    assert not work.search_memories("Monday").items
    assert contents(work.query_memories(status="archived")) == ["Releases happen on Mondays"]
    with pytest.raises(Misconfigured, match="RETOLD_EMBEDDINGS"):
        work.search_memories("Monday", mode="semantic")


def test_a_memory_just_stored_is_found_by_its_meaning(embedded):
    for text in ("The invoice is due in March", "Error E4711 means a full disk", "We adopted a beagle puppy"):
        embedded.store_memory(text)
    assert not embedded.search_memories("pet dog", mode="keyword").items
    for mode in ("semantic", "hybrid"):
        assert contents(embedded.search_memories("pet dog", mode=mode))[0] == "We adopted a beagle puppy"
    assert contents(embedded.search_memories("E4711"))[0] == "Error E4711 means a full disk"


def test_a_large_space_is_searched_by_quantized_vectors_that_follow_its_changes(embedded, monkeypatch):
    monkeypatch.setattr(comparison, "_EXACT_UP_TO", 3)
    monkeypatch.setattr(comparison, "_SAMPLE", 1)
    monkeypatch.setattr(comparison, "_LIKELY", 1)
    monkeypatch.setattr(quantized, "NEAREST", 1)
    texts = ["Invoices are due", "We adopted a beagle puppy", "It snows in Oslo", "Chess is hard", "Tea", "Red", "Go"]
    stored = [embedded.store_memory(item) for item in texts]
    assert contents(embedded.search_memories("pet dog", mode="semantic"))[0] == texts[1]
    embedded.update_memory(stored[2].id, content="The violin needs tuning")
    for text in ("Yes", "No", "Up"):
        embedded.store_memory(text)
    assert contents(embedded.search_memories("string instrument", mode="semantic"))[0] == "The violin needs tuning"


def test_of_two_equal_fits_the_more_relevant_comes_first(work):
    for importance in (2, 9, 4):
        work.store_memory("Backups run nightly", importance=importance)
    assert [memory.importance for memory in work.search_memories("backups").items] == [9, 4, 2]


def test_relevance_rises_with_each_of_its_parts_and_pages_keep_its_order(work):
    old, _, idle = work.store_memory("old"), work.store_memory("plain"), work.store_memory("used long ago")
    work.age(old, created_at=LONG_AGO)
    work.age(idle, created_at=LONG_AGO, use_count=1, last_used_at=LONG_AGO)
    work.store_memory("important", importance=10)
    work.store_memory("doubted", confidence=0.6)
    work.use(work.store_memory("used"), 3)
    found, cursor = [], None
    while cursor or not found:
        page = work.query_memories(limit=2, cursor=cursor)
        found, cursor = found + page.items, page.next_cursor
    assert [item.content for item in found] == ["important", "used", "plain", "doubted", "used long ago", "old"]
    assert [item.relevance for item in found] == sorted({item.relevance for item in found}, reverse=True)
    for order in ("importance", "recency", "use"):
        first = work.query_memories(order=order, limit=4)
        assert len({*contents(first), *contents(work.query_memories(order=order, cursor=first.next_cursor))}) == 6


def test_uses_are_logged_in_a_batch_by_closing_or_by_time(work):
    first, second = work.store_memory("one"), work.store_memory("two")
    with System(work.system.settings) as system:
        brief = Work(work.product, system, work.space)
        brief.use(first, 4)
        brief.search_memories("one two")
    assert work.rows("content, use_count", "memories") == [("one", 5), ("two", 1)]
    assert sum(event.data.NAME == "memories.used" for event in work.events()) <= 2
    assert work.update_memory(first.id, importance=6, expected_version=1).use_count == 5
    assert work.get_memory(second.id).use_count == 2
    eventually(lambda: work.rows("use_count", "memories") == [2, 5])


def test_a_memory_is_out_of_use_when_its_time_is_up_and_can_be_revived(work):
    memory = work.store_memory("The token is valid", ttl=60, context_id="c")
    assert work.store_memory("Scratch", level="working").expires_at > memory.expires_at + timedelta(hours=23)
    work.age(memory, expires_at=LONG_AGO)
    assert not work.search_memories("token").items
    assert not work.get_working_memory("c").memories
    assert work.get_memory(memory.id).status == "expired"
    assert work.expire_memories().memory_ids == [memory.id]
    assert work.expire_memories().memory_ids == []
    with pytest.raises(IllegalChange, match="ttl"):
        work.update_memory(memory.id, status="active")
    assert work.update_memory(memory.id, ttl=0).expires_at is None
    assert work.search_memories("token").items


def test_neighbours_are_found_by_direction_type_and_weight(work):
    claim, proof, doubt = (work.store_memory(item) for item in ("claim", "proof", "doubt"))
    work.link_memories(proof.id, claim.id, type="supports", weight=0.4)
    link = work.link_memories(claim.id, doubt.id, type="contradicts", weight=0.6)

    def near(**filters):
        return [(e.direction, e.memory.content) for e in work.get_linked_memories(claim.id, **filters).items]

    assert near() == [("outgoing", "doubt"), ("incoming", "proof")]
    assert near(direction="incoming") == near(type="supports") == [("incoming", "proof")]
    assert near(min_weight=0.5) == [("outgoing", "doubt")]
    assert work.link_memories(claim.id, doubt.id, type="contradicts", weight=0.1).id == link.id
    work.remove_link(link.id)
    assert near() == [("incoming", "proof")]


@pytest.mark.parametrize(
    ("fixture", "first", "alike", "other"),
    [
        ("embedded", "The server ran out of disk space", "The machine's disk is full, no space left", "Ann likes jazz"),
        ("embedded", "На сервере кончилось место", "На сервере опять кончилось место", "Анна очень любит джаз"),
        ("work", "The server ran out of disk space", "The server is out of disk space again", "The server is new"),
    ],
)
def test_similar_memories_are_linked_unless_that_link_was_removed(request, fixture, first, alike, other):
    work = request.getfixturevalue(fixture)
    memory, twin, _ = (work.store_memory(item) for item in (first, alike, other))
    [found] = work.get_linked_memories(memory.id).items
    assert (found.memory.id, found.link.automatic, found.direction) == (twin.id, True, "incoming")
    work.remove_link(found.link.id)
    work.update_memory(twin.id, content=alike + "!")
    assert not work.get_linked_memories(twin.id).items
