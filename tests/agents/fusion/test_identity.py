"""Fusion finds who is meant."""

import pytest

from retold.schemas.claims import Mention
from tests.agents.fusion.given import ANN, BEN, CAT, Fused, has, named, related, relative, says, sender

IVAN = sender("Иван Петров")


def lives(subject, city="Oslo"):
    return has(subject, "city", city)


def marries(husband, name):
    return related("marriage", (husband, "spouse"), (relative(husband, "wife", name), "spouse", {"label": "wife"}))


@pytest.mark.parametrize(
    ("present", "called"),
    [("Robert Hale", "Bob"), ("Мария Ильина", "Маша"), ("Maria Ilina", "Мария"), ("Прохор Дёмин", "Прохору")],
)
def test_a_nickname_a_case_form_or_another_script_finds_someone_in_the_chat(present, called):
    fused = Fused(says(sender(present), 1), says(ANN, 2, lives(named(called))))
    assert fused.current == [(present, "Oslo")]


@pytest.mark.parametrize(
    ("present", "called"), [("Roman", "Oman"), ("Ward 14", "Ward 15"), ("Anna Keller", "Anna Roos")]
)
def test_likeness_alone_does_not_merge(present, called):
    assert Fused(says(sender(present), 1), says(BEN, 2, lives(named(called)))).current == [(called, "Oslo")]


def test_a_person_is_not_a_cafe_of_the_same_name():
    fused = Fused(says(sender("Mila"), 1), says(ANN, 2, has(ANN, "company", "Mila")))
    assert sorted(row.kind for row in fused.entities.values() if row.name == "Mila") == ["organization", "person"]


def test_two_peoples_annas_stay_two_and_each_means_their_own():
    fused = Fused(
        says(BEN, 1, marries(BEN, "Anna")),
        says(CAT, 2, lives(relative(CAT, "sister", "Anna"), "Riga")),
        says(BEN, 3, lives(named("Anna"))),
    )
    assert fused.current == [("Anna", "Oslo"), ("Anna", "Riga")]
    assert fused.people.count("Anna") == 2


def test_a_name_that_fits_two_goes_to_review_and_to_nobody():
    fused = Fused(says(sender("Anna Keller"), 1), says(sender("Anna Roos"), 2), says(BEN, 3, lives(named("Anna"))))
    assert (fused.current, fused.reviews) == ([], ["unclear_subject"])


def test_an_unclear_mention_goes_to_review():
    fused = Fused(says(BEN, 1, lives(Mention(unclear=True, candidates=(ANN, CAT)))))
    assert (fused.current, fused.reviews) == ([], ["unclear_subject"])


def test_a_known_wife_is_found_by_nickname_in_another_chat_and_her_job_changes():
    fused = Fused(
        says(IVAN, "2020-01-01", marries(IVAN, "Мария"), has(relative(IVAN, "wife"), "company", "Альфа")),
        says(IVAN, "2024-01-01", has(named("Маша"), "company", "Сбер"), chat="other"),
    )
    assert fused.current == [("Мария", "Сбер")]
    assert fused.timeline[0] == ("Альфа", "2020-01-01", "2024-01-01")


def test_a_nameless_relative_gets_their_name_later():
    fused = Fused(
        says(BEN, 1, lives(relative(BEN, "brother"))),
        says(BEN, 2, has(relative(BEN, "brother", "Colin"), "pet", "cat")),
    )
    assert fused.current == [("Colin", "Oslo"), ("Colin", "cat")]


def test_a_nameless_wife_is_adopted_by_the_sender_who_turns_out_to_be_her():
    wedded = related("marriage", (CAT, "spouse"), (BEN, "spouse"))
    fused = Fused(says(BEN, 1, marries(BEN, None), lives(relative(BEN, "wife"))), says(CAT, 2, wedded))
    assert (fused.current, fused.members) == ([("Cat Roy", "Oslo")], [["Ben Ode", "Cat Roy"]])


def test_a_sister_is_not_the_nameless_brother():
    fused = Fused(
        says(BEN, 1, lives(relative(BEN, "brother"))), says(BEN, 2, lives(relative(BEN, "sister", "Ida"), "Riga"))
    )
    assert fused.current == [("Ida", "Riga"), ("brother (Ben Ode)", "Oslo")]


def test_my_wife_after_a_divorce_is_someone_new():
    divorce = related("marriage", (BEN, "spouse"), (relative(BEN, "wife"), "spouse"), reading="ended")
    fused = Fused(says(BEN, 1, marries(BEN, "Ida")), says(BEN, 2, divorce), says(BEN, 3, lives(relative(BEN, "wife"))))
    assert fused.current == [("wife (Ben Ode)", "Oslo")]


def test_a_pending_entity_is_adopted_when_the_person_turns_up():
    before = says(ANN, 1, lives(named("Dmitri")))
    assert Fused(before).reviews == ["pending_entity"]
    fused = Fused(before, says(sender("Dmitri Volkov"), 2))
    assert (fused.current, fused.reviews) == ([("Dmitri Volkov", "Oslo")], [])


def test_a_handle_is_adopted_by_its_owner_in_any_chat():
    fused = Fused(says(ANN, 1, lives(Mention(handle="dv"))), says(sender("D. V.", handle="DV"), 2, chat="other"))
    assert fused.current == [("D. V.", "Oslo")]


def test_a_first_name_in_another_chat_is_not_adopted():
    fused = Fused(says(ANN, 1, lives(named("Dmitri"))), says(sender("Dmitri Volkov"), 2, chat="other"))
    assert fused.current == [("Dmitri", "Oslo")]


@pytest.mark.parametrize(("newcomer", "holder", "asked"), [("Ida Ode", "Ida Ode", False), ("Ida Marsh", "Ida", True)])
def test_a_relative_is_adopted_only_with_more_than_a_first_name(newcomer, holder, asked):
    fused = Fused(says(BEN, 1, lives(relative(BEN, "sister", "Ida"))), says(sender(newcomer), 2))
    assert (fused.current, "duplicate" in fused.reviews) == ([(holder, "Oslo")], asked)


def test_one_name_under_two_ids_opens_a_review_and_merges_nothing():
    fused = Fused(says(sender("Ida Marsh", "tg:1"), 1), says(sender("Ida Marsh", "wa:2"), 2, chat="other"))
    assert (fused.people, fused.reviews) == (["Ida Marsh", "Ida Marsh"], ["duplicate"])


def test_a_renamed_sender_is_one_entity_with_both_names():
    fused = Fused(says(sender("Ida Ode", "tg:1"), 2), says(sender("Ida Marsh", "tg:1"), 1))
    assert [(row.name, row.aliases) for row in fused.entities.values()] == [("Ida Ode", ("Ida Marsh", "Ida Ode"))]
