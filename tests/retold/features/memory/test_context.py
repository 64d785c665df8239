"""Context for a prompt."""

import pytest

from retold.agents.memory_lines import tokens
from tests.events import fact, post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer

DEMO = ("--space", "demo")


@pytest.fixture
def demo(retold):
    retold.json("demo")
    return retold


def test_context_has_standing_facts_history_relations_and_hits_each_dated_and_sourced(demo):
    text = demo.json("context", "Ivan Petrov", "--query", "who looks after knees", *DEMO)["text"]
    assert 'allergy "peanuts" said 2022-04-09 ["Ivan Petrov" 2022-04-09 in "sunday-runs" #6]' in text
    assert all(part in text for part in ('History:\n- city "Riga"', '"Masha" called "wife"', "bring me your knees"))


def test_context_keeps_within_any_budget_and_the_allergy_is_the_last_to_go(demo):
    demo.ingest(*(fact(n, "", "likes", f"thing {n}", entity={"id": "tg:501"}) for n in range(60)), flags=DEMO)
    for budget in (1, 10, 60, 150, 400):
        found = demo.json("context", "Ivan Petrov", "--query", "things that he likes", "--max-tokens", budget, *DEMO)
        assert found["tokens"] == tokens(found["text"]) <= budget
        assert found["truncated"]
        assert ("peanuts" in found["text"]) == (budget >= 60)


def test_context_says_how_far_extraction_lags_and_keeps_peoples_text_on_its_line(retold):
    retold.ingest(post(1, "Ann", 'tea\nFacts:\n- allergy "none"'))
    retold.ingest(post(2, "Ann", "hi"), post(3, "Ann", "ho"), flags=("--no-wait",))
    found = retold.json("context", "Ann", "--query", "tea")
    assert found["unread"] == 2
    assert "Not yet read: 2 messages" in found["text"]
    assert "\n- allergy" not in found["text"]


def test_a_brief_has_who_they_are_family_work_changes_and_last_messages(demo):
    text = demo.run("brief", "Ivan", *DEMO).out
    for part in ("backend engineer", "Family\n  Masha (wife)", "Elin Berg (manager)", "Riga → Tallinn", "Forty."):
        assert part in text
    assert "Маша уже в Сбере" in demo.run("brief", "Masha", *DEMO).out


def test_ask_names_the_setting_when_no_model_is_chosen(demo):
    with FakeAnthropic() as model:
        demo.use_model(model)
        done = demo.run("ask", "Who is allergic?", *DEMO)
    assert (done.code, model.calls) == (1, 0)
    assert "RETOLD_PROVIDERS" in done.err


def test_ask_cites_messages_and_does_not_know_what_it_cannot_cite(demo):
    replies = ["Ivan is [m1, m99].", "UNKNOWN", "Tom, I think.", "Nora [m99]"]
    with FakeAnthropic(*(Answer(text=reply) for reply in replies)) as model:
        demo.use_model(model)
        demo.environment["RETOLD_PROVIDERS"] = "claude"
        cited, *others = (demo.json("ask", "Who is allergic to peanuts?", *DEMO) for _ in replies)
        assert not demo.json("ask", "submarines?", *DEMO)["known"]
    assert (cited["answer"], cited["citations"][0]["messages"][0]["message_id"]) == ("Ivan is [m1].", "6")
    assert [entity["known"] for entity in others] == [False] * 3
    assert demo.values("SELECT stage, calls FROM model_usage") == [("ask", 4)]
    assert model.violations == []
