"""Messages that mean something only after an earlier one."""

import pytest

from tests.agents.extraction.local.chats import said


@pytest.mark.parametrize(
    ("lines", "claims"),
    [
        (["Ann> where do you work?", "Norvik"], ["Kim: company=Norvik"]),
        (["Ann> how was the film?", "Norvik"], []),
        (["Ann> where do you work?", "Why?"], []),
        (["Bot> where do you live?", "leeds"], ["Kim: city=Leeds"]),
        (["Ann> where does your brother live?", "Munich"], ["Kim's brother: city=Munich"]),
        (["Ann> I'm a nurse, and you?", "teacher"], ["Kim: position=teacher"]),
        (["Ann> Bob, where do you work?", "Norvik"], []),
        (["Ann> where do you live?", "Bob> lunch?", "Kim^0> Leeds"], ["Kim: city=Leeds"]),
        (["Ann> who's your manager?", "Dana"], ["reporting(Dana manager, Kim subordinate)"]),
        (["Ann> I got the job!", "where??", "Ann> Quill!"], ["Ann: company=Quill"]),
        (["Ann> my birthday is May 2", "mine is June 9"], ["Kim: birthday=--06-09"]),
        (["Аня> а жена где работает?", "в Сбере"], ["Kim's жена: company=Сбер"]),
    ],
)
def test_a_short_answer_takes_its_meaning_from_the_question(lines, claims):
    assert said(*lines) == claims


@pytest.mark.parametrize(
    ("lines", "claims"),
    [
        (["Ann> are you still at Norvik?", "yep"], ["Kim: company=Norvik"]),
        (["Ann> are you still at Norvik?", "not anymore"], ["Kim: company=Norvik [ended]"]),
        (["Ann> Kim works at Norvik", "no I don't"], ["Kim: company=Norvik [denied]"]),
        (["Ann> are you a doctor?", "no, a nurse"], ["Kim: position=nurse", "Kim: position=doctor [denied]"]),
        (["Ann> who here speaks German?", "I do"], ["Kim: language=German"]),
        (["Ann> I live in Leeds", "me too"], ["Kim: city=Leeds"]),
        (["Ann> I live in Leeds. I'm so tired of this rain", "me too"], []),
        (["Bot> you are vegan", "me too"], []),
        (["Ann> I work at Norvik", "I work there too"], ["Kim: company=Norvik"]),
        (["I work at Norvik", "just kidding"], ["Kim: company=Norvik [denied]"]),
    ],
)
def test_yes_no_and_me_too_take_up_what_was_said(lines, claims):
    assert said(*lines) == claims


@pytest.mark.parametrize(
    ("lines", "claims"),
    [
        (["I work at Norvik", "sorry, I meant Norvex"], ["Kim: company=Norvex [correction]"]),
        (["I live in York", "Leeds*"], ["Kim: city=Leeds [correction]"]),
        (["my birthday is March 12", "oops, 21 not 12"], ["Kim: birthday=--03-21 [correction]"]),
        (["Ann> I work at Norvik", "sorry, Norvex"], []),
        (["I work at Norvik", "I work at Quill"], ["Kim: company=Quill"]),
        (["живу в Туле", "ой, в Твери то есть"], ["Kim: city=Тверь [correction]"]),
    ],
)
def test_a_correction_replaces_the_speakers_own_value(lines, claims):
    assert said(*lines) == claims
