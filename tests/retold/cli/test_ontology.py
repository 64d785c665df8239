"""The commands that set the ontology and score an extractor."""

import pytest

from tests.events import chat, fact, relation
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import one_fact_each

CARS = """
kinds = ["vehicle"]

[predicates.car]
rule = "one"
description = "the car that they drive"
phrases = ["I drive a {value}"]

[relations.mentorship]
roles = ["mentor", "mentee"]
labels = { mentor = "mentor" }
"""


def set_ontology(retold, text, *flags):
    (retold.folder / "own.toml").write_text(text)
    return retold.run("ontology", "set", "own.toml", *flags)


def test_ones_own_terms_are_validated_extracted_and_fused_in_their_space_alone(retold):
    assert set_ontology(retold, CARS, "--space", "a").code == 0
    events = [fact(1, "Ben", "car", "Saab", "2020-01-01"), fact(2, "Ben", "car", "Kia"), *chat("Ann: I drive a Volvo")]
    retold.ingest(*events, relation(3, "mentorship", ("Ben", "mentor"), ("Cat", "mentee")), flags=("--space", "a"))
    assert retold.facts() == [("Ann", "car", "Volvo"), ("Ben", "car", "Kia")]
    assert retold.run("ingest", retold.write(events), "--json").json["rejected"] == 2
    assert retold.json("verify")["ok"]


def test_the_ontology_for_all_spaces_reaches_prompts_and_lets_dead_letters_in(retold):
    assert retold.run("ingest", retold.write([fact(1, "Ben", "car", "Saab")])).code == 1
    assert retold.run("dead-letters", "retry").code == 1
    set_ontology(retold, CARS)
    assert retold.json("dead-letters", "retry")["retried"] == 1
    assert (retold.facts(), retold.json("dead-letters")) == ([("Ben", "car", "Saab")], [])
    with FakeAnthropic() as model:
        retold.use_model(model)
        retold.ingest(*chat("Ann: I drive a Kia", space="new"), flags=("--extractor", "claude"))
    assert "the car that they drive" in model.requests[0].system


def test_a_changed_rule_fuses_known_facts_again(retold):
    retold.ingest(fact(1, "Ann", "city", "Oslo", "2020-01-01"), fact(2, "Ann", "city", "Riga"))
    set_ontology(retold, '[predicates.city]\nrule = "many"')
    assert len(retold.facts()) == 2
    retold.json("ontology", "reset")
    assert retold.facts() == [("Ann", "city", "Riga")]


def test_a_replaced_ontology_keeps_the_facts_that_were_known(retold):
    retold.ingest(fact(1, "Ann", "company", "Alda"), relation(2, "friendship", ("Ann", "friend"), ("Ben", "friend")))
    set_ontology(retold, "extends = false\n" + CARS)
    retold.ingest(*chat("Cat: I live in Oslo"))
    assert list(retold.json("ontology")["predicates"]) == ["car"]
    assert retold.facts() == [("Ann", "company", "Alda")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[predicates.car", "not valid TOML"),
        ('[predicates.car]\nrule = "some"', "predicates.car.rule"),
        ('[predicates.car]\nrule = "one"\ncolour = 1', "predicates.car.colour"),
        ('[predicates.car]\nrule = "one"\nvalue_kind = "vehicle"', "'vehicle' is not in kinds"),
        ("predicates = 3", "predicates"),
    ],
)
def test_a_bad_ontology_is_refused_with_its_cause(retold, text, cause):
    done = set_ontology(retold, text)
    assert done.code == 1
    assert cause in done.err


def test_a_dead_letter_can_be_discarded(retold):
    retold.run("ingest", "-", stdin=b"junk")
    [letter] = retold.json("dead-letters")
    assert (letter["location"], letter["payload"]) == ("stdin:1", "junk")
    assert retold.run("dead-letters", "discard").code == 2
    retold.json("dead-letters", "discard", letter["dead_letter_id"])
    assert retold.json("status")["dead_letters"] == 0


def test_eval_scores_a_file_of_cases_with_its_cost_and_leaves_the_memory_alone(retold):
    checks = [
        {"is": "current", "who": "^Ann$", "predicate": "likes", "value": "topic"},
        {"is": "never", "who": "Ann", "predicate": "*"},
    ]
    file = retold.write([{"id": "one", "events": chat("Ann: I like tea"), "expect": checks}])
    with FakeAnthropic(respond=one_fact_each) as model:
        retold.use_model(model)
        score = retold.json("eval", file, "--extractor", "claude", "--model", "claude-haiku-5-5")
    assert (score["cases"], score["found"], score["guards"], len(score["failures"])) == (0, 100, 0, 1)
    assert (score["model"], score["spend"]["calls"]) == ("claude-haiku-5-5", 1)
    assert retold.json("status")["events"] == 0


def test_the_shipped_cases_hold_the_local_extractor_and_fusion_to_their_level(retold):
    score = retold.json("eval")
    assert score["groups"]["fusion"] == 100
    assert score["cases"] >= 80
    assert score["guards"] >= 98


def test_a_file_that_holds_no_cases_is_named(retold):
    done = retold.run("eval", retold.write(chat("Ann: hi"), "chat.jsonl"))
    assert done.code == 1
    assert "chat.jsonl:1: not a case" in done.err


def test_explain_shows_what_was_read_and_dropped_and_stores_nothing(retold):
    shown = retold.run("explain", "I live in Leeds. If I work at Norvik, good.", "--sender", "Ann").out
    assert "lives.lives_in" in shown
    assert "dropped: a condition, a wish or a story governs it" in shown
    [claim] = retold.json("explain", "Norvik", "--after", "where do you work?")["claims"]
    assert (claim["predicate"], claim["value"]) == ("company", "Norvik")
    assert retold.json("sql", "SELECT * FROM current_facts") == []
