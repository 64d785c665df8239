"""Consolidating an agent's memories."""

from datetime import UTC, datetime
from threading import Event, Thread

import pytest

from retold.features.admin.worker import run_worker
from retold.features.work.upkeep import Upkeep
from retold.schemas.errors import InvalidInput, Misconfigured, Unavailable
from tests.fakes.script import Answer, Failure
from tests.product import eventually
from tests.retold.features.work.interface import Work


def test_what_needs_a_model_names_the_setting(work):
    workflow = work.create_workflow("w")
    sources = [work.store_memory(item).id for item in ("The build broke.", "The cache was stale.")]
    for needy in (
        lambda: work.consolidate_memories(sources),
        lambda: work.reflect(workflow.id),
        lambda: work.summarize_text("Some text"),
    ):
        with pytest.raises(Misconfigured, match="RETOLD_PROVIDERS"):
            needy()
    with pytest.raises(InvalidInput, match="language model"):
        work.consolidate_memories(sources, kind="insight", method="extractive")
    extract = work.consolidate_memories(sources, method="extractive")
    assert (extract.content, extract.metadata) == ("The build broke. The cache was stale.", {"method": "extractive"})
    text = "The cache was stale. Lunch was late. A stale cache broke the build. It rained."
    assert work.summarize_text(text, max_tokens=11, method="extractive").text == "A stale cache broke the build."


@pytest.mark.parametrize(
    ("kind", "level"), [("summary", "semantic"), ("insight", "semantic"), ("procedure", "procedural")]
)
def test_a_consolidation_is_linked_to_its_sources_and_paid_for_once(hosted, model, kind, level):
    model.script.append(Answer(text="Clear the cache first."))
    sources = [
        hosted.store_memory(item, confidence=n).id for item, n in (('Build "x"\nbroke', 1), ("Stale cache", 0.5))
    ]
    made = hosted.consolidate_memories(sources, kind=kind, idempotency_key="k")
    assert (made.content, made.type, made.level, made.confidence) == ("Clear the cache first.", kind, level, 0.75)
    assert {e.memory.id for e in hosted.get_linked_memories(made.id, type="derived_from").items} == set(sources)
    assert hosted.consolidate_memories(sources, kind=kind, idempotency_key="k") == made
    [asked] = model.requests
    assert r'"Build \"x\"\nbroke"' in asked.prompt
    assert hosted.rows("stage, calls", "model_usage") == [("consolidation", 1)]


def test_a_reflection_sees_recent_operations_and_a_cut_answer_stores_nothing(hosted, model):
    workflow = hosted.create_workflow("Migrate")
    hosted.complete_action(hosted.start_action(workflow.id, tool="dump").id, error="disk full")
    model.script += [
        Answer(text="Half an ans", stop="max_tokens"),
        Answer(text="Free some space."),
        Answer(text="Short."),
    ]
    logged = hosted.events()
    with pytest.raises(Unavailable, match="nothing was stored"):
        hosted.reflect(workflow.id)
    assert hosted.events() == logged
    memory = hosted.reflect(workflow.id, kind="gaps")
    asked = model.requests[-1]
    assert ("disk full" in asked.prompt, "Gaps" in asked.system, "Next steps" in asked.system) == (True, True, False)
    last = hosted.get_thought_chain(workflow.main_chain_id).thoughts[-1]
    assert (last.type, last.content, last.memory_id) == ("reflection", "Free some space.", memory.id)
    assert hosted.summarize_text("A long text.").text == "Short."


