"""Who a fact lands on."""

import pytest

from tests.agents.extraction.local.chats import said


@pytest.mark.parametrize(
    ("lines", "claims"),
    [
        (["Ann> hi", "you live in Leeds"], ["Ann: city=Leeds"]),
        (["Ann> hi", "Bob> hi", "Ann, you live in Leeds"], ["Ann: city=Leeds"]),
        (["Ann> hi", "Bob> hi", "Kim^0> you live in Leeds"], ["Ann: city=Leeds"]),
        (["Ann> hi", "Bob> hi", "you live in Leeds"], ["Bob or Ann: city=Leeds"]),
        (["Bot> hi", "you live in Leeds"], []),
        (["Ann> hi", "Bob> hi", "Happy birthday, Bob 🎉"], ["Bob: birthday=--05-15"]),
        (["Ann> hi", "Bob> hi", "happy birthday!"], []),
        (["Ann> hi", "Bob> hi", "Cy> hi", "say hi to your wife, Bob"], []),
    ],
)
def test_you_follows_the_vocative_the_reply_or_the_only_other_person(lines, claims):
    assert said(*lines) == claims


@pytest.mark.parametrize(
    ("lines", "claims"),
    [
        (["Ann> saw Maria and Ian today", "she works at Norvik now"], ["Maria: company=Norvik"]),
        (["Ann> saw Maria and Julia today", "she works at Norvik now"], ["Maria or Julia: company=Norvik"]),
        (["she works at Norvik now"], []),
        (["I have a dog", "he loves carrots"], []),
        (["I have a sister", "her name is Kate"], ["siblinghood(Kate sibling, Kim sibling)"]),
        (
            ["Ian and Kate work at Quill. they live in Bath"],
            ["Ian: company=Quill", "Kate: company=Quill", "Ian: city=Bath", "Kate: city=Bath"],
        ),
        (["Аня> виделась с Олегом", "он теперь в Яндексе"], ["Олег: company=Яндекс"]),
    ],
)
def test_he_and_she_follow_the_conversation(lines, claims):
    assert said(*lines) == claims


@pytest.mark.parametrize(
    ("lines", "claims"),
    [
        (["Ann> how's Leo?", "good, just started at Quill"], ["Leo: company=Quill"]),
        (["Ann> how are you?", "good, just started at Quill"], ["Kim: company=Quill"]),
        (["Аня> как сестра?", "нормально, в Сочи переехала"], ["Kim's сестра: city=Сочи"]),
        (["Аня> видел Лену?", "Игорь> да. собаку завела"], ["Лена: pet=собака"]),
    ],
)
def test_an_omitted_subject_follows_the_question_or_the_verb(lines, claims):
    assert said(*lines) == claims
