"""After a late message, those that had it as their context are read again."""

import pytest

from retold.agents.extraction.local import LocalExtractor
from retold.projections.queues.leases import ExtractionScope
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.extraction.queue import ENQUEUE
from retold.streams.stages.extraction.reader import ChatReader
from tests.events import post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer, nothing, one_fact_each
from tests.product import eventually
from tests.streams.admin.traces import fact_id, verified

PEOPLE = ["Ann", "Ben", "Cat", "Dan", "Eve", "Fay", "Gus", "Hal", "Ida", "Jon", "Kim", "Lea"]
QUESTIONS = [post(2 * n, "Host", f"{name}, where do you live?") for n, name in enumerate(PEOPLE)]
ANSWERS = [post(2 * n + 1, name, "Oslo", reply_to=str(2 * n)) for n, name in enumerate(PEOPLE)]
FACTS = [(name, "city", "Oslo") for name in PEOPLE]


@pytest.fixture
def model(retold):
    with FakeAnthropic(respond=one_fact_each) as server:
        retold.use_model(server)
        retold.environment["RETOLD_EXTRACTOR"] = "claude"
        yield server


def says(*numbers, **more):
    return [post(number, "Ann", str(number), **more) for number in numbers]


def read_since(model, calls):
    return sorted(int(message.text) for asked in model.requests[calls:] for message in asked.messages)


@pytest.mark.long_after(1)
def test_answers_that_came_before_their_questions_give_their_facts(on_either_log):
    retold = on_either_log
    retold.ingest(*ANSWERS)
    assert retold.facts() == []
    retold.ingest(*QUESTIONS)
    assert retold.facts() == FACTS
    views = retold.views()
    retold.json("rebuild")
    assert (retold.views(), retold.json("status")["unread"]) == (views, 0)
    assert verified(retold)
    assert retold.values("SELECT messages FROM runs") == [24]


def test_the_next_twelve_and_direct_replies_are_read_again_once_and_nothing_else(retold, model):
    retold.ingest(*says(0, *range(3, 30)), *says(30, reply_to="1"), *says(5, chat="other"))
    calls = model.calls
    retold.ingest(*says(1, 2))
    assert (read_since(model, calls), model.calls - calls) == ([*range(1, 15), 30], 2)
    assert retold.values("SELECT DISTINCT evidence_count FROM fact_evidence JOIN current_facts USING (fact_id)") == [
        1,
        2,
    ]
    assert retold.values("SELECT count(*) FROM fact_evidence") == [32]


def test_a_rebuild_finds_what_was_waiting_to_be_read_again(retold, model):
    retold.ingest(*says(0, *range(3, 30)), *says(30, reply_to="31"))
    retold.ingest(*says(1, 31), flags=["--no-wait"])
    calls = model.calls
    retold.sql("DELETE FROM retold_log.queue; DELETE FROM retold_log.leases")
    retold.json("rebuild")
    retold.ingest(*says(40, chat="other"))
    assert read_since(model, calls) == [1, *range(3, 15), 30, 31, 40]


def test_a_reply_is_read_again_when_its_target_comes_later_in_time_too(retold, model):
    retold.ingest(*says(1, reply_to="2"))
    retold.ingest(*says(2, 3))
    assert read_since(model, 1) == [1, 2, 3]


def test_messages_in_order_or_in_one_batch_are_read_once(retold, model):
    for numbers in ([0, 1], [2], [5, 4, 3]):
        retold.ingest(*says(*numbers, reply_to="0"))
    retold.json("rebuild")
    retold.ingest(*says(0, 6, reply_to="0"))
    assert read_since(model, 0) == [*range(7)]


def test_the_new_reading_replaces_the_old_unless_it_fails(retold, model):
    retold.ingest(*says(5))
    [first] = retold.facts()
    model.respond = lambda asked: Answer(stop="refusal") if "'5'" in str(asked.messages) else nothing(asked)
    retold.ingest(*says(4))
    assert (retold.facts(), retold.values("SELECT count(*) FROM dead_letters")) == ([first], [1])
    model.respond = nothing
    retold.json("dead-letters", "retry")
    assert retold.facts() == []
    assert verified(retold)


def test_a_rejected_fact_stays_rejected_when_its_message_is_read_again(retold):
    retold.ingest(post(5, "Ann", "I live in Oslo"), post(6, "Ann", "My sister Eva works at Alda"))
    retold.json("review", "reject", fact_id(retold, "Oslo"))
    kept = [
        retold.values(f"SELECT {key} FROM {view}")
        for key, view in (("fact_id", "current_facts"), ("entity_id", "entities"))
    ]
    retold.ingest(post(4, "Ann", "hello"))
    assert retold.facts() == [("Eva", "company", "Alda")]
    assert [retold.values("SELECT fact_id FROM current_facts"), retold.values("SELECT entity_id FROM entities")] == kept


def test_reading_again_keeps_to_the_budget_and_outlasts_the_loss_of_the_queue(retold, model, new_product):
    retold.ingest(*says(*range(5, 8)))
    paused = retold.run("ingest", retold.write(says(4)), "--max-cost", "0.000001", "--json")
    assert (paused.code, paused.json["waiting"], model.calls) == (1, 4, 1)
    retold.json("export", backup := retold.folder / "log.jsonl")
    restored = new_product(RETOLD_EXTRACTOR="claude")
    restored.use_model(model)
    restored.json("restore", backup)
    restored.ingest()
    assert read_since(model, 1) == [4, 5, 6, 7]


def test_an_answer_that_is_being_read_when_its_question_comes_is_read_again(retold):
    store = retold.system.store
    retold.ingest(ANSWERS[0], flags=["--no-wait"])
    catch_up(store, ENQUEUE)
    reader = ChatReader(store, LocalExtractor(), ExtractionScope("local"), retold.system.budget())
    assert reader.step()  # it has the window, and has logged nothing
    retold.ingest(QUESTIONS[0], flags=["--no-wait"])
    catch_up(store, ENQUEUE)
    eventually(lambda: not reader.step(start=False))
    reader.close()
    retold.ingest()
    assert retold.facts() == FACTS[:1]


def test_a_standby_run_reads_them_again_when_it_is_promoted(retold):
    retold.ingest(*ANSWERS[:2])
    run = retold.json("reprocess")["run"]
    retold.ingest(*QUESTIONS[:2])
    assert retold.json("diff", run)["unread"] == 4
    retold.json("promote", run)
    assert retold.facts() == FACTS[:2]