def test_memories_rise_a_level_at_a_time_by_use_and_confidence(work):
    proven, doubted, rare = (
        work.store_memory(n, confidence=c, tags=["tip"]) for n, c in zip("abc", (1, 0.5, 1), strict=True)
    )
    for memory, times in ((proven, 10), (doubted, 10), (rare, 4)):
        work.use(memory, times)
    for level in ("semantic", "procedural"):
        assert work.promote_memories().memory_ids == [proven.id]
        assert work.rows("content, level", "memories") == [("a", level), ("b", "episodic"), ("c", "episodic")]
    assert [item.id for item in work.search_memories("tip", level="procedural").items] == [proven.id]
    found = work.get_memory_statistics()
    assert (found.memories, found.by_level["episodic"], found.unconsolidated, found.mean_confidence) == (3, 2, 2, 0.833)


def test_the_consolidation_stage_expires_promotes_links_and_summarises(new_product):
    work = Work(new_product(RETOLD_SUMMARY_WAIT="0"))
    workflow = work.create_workflow("w")
    work.complete_action(work.start_action(workflow.id, tool="dump").id, summary="Dumped 3 tables")
    work.change_workflow_status(workflow.id, "completed")
    work.age(work.store_memory("over"), expires_at=datetime(2020, 1, 1, tzinfo=UTC))
    work.use(work.store_memory("The disk is full"), 5)
    work.store_memory("The disk is full again")
    stop = Event()
    worker = Thread(target=run_worker, args=(work.system, ["consolidation"], None, None, stop))
    worker.start()
    try:
        wanted = {
            ("over", "episodic", "expired"),
            ("The disk is full", "semantic", "active"),
            ("Completed: dump – Dumped 3 tables.", "semantic", "active"),
        }
        eventually(lambda: wanted <= set(work.rows("content, level, status", "memories")))
        eventually(lambda: ("related", True) in work.rows("type, automatic", "memory_links"))
    finally:
        stop.set()
        worker.join()


def test_with_a_model_an_ended_workflow_leaves_a_procedure_or_an_insight_also_after_an_outage(new_product, model):
    retold = new_product(RETOLD_PROVIDERS="claude")
    retold.use_model(model)
    work, model.respond = Work(retold), lambda asked: Answer(text=asked.system.split()[0])
    for status in ("completed", "failed"):
        workflow = work.create_workflow(status)
        for tool in "abc":
            work.complete_action(work.start_action(workflow.id, tool=tool).id)
        work.change_workflow_status(workflow.id, status)
    model.script.append(Failure(500))
    assert retold.run("consolidate").code == 1
    assert retold.json("consolidate")["summaries"] == 2
    made = "SELECT title, type, content FROM memories JOIN workflows USING (workflow_id) WHERE source = 'consolidation'"
    assert retold.values(made) == [
        ("completed", "procedure", "Turn"),
        ("completed", "summary", "Summarise"),
        ("failed", "insight", "State"),
        ("failed", "summary", "Summarise"),
    ]


def test_a_process_without_a_model_leaves_the_summary_to_the_one_that_has_been_writing(hosted, product, model):
    workflow = hosted.create_workflow("w")
    hosted.complete_action(hosted.start_action(workflow.id, tool="dump").id)
    hosted.reflect(workflow.id)
    hosted.change_workflow_status(workflow.id, "completed")

    Upkeep(product.system, None).finish()
    assert not hosted.query_memories(type="summary").items
    Upkeep(hosted.system, hosted.system.caller("SUMMARY")).finish()
    assert [made.metadata["method"] for made in hosted.query_memories(type="summary").items] == ["model"]


def test_an_extract_holds_no_json_and_a_search_no_start_of_an_action(work):
    workflow = work.create_workflow("w")
    work.complete_action(work.start_action(workflow.id, tool="dump").id, result={"tables": [{"name": "a"}]})
    work.start_action(workflow.id, tool="load", arguments={"from": "dump"})

    assert [hit.type for hit in work.search_memories("dump").items] == ["result"]
    assert len(work.search_memories("dump", type="action").items) == 2
    made = work.consolidate_memories(workflow_id=workflow.id, method="extractive")
    assert made.content == "Completed: dump. Started: load – Called load."
    assert work.store_memory("Dump, then load.", type="procedure").level == "procedural"
