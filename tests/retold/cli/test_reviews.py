"""The commands that answer reviews and correct facts."""

import pytest

from tests.events import chat, edit, fact, post, relation


@pytest.fixture(autouse=True)
def _replays_the_same(retold):
    yield
    assert retold.json("verify")["ok"]
    assert retold.sql("TABLE dead_letters") == []


def only_review(retold, kind):
    [review] = retold.json("review", "--kind", kind)
    assert review["review_id"] in retold.run("review").out
    return review


def resolve(retold, kind, *answer):
    retold.json("review", "resolve", only_review(retold, kind)["review_id"], *answer)
    assert retold.json("review", "list", "--kind", kind) == []


def fact_id(retold, value):
    return retold.values("SELECT fact_id FROM fact_history WHERE value = %s", value)[0]


@pytest.mark.parametrize("kept", ["Oslo", "Riga"])
def test_a_conflict_is_resolved_by_keeping_one_value(retold, kept):
    retold.ingest(fact(1, "Ann", "hometown", "Oslo"), fact(2, "Ann", "hometown", "Riga", "2024-06-01"))
    assert [fact["value"] for fact in only_review(retold, "conflict")["facts"]] == ["Oslo", "Riga"]
    resolve(retold, "conflict", "--keep", kept.lower())
    assert retold.values("SELECT value, source FROM fact_history") == [(kept, "manual")]


def test_a_wrong_answer_names_the_right_ones(retold):
    retold.ingest(fact(1, "Ann", "hometown", "Oslo"), fact(2, "Ann", "hometown", "Riga"))
    review_id = only_review(retold, "conflict")["review_id"]
    assert "--keep" in retold.run("review", "resolve", review_id, "--same").err
    assert "Oslo; Riga" in retold.run("review", "resolve", review_id, "--keep", "Bern").err
    assert retold.run("review", "resolve", review_id).code == 2
    resolve(retold, "conflict", "--dismiss")


@pytest.mark.parametrize(
    ("answer", "facts"),
    [
        (("--is", "Ben Ode"), [("Ben Ode", "city", "Oslo")]),
        (("--confirm", "--name", "Dmitri Volkov"), [("Dmitri Volkov", "city", "Oslo")]),
        (("--reject",), []),
    ],
)
def test_a_pending_entity_is_someone_known_or_someone_new_or_junk(retold, answer, facts):
    retold.ingest(*chat("Ben Ode: hi", "Ann Lee: Dmitri lives in Oslo"))
    assert only_review(retold, "pending_entity")["quotes"][0]["text"] == "Dmitri lives in Oslo"
    resolve(retold, "pending_entity", *answer)
    assert retold.facts() == facts
    assert retold.sql("SELECT FROM entities WHERE status = 'pending'") == []


@pytest.mark.parametrize(("answer", "people"), [("--same", 1), ("--distinct", 2)])
def test_a_duplicate_is_merged_or_kept_apart(retold, answer, people):
    retold.ingest(*(post(1, {"id": name, "name": "Ida Marsh"}, "hi", chat=name) for name in ("tg:1", "wa:2")))
    resolve(retold, "duplicate", answer)
    assert len(retold.sql("TABLE people")) == len(set(retold.values("SELECT sender_entity_id FROM messages"))) == people


def test_an_unclear_subject_gets_its_fact_once_a_person_says_who(retold):
    retold.ingest(*chat("Anna Keller: hi", "Anna Roos: hi", "Ben Ode: Anna lives in Oslo"))
    assert {review["name"] for review in only_review(retold, "unclear_subject")["candidates"]} == {
        "Anna Keller",
        "Anna Roos",
    }
    resolve(retold, "unclear_subject", "--is", "Anna Roos")
    assert retold.facts() == [("Anna Roos", "city", "Oslo")]


def test_a_rejected_fact_does_not_come_back_from_the_same_evidence_but_may_from_new(retold):
    retold.ingest(*chat("Ann: I speak Dutch and French"))
    retold.json("review", "reject", fact_id(retold, "Dutch"))
    retold.ingest(edit(1, "I speak Dutch and French!"))
    retold.json("promote", retold.json("reprocess")["run"])
    assert retold.values("SELECT value FROM fact_history") == ["French"]
    retold.ingest(post(2, "Ann", "I speak Dutch"))
    assert retold.values("SELECT value FROM fact_history") == ["Dutch", "French"]


def test_rejecting_or_ending_an_employment_does_the_same_to_its_company_fact(retold):
    retold.ingest(fact(1, "Ann", "company", "Alda", "2020-01-01"), fact(2, "Ben", "company", "Brio"))
    employment = "SELECT relation_id FROM entity_relations JOIN fact_history USING (fact_id) WHERE value = %s"
    retold.json("review", "end", *retold.values(employment, "Alda"), "--on", "2023-05")
    retold.json("review", "reject", *retold.values(employment, "Brio"))
    assert retold.values("SELECT value, valid_until::date::text FROM fact_history") == [("Alda", "2023-05-01")]
    assert retold.values("SELECT valid_until::date::text FROM entity_relation_members") == ["2023-05-01"] * 2


def test_a_relation_is_ended_for_one_member_or_for_all_or_rejected(retold):
    retold.ingest(relation(1, "team", ("Ann", "lead"), ("Ben", "member"), ("Cat", "member")))
    [team] = retold.values("SELECT relation_id FROM entity_relations")
    staying = "SELECT name FROM entity_relation_members JOIN entities USING (entity_id) WHERE valid_until IS NULL"
    retold.json("review", "end", team, "--member", "Ben")
    assert retold.values(staying) == ["Ann", "Cat"]
    retold.json("review", "end", team)
    assert retold.values(staying) == []
    retold.json("review", "reject", team)
    assert retold.sql("TABLE entity_relations") == []


