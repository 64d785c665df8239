"""Which messages are read together, and which windows need no call."""

import pytest

from retold.agents.extraction.hosted.conversations import is_worth_reading
from tests.agents.extraction.hosted.chats import BOT, IVAN, PETR, extract, message, window
from tests.fakes.script import one_fact_each


def worth(*said):
    """The last message is new. Petr's start with "P:"."""
    *earlier, new = (message(str(n), s.removeprefix("P:"), PETR if s[:2] == "P:" else IVAN) for n, s in enumerate(said))
    return is_worth_reading(window(new, earlier=tuple(earlier)))


@pytest.mark.parametrize(
    "said",
    [
        ["Heyyy, how are you?"],
        ["P:Hi! How are you?", "good, thanks👍🏽"],
        ["P:I fell off my bike", "ahahaha 😂😂"],
        ["Всем привет!", "P:ахаха)))", "спасибо"],
        ["P:Send it by Friday", "ok", "P:thanks", "👍"],
        ["I will send it", "P:ok", "thanks"],
    ],
)
def test_chatter_that_answers_nothing_needs_no_call(said):
    assert not worth(*said)


@pytest.mark.parametrize(
    "said",
    [
        *([text] for text in ("yes", "no", "sent it", "done", "да", "+", "jaja", "ha", "ndiyo", "好", "👎", "✅", "7")),
        ["hi, I moved"],
        ["P:Send it by Friday", "ok"],
        ["P:Send it by Friday", "let me see", "P:lol", "hmm", "👍"],
        ["P:Envoie-le vendredi", "P:merci", "👌"],
        ["P:What is your cat called?", "Lol"],
        ["P:猫の名前は？", "Hi"],
    ],
)
def test_a_short_answer_or_follow_up_is_read_in_any_language(said):
    assert worth(*said)


def test_a_reply_to_an_old_request_is_read():
    asked = {"old": message("old", "Send it by Friday", PETR)}
    assert extract(window(message("1", "👍", reply_to="old"), replied_to=asked))[1].calls == 1
    assert extract(window("👍", "lol"))[1].calls == 0


def test_in_an_unshared_chat_each_person_is_read_apart_with_the_replies_that_are_surely_theirs():
    chat = window(
        message("1", "ivan-new"),
        message("2", "for-petr", BOT, reply_to="0"),
        message("3", "petr-new", PETR, reply_to="1"),
        message("4", "for-either", BOT),
        earlier=(message("0", "petr-old", PETR), message("00", "petr-only", BOT)),
        chat="default",
    )
    into, server = extract(chat, respond=one_fact_each)
    marks = ("ivan-new", "Ivan", "petr-old", "petr-only", "for-petr", "petr-new", "Petr", "for-either")
    assert [tuple(mark for mark in marks if mark in asked.prompt) for asked in server.requests] == [
        marks[:2],
        marks[2:7],
    ]
    assert list(into.claims) == ["1", "3"]
