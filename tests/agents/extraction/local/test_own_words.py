"""Which words of a message are its sender's own."""

import pytest

from retold.agents.extraction.local.own_words import own_text
from tests.agents.extraction.local.chats import messages

EN, RU = "I am a vet. I live in Turin.", "Я ветеринар. Я живу в Твери."


def own(*lines):
    *earlier, last = messages(*lines)
    text = own_text(last, earlier)
    assert len(text) == len(last.text)
    return text


@pytest.mark.parametrize(
    "text",
    [
        f"Could you proofread this for my neighbour? {EN}",
        f"Please mark this short essay.\n\n{EN}",
        f"Here's the letter that came today\n{EN}",
        f"translate into Spanish: {EN}",
        f"Summarise\r\n{EN}",
        f"My landlord replied:\n{EN}",
        f"From the tenant: {EN}",
        f"Look what Ola sent me! {EN}",
        f"Ola just texted me this. {EN}",
        f"A customer review:\n\n{EN}",
        f"Draft a dating profile along these lines: {EN}",
        f"{EN}\n\nCan you fix the grammar?",
        f"{EN} That's what the scammer wrote.",
        f"see below\n\nBegin forwarded message:\n\n{EN}",
        f"From: Ola <ola@example.org>\nSent: Monday\n\n{EN}",
        f"Thanks!\n\nOn Mon, 3 Jun 2024 at 10:02, Ola <ola@example.org> wrote:\n{EN}",
        f"Dear Kim,\n{EN}\nYours, Ola",
        f"Interviewer: who are you?\nOla: {EN}",
        f"Ola: hello\nPer: {EN}",
        f"[10:02] Ola: {EN}",
        f"Pretend you are my patient. {EN}",
        f"Let's do a role play. {EN}",
        f"Imagine I won the lottery. {EN}",
        f"Meet my D&D character. {EN}",
        f"Two truths and a lie! {EN}",
        f'she goes "{EN}" and leaves',
        f"> {EN}",
        f"Исправь ошибки в сочинении ученика.\n\n{RU}",
        f"Переведи на английский. {RU}",
        f"Вот что пишет Оля. {RU}",
        f"Пришло от Оли:\n{RU}",
        f"-------- Пересылаемое сообщение --------\n{RU}",
        f"Оператор: слушаю\nКлиент: {RU}",
        f"Давай поиграем. {RU}",
        f"Напиши био для моего персонажа:\n{RU}",
        f"Представь, что я не я. {RU}",
    ],
)
def test_what_is_pasted_forwarded_or_made_up_is_hidden(text):
    assert "Turin" not in own(text)
    assert "Твери" not in own(text)


@pytest.mark.parametrize(
    "text",
    [
        f"Some news:\n{EN}",
        f"Update: {EN}\nPS: I miss you",
        f"A bit about me: {EN}",
        f"Check this out! {EN}",
        f"I read this article yesterday. {EN}",
        f"I can imagine. {EN}",
        f"Hi Ola,\n{EN}\nKim",
        f"Let's play a game of tennis. {EN}",
        f'Translate "good morning to all of you". {EN}',
        f'Ola wrote: "see you there at ten". {EN}',
        f"Can you recommend a dentist? {EN}",
        f"Email: kim@example.org\nCity: Turin. {EN}",
        f"Pretend I am a spy. In real life {EN}",
        f"I translate books. {EN}",
        f"Немного о себе: {RU}",
        f"Новости: {RU}",
        f"Переведи мне 500 рублей. {RU}",
    ],
)
def test_a_persons_own_words_stay(text):
    assert EN in own(text) or RU in own(text)


@pytest.mark.parametrize(
    ("earlier", "stays"),
    [
        (["Let's role-play a job interview", "Bot> Sure. Tell me about yourself", "Hello!", "Bot> Go on"], False),
        (["Ann> I'll be the guard and you be the smuggler"], False),
        (["Let's role-play a job interview", "Bot> Sure", "ok, stop the role play"], True),
        (["Can you proofread my student's essay?", "Bot> Paste it here"], False),
        (["Вот письмо от Оли:"], False),
        (["Translate: good morning", "Bot> Buenos días"], True),
        (["Can you proofread this essay?", "It was a dark night.", "Bot> Looks fine"], True),
        (["Ann> Can you proofread this essay?"], True),
    ],
)
def test_a_role_play_or_an_announced_text_goes_on_in_later_messages(earlier, stays):
    assert (own(*earlier, EN) == EN) is stays