def test_set_supersedes_corrects_a_value_for_life_and_holds_against_hearsay(retold):
    retold.ingest(*chat("Ann Lee: I live in Oslo", "Ann Lee: my birthday is March 12"))
    retold.json("set", "Ann", "city", "Riga", "--from", "2024-06")
    retold.json("set", "Ann", "birthday", "--03-21")
    retold.ingest(post(3, "Ben", "Ann lives in Bern", retold.values("SELECT now()")[0].isoformat()))
    assert retold.facts() == [("Ann Lee", "birthday", "--03-21"), ("Ann Lee", "city", "Riga")]
    assert [review["predicate"] for review in retold.json("review")] == ["city"]
    assert "unknown predicate" in retold.run("set", "Ann", "mood", "fine").err


def test_a_value_set_with_an_earlier_start_is_still_the_current_one(retold):
    retold.ingest(*chat("Ann Lee: I live in Oslo"))
    retold.json("set", "Ann", "city", "Riga", "--from", "2019")
    assert retold.facts() == [("Ann Lee", "city", "Riga")]


def test_unmerge_returns_each_fact_to_its_own_mention(retold):
    first, second = {"id": "tg:1", "name": "Ida Marsh"}, {"id": "wa:2", "name": "Mum"}
    retold.ingest(post(1, first, "I live in Oslo"), post(2, second, "I live in Riga", chat="b"))
    retold.ingest(post(3, first, "My husband Tom is a nurse"))
    old_id = retold.json("show", "Mum")["entity_id"]
    retold.json("merge", "Mum", "Ida Marsh")
    retold.ingest(post(4, second, "I am vegan", chat="b"))
    merged = retold.json("show", old_id)
    assert (
        merged["name"],
        sorted(fact["value"] for fact in merged["facts"] if fact["predicate"] != "marital_status"),
    ) == ("Ida Marsh", ["Riga", "vegan"])
    assert {old_id, "tg:1", "wa:2"} == set(retold.values("SELECT identifier FROM entity_identifiers"))
    retold.json("unmerge", "Mum")
    rows = retold.values("SELECT entity_name, value FROM current_facts WHERE predicate IN ('city', 'diet')")
    assert rows == [("Ida Marsh", "Oslo"), ("Mum", "Riga"), ("Mum", "vegan")]
    assert [name["relation_type"] for name in retold.json("show", "Ida Marsh")["relations"]] == ["marriage"]
    assert "not merged" in retold.run("unmerge", "Mum").err


@pytest.mark.parametrize("named_first", [False, True])
@pytest.mark.long_after(1)
def test_the_name_that_a_person_gives_a_sender_outlives_their_messages_and_a_new_run(retold, named_first):
    mum = {"id": "wa:Mum", "name": "Mum"}
    (retold.folder / "c.csv").write_text("First Name,Last Name,E-mail 1 - Value\nIda,Marsh,ida@example.org\n")
    retold.ingest(post(1, mum, "I live in Oslo"))
    retold.json("ingest", "c.csv")
    contact = retold.json("show", "Ida Marsh")["entity_id"]
    steps = [("merge", "Mum", contact), ("rename", "Mum", "Ida Marsh")]
    for step in reversed(steps) if named_first else steps:
        retold.json(*step)
    retold.ingest(post(2, mum, "I am vegan", "2030-01-01"))
    retold.json("promote", retold.json("reprocess")["run"])
    assert {name for name, _, _ in retold.facts()} == {retold.json("show", "Mum")["name"]} == {"Ida Marsh"}
    assert retold.json("context", "--user-id", "wa:Mum")["text"].count("Ida Marsh")
    retold.json("rename", "Mum", "Mum")
    assert retold.json("show", "Ida Marsh")["name"] == "Mum"


def test_a_blank_name_is_refused(retold):
    retold.ingest(post(1, "Mum", "hello"))
    for blank in ("", " \n", "\u200b"):
        assert "the new name is blank" in retold.run("rename", "Mum", blank).err


def test_a_wrong_adoption_can_be_undone_and_stays_undone(retold):
    retold.ingest(*chat("Ann Lee: Dmitri lives in Oslo", "Dmitri Volkov: hello"))
    retold.json("unmerge", "Dmitri Volkov")
    retold.ingest(post(3, {"id": "Dmitri Volkov", "name": "Dima Volkov"}, "hello again"))
    retold.json("promote", retold.json("reprocess")["run"])
    assert retold.facts() == [("Dmitri", "city", "Oslo")]


def test_merging_two_names_of_a_company_makes_one_job_of_two(retold):
    retold.ingest(fact(1, "Ann", "company", "Sber", "2020-01-01"), fact(2, "Ann", "company", "Sberbank"))
    assert "only one kind" in retold.run("merge", "Ann", "Sber").err
    assert "only a person" in retold.run("rename", "Sber", "Sberbank").err
    retold.json("merge", "Sber", "Sberbank")
    assert (retold.facts("fact_history"), len(retold.sql("TABLE entity_relations"))) == (
        [("Ann", "company", "Sberbank")],
        1,
    )
    retold.json("unmerge", "Sber")
    assert len(retold.facts("fact_history")) == len(retold.sql("TABLE entity_relations")) == 2


def test_a_decision_reaches_only_its_own_space(retold):
    retold.ingest(fact(1, "Ann", "city", "Oslo", space="a"), fact(1, "Ben", "city", "Riga"))
    assert retold.run("review", "reject", fact_id(retold, "Oslo")).code == 1
    retold.json("review", "--space", "a", "reject", fact_id(retold, "Oslo"))
    assert retold.facts() == [("Ben", "city", "Riga")]
