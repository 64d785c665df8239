"""Loose and oblique English, and words that lean on what came before."""

import pytest

from tests.agents.extraction.local.chats import said


@pytest.mark.parametrize(
    ("text", "claims"),
    [
        ("I'm a hydrologist", ["Kim: position=hydrologist"]),
        ("I'm a health and safety officer", ["Kim: position=health and safety officer"]),
        ("I am a student and shop assistant", ["Kim: position=shop assistant"]),
        ("I live in Leeds working as a vet", ["Kim: city=Leeds", "Kim: position=vet"]),
        ("just got home from work at Quill", ["Kim: company=Quill"]),
        ("civil engineering is my day job", ["Kim: position=civil engineering"]),
        ("I live on a farm with a total of 3 cats", ["Kim: pet=cat"]),
        ("I-I'm a sonographer", ["Kim: position=sonographer"]),
        ("i bartend on the weekends", ["Kim: position=bartender"]),
        ("speaking as a dentist, please floss", ["Kim: position=dentist"]),
        ("I cheerfully work at Quill", ["Kim: company=Quill"]),
        ("six months into the job at Quill", ["Kim: company=Quill"]),
        ("handed in my notice at Quill", ["Kim: company=Quill [ended]"]),
        ("my first day at Quill is on the 3rd of June", ["Kim: company=Quill from 2024-06-03"]),
        ("been in Berlin 5 years now", ["Kim: city=Berlin from 2019"]),
        ("leeds born, york based", ["Kim: hometown=Leeds", "Kim: city=York"]),
        ("Ann lives in Leeds and Ben in York", ["Ann: city=Leeds", "Ben: city=York"]),
        ("i keep busy and play the accordion", ["Kim: hobby=accordion"]),
        ("ran home to feed the cats", ["Kim: pet=cat"]),
        ("mushrooms? hate them", ["Kim: dislikes=mushrooms"]),
        ("no sesame please, I'm allergic", ["Kim: allergy=sesame"]),
        ("Tom and Anna are twins", ["siblinghood(Anna sibling, Tom sibling)"]),
        ("my old boss Priya called", ["reporting(Kim subordinate, Priya manager) [ended]"]),
        ("we signed Oakline as a client", ["client_vendor(Kim vendor, Oakline client)"]),
    ],
)
def test_loose_wordings_are_read(text, claims):
    assert said(text) == claims


@pytest.mark.parametrize(
    "text",
    [
        "i am a canadian",
        "i work out at PureGym",
        "not that i live in Leeds",
        "ideally i live in Porto",
        "I could sell up and play the cello",
        "the dog in that film was so sad i cried",
        "love it",
    ],
)
def test_what_only_looks_like_them_gives_nothing(text):
    assert said(text) == []


@pytest.mark.parametrize(
    ("lines", "claims"),
    [
        (["Ann> ever heard of Quill?", "i work there"], ["Kim: company=Quill"]),
        (["Ann> do you like cats?", "i have three"], ["Kim: pet=cat"]),
        (["Ann> I have a cat. any kids?", "i have three"], []),
        (["Ann> I live in Leeds", "im in Hull"], ["Kim: city=Hull"]),
        (["Ann> who speaks Dutch?", "Tom does"], ["Tom: language=Dutch"]),
        (["Tom got a new job", "Ann> where?", "Quill"], ["Tom: company=Quill"]),
        (["Ann> didn't you move to Lyon?", "yep"], ["Kim: city=Lyon"]),
    ],
)
def test_values_and_subjects_come_from_the_line_before(lines, claims):
    assert said(*lines) == claims


@pytest.mark.parametrize(
    ("lines", "claims"),
    [
        (["Hi Dad!", "Tom> hello"], ["parenthood(Kim child, Tom parent)"]),
        (["Hi Dad!", "Ann> hello"], []),
        (["Tom> hi", "Hi Dad!", "Tom> hello"], []),  # the greeting itself has said it
        (["Ann, are you there?", "u17> yes"], ["u17 aka Ann"]),
        (["Ann, are you there?", "Eve> yes"], []),
        (["Ann, are you there?", "u17> Ann is out"], []),
        (["this is my sister Ann", "u17> hi"], ["u17 aka Ann", "siblinghood(Kim sibling, u17 sibling)"]),
        (["u17> hi, I'm Ann", "Ann works at Quill"], ["u17: company=Quill"]),
    ],
)
def test_whoever_answers_is_the_one_who_was_called_or_introduced(lines, claims):
    assert said(*lines) == claims


def test_a_relation_with_an_unclear_member_is_claimed_for_review():
    claims = said("Ann> saw Maria and Julia today", "she is my sister")
    assert claims == ["siblinghood(Kim sibling, Maria or Julia sibling)"]
