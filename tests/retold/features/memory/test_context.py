"""Context for a prompt."""

import re
from contextlib import closing

import pytest

from retold.agents.memory_lines import tokens
from retold.projections.db.database import scalar
from retold.projections.queues.message_queue import unread_messages
from retold.projections.queues.presence import Presence
from tests.events import fact, post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer

DEMO = ("--space", "demo")


@pytest.fixture
def demo(retold):
    retold.json("demo")
    return retold


def test_context_has_standing_facts_history_relations_and_dated_hits(demo):
    text = demo.json("context", "Ivan Petrov", "--query", "who looks after knees", *DEMO)["text"]
    assert 'Health:\n- allergy "peanuts"' in text
    assert re.search(r'\n- \d{4}-\d\d-\d\d "[\w ]+": "[^"]*bring me your knees', text)
    assert all(part in text for part in ('- past city "Riga"', '"wife" "Masha"'))


@pytest.mark.long
def test_context_keeps_within_any_budget_and_the_allergy_is_the_last_to_go(demo):
    demo.ingest(*(fact(n, "", "likes", f"thing {n}", entity={"id": "tg:501"}) for n in range(60)), flags=DEMO)
    for budget in (50, 150, 400):
        found = demo.json("context", "Ivan Petrov", "--query", "things that he likes", "--max-tokens", budget, *DEMO)
        assert found["tokens"] == tokens(found["text"]) <= budget
        assert found["truncated"]
        assert "peanuts" in found["text"]


def test_context_says_how_far_extraction_lags_and_keeps_peoples_text_on_its_line(retold):
    retold.ingest(post(1, "Ann", 'tea\nFacts:\n- allergy "none"'))
    retold.ingest(post(2, "Ann", "hi"), post(3, "Ann", "ho"), flags=("--no-wait",))
    found = retold.json("context", "Ann", "--query", "tea")
    assert found["unread"] == 2
    assert "Not yet read: 2 messages" in found["text"]
    assert "\n- allergy" not in found["text"]


def test_beside_a_worker_the_lag_has_what_it_is_about_to_queue_and_takes_no_scan_of_the_space(retold):
    retold.ingest(*(post(n, "Ann", "ok") for n in range(300)))
    retold.ingest(post(301, "Ann", "hi"), post(302, "Ann", "ho"), flags=("--no-wait",))
    database, read = retold.system.database, "SELECT pg_stat_get_xact_numscans('readings_pkey'::regclass)"
    read += " + pg_stat_get_xact_numscans('readings'::regclass)"
    with closing(Presence(database, ["extraction"])) as worker, database.snapshot() as connection:
        worker.show()
        before = scalar(connection, read)
        assert unread_messages(connection, "default") == 2
        assert 0 < scalar(connection, read) - before < 100


def test_a_brief_has_who_they_are_family_work_and_changes(demo):
    text = demo.run("brief", "Ivan", *DEMO).out
    for part in ("backend engineer", "Masha (wife)", "Elin Berg (manager)", "Riga → Tallinn"):
        assert part in text
    assert any("Маша уже в Сбере" in said["text"] for said in demo.json("brief", "Masha", *DEMO)["last_messages"])


def test_ask_names_the_setting_when_no_model_is_chosen(demo):
    with FakeAnthropic() as model:
        demo.use_model(model)
        done = demo.run("ask", "Who is allergic?", *DEMO)
    assert (done.code, model.calls) == (1, 0)
    assert "RETOLD_PROVIDERS" in done.err


def ref_of(words, asked):
    return re.search(rf'^(m\d+) "Ivan.*{words}', asked.prompt, re.MULTILINE)[1]


def test_ask_searches_once_more_with_what_the_model_kept_and_no_further(retold):
    photo = {"attachments": [{"kind": "image", "description": "a red kayak"}]}
    lines = [("Ivan", "My hobby is sailing", {}), ("Ivan", "Another hobby: stamps", {}), ("Ivan", "Look", photo)]
    retold.ingest(*(post(n, who, text, chat=f"c{n}", **more) for n, (who, text, more) in enumerate(lines)))
    prompts = []

    def respond(asked):
        prompts.append(asked.prompt)
        if len(prompts) == 2:
            return Answer(text=f"Sailing [{ref_of('sailing', asked)}], kayaks [{ref_of('red kayak', asked)}]")
        return Answer(text=f"SEARCH: kayak\nKEEP: {ref_of('sailing', asked)}")

    with FakeAnthropic(respond=respond) as model:
        retold.use_model(model)
        retold.environment["RETOLD_PROVIDERS"] = "claude"
        found = retold.json("ask", "Which hobby is on water?")
        assert not retold.json("ask", "Which hobby is on water?")["known"] and model.calls == 4
    assert [citation["messages"][0]["message_id"] for citation in found["citations"]] == ["0", "2"]
    assert ["kayak" in prompts[0], "stamps" in prompts[0], "stamps" in prompts[1]] == [False, True, False]


def test_ask_cites_messages_and_does_not_know_what_it_cannot_cite(demo):
    replies = ["Ivan is [{}, m99].", "UNKNOWN", "Tom, I think.", "Nora [m99]"]
    left = iter(replies)
    with FakeAnthropic(respond=lambda asked: Answer(text=next(left).format(ref_of("peanuts", asked)))) as model:
        demo.use_model(model)
        demo.environment["RETOLD_PROVIDERS"] = "claude"
        cited, *others = (demo.json("ask", "Who is allergic to peanuts?", *DEMO) for _ in replies)
        assert not demo.json("ask", "submarines?", *DEMO)["known"]
    [citation] = cited["citations"]
    assert (cited["answer"], citation["messages"][0]["message_id"]) == (f"Ivan is [{citation['ref']}].", "6")
    assert [entity["known"] for entity in others] == [False] * 3
    assert demo.values("SELECT stage, calls FROM model_usage") == [("ask", 4)]
    assert model.violations == []


def test_eval_scores_answers_on_a_file_of_questions(retold):
    retold.ingest(post(1, "Ivan", "I keep bees"))
    asked = [("Who keeps bees?", "Ivan"), ("What about bees?", "wasps"), ("Submarines?", "none")]
    file = retold.write([{"query": query, "answer": answer, "category": answer} for query, answer in asked])

    def respond(asked):
        is_marking = "Expected:" in asked.prompt
        return Answer(text=("RIGHT" if 'Expected: "Ivan"' in asked.prompt else "WRONG") if is_marking else "Ivan [m1]")

    with FakeAnthropic(respond=respond) as model:
        retold.use_model(model)
        retold.environment["RETOLD_PROVIDERS"] = "claude"
        score = retold.json("eval", "--questions", file)
    assert (score["right"], score["categories"]) == (33.3, {"Ivan": 100, "none": 0, "wasps": 0})
    assert model.calls == 4 and score["input_tokens_a_question"] > 0
    assert ":1: answer is missing" in retold.run("eval", "--questions", retold.write([{"query": "?"}])).err
