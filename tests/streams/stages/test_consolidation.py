"""Summaries of entities and chats."""

import pytest

from tests.events import chat, delete, edit, fact, post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer, Failure
from tests.product import eventually

SITTING = chat(
    "Ann Lee: I live in Oslo",
    "Ann Lee: I work at Zorblatt",
    "Ben Ode: Shall we book the cabin by the lake for the weekend?",
    "Ann Lee: I am allergic to peanuts",
    "Ben Ode: The cabin by the lake is booked",
    "Ann Lee: ok",
)


def summary(retold, kind):
    found = retold.sql("SELECT * FROM summaries WHERE kind = %s", kind)
    assert len(found) <= 1
    return found[0] if found else None


@pytest.mark.long_after(1)
def test_an_entity_and_a_finished_stretch_get_marked_extracts_that_list_their_sources(on_either_log):
    retold = on_either_log
    retold.ingest(*SITTING)
    entity, stretch = summary(retold, "entity"), summary(retold, "chat")
    assert (entity["method"], stretch["method"], len(stretch["sources"])) == ("extractive", "extractive", 6)
    assert {source["id"] for source in entity["sources"]} >= set(retold.values("SELECT fact_id FROM current_facts"))
    assert "Zorblatt" in entity["text"]
    assert "cabin" in stretch["text"]
    before = retold.views()
    retold.json("rebuild")
    assert retold.json("consolidate")["summaries"] == 0
    assert retold.views() == before


def test_nothing_is_written_until_enough_has_changed_or_the_talk_is_over(retold):
    now = retold.values("SELECT now()")[0].isoformat()
    retold.ingest(*(event | {"sent_at": now} for event in SITTING))
    first = summary(retold, "entity")
    retold.ingest(post(7, "Ann Lee", "I speak Dutch", now))
    assert (summary(retold, "chat"), summary(retold, "entity")) == (None, first)
    retold.ingest(post(8, "Ann Lee", "I speak French and German", now))
    assert "German" in summary(retold, "entity")["text"]


def test_a_summary_goes_at_once_with_its_source_and_is_written_again(retold):
    retold.ingest(*SITTING)
    retold.ingest(delete(2), edit(5, "The cabin by the lake is full"), flags=("--no-wait",))
    assert summary(retold, "chat") is None
    retold.ingest()
    assert "Zorblatt" not in summary(retold, "entity")["text"]
    assert len(summary(retold, "chat")["sources"]) == 5


@pytest.mark.long_after(1)
def test_an_erasure_takes_every_summary_that_held_the_words_out_of_the_log(on_either_log):
    retold = on_either_log
    retold.ingest(*SITTING)
    retold.ingest(post(9, "Ann Lee", "I speak Dutch, French and German", "2024-06-01"))
    retold.json("erase", "--chat", "chat", "--id", "2", "--yes")
    retold.json("export", "log.jsonl")
    assert "zorblatt" not in (retold.folder / "log.jsonl").read_text().lower()
    assert "Oslo" in summary(retold, "entity")["text"]
    assert retold.json("verify")["ok"]


def test_a_chosen_model_writes_them_when_asked_and_they_are_never_evidence(retold):
    answer = Answer(text="Ann Lee works at Moonbase. I live in Atlantis.")
    with FakeAnthropic(Failure(529), respond=lambda _: answer) as model:
        retold.use_model(model)
        retold.environment["RETOLD_PROVIDERS"] = "claude"
        retold.ingest(*SITTING)
        facts = retold.facts()
        assert (model.calls, retold.run("consolidate").code) == (0, 1)
        assert retold.json("consolidate")["summaries"] == 2
    assert retold.values("SELECT method, text FROM summaries") == [("model", answer.text)] * 2
    assert retold.values("SELECT stage FROM model_usage") == ["consolidation"]
    retold.json("promote", retold.json("reprocess")["run"])
    assert retold.facts() == facts


@pytest.mark.long_after(1)
def test_it_runs_as_a_worker_of_its_own(on_either_log):
    retold = on_either_log
    retold.json("status")
    retold.spawn("worker", "consolidation", RETOLD_SUMMARY_WAIT="0.2")
    eventually(lambda: retold.json("status")["workers"]["consolidation"])
    retold.ingest(*SITTING)
    eventually(lambda: len(retold.sql("TABLE summaries")) == 2)


def test_two_people_with_one_phone_are_proposed_once(retold):
    retold.ingest(fact(1, "Ida Marsh", "phone", "+1 202 555 0143"), fact(2, "Mum", "phone", "+12025550143"))
    [review] = retold.json("review", "--kind", "duplicate")
    retold.json("review", "resolve", review["review_id"], "--distinct")
    retold.ingest(
        fact(3, "Mum", "city", "Oslo"), fact(4, "Tom", "birthday", "--03-15"), fact(5, "Mum", "birthday", "--03-15")
    )
    assert retold.json("review") == []
