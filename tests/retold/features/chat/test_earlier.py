"""Earlier chats are read again with their steps, which stay their sender's own, and go with what they repeat."""

import pytest

from retold.agents.chat.outcome import MAX_BYTES, TurnOutcome
from retold.agents.chat.shapes import ChatArtifact, ChatStep
from retold.schemas.errors import Unavailable
from retold.schemas.usage import Usage
from tests.events import post
from tests.fakes.script import Answer, Failure, call


def turns(memory, chat="chat", **more):
    return {message.text: message.turn for message in memory.list_chat_messages(chat, **more).items if message.turn}


def test_a_message_has_one_reply_however_its_tries_overlap(memory, model):
    def overtaken(asked):
        memory.chat("Hello", message_id="m1")
        return Answer(text="The slow one.")

    model.says(overtaken, Answer(text="The quick one.", thinking="Hurry\0."))
    slow = memory.chat("Hello", message_id="m1")
    later = memory.chat("Hello", message_id="m1")

    assert slow.conversation == later.conversation == "The quick one." and later.thinking == "Hurry\ufffd."
    assert (len(model.requests), slow.cost > 0, later.cost) == (2, True, 0)
    assert [message.text for message in memory.list_messages("chat").items] == ["Hello", "The quick one."]
    assert turns(memory)["Hello"].reply_id == slow.reply_id == later.reply_id


def test_steps_reach_only_their_sender_and_go_with_what_they_repeat(rig, memory, model, space):
    memory.publish([post(1, "Alice", "My locker code is quince", "2020-01-01", chat="diary")], wait=True)
    memory.publish([post(n, name, "Hi", chat="team") for n, name in enumerate(("Alice", "Bob"))], wait=True)
    papers = Answer([call("literature__search_papers", query="caffeine")], thinking="Ask Zoltan Kiss, I think.")
    model.says(Answer(text="In your diary."), papers, Answer(text="Two papers."), *[Failure(500)] * 4)
    memory.chat("Where is my locker code?", sender="Alice", chat="team")
    reply = memory.chat("Is coffee good?", sender="Bob")
    with pytest.raises(Unavailable):
        memory.chat("And tea?", sender="Cal", chat="failed")

    assert "quince" in turns(memory, "team", user_id="Alice")["Where is my locker code?"].steps[0].text
    assert "quince" not in memory.list_chat_messages("team", user_id="Bob").model_dump_json()
    assert memory.list_chat_messages("chat", user_id="Alice").items == []
    assert [chat.chat for chat in memory.list_assistant_chats().items] == ["failed", "chat", "team"]
    assert [chat.opening for chat in memory.list_assistant_chats(user_id="Bob").items] == ["Is coffee good?", "Hi"]
    assert memory.list_assistant_chats("coffee", user_id="Alice").items == []
    first = memory.list_assistant_chats(limit=1)
    assert [chat.chat for chat in memory.list_assistant_chats(cursor=first.next_cursor).items] == ["chat", "team"]
    assert "Your message is kept" in turns(memory, "failed")["And tea?"].error.detail

    rig.product.json("rebuild", "work")
    kept = turns(memory)["Is coffee good?"]
    assert (kept.steps, kept.artifacts, kept.model) == (reply.steps, reply.artifacts, reply.model) and kept.artifacts

    memory.erase(before="2021", keep_facts=True, drop_items=True)
    assert (turns(memory, "team"), "quince" in rig.log(space), len(turns(memory))) == ({}, False, 1)
    memory.add_message("Hello", "Zoltan Kiss", chat="late")
    memory.erase(entity="Zoltan Kiss")
    assert (turns(memory), "Zoltan" in rig.log(space), len(turns(memory, "failed"))) == ({}, False, 1)
    memory.erase(chat="failed")
    assert "Your message is kept" not in rig.log(space)


def test_a_chat_of_the_page_is_still_listed_when_its_replies_go_with_another_person(memory, model):
    memory.add_message("Hello", "Zoltan Kiss", chat="team")
    model.says(Answer(text="Ask Zoltan Kiss."))
    memory.chat("Who can help?", sender="Bob", chat="chat-2025-03-04-x7k")
    memory.erase(entity="Zoltan Kiss")

    assert turns(memory, "chat-2025-03-04-x7k") == {}
    assert [chat.opening for chat in memory.list_assistant_chats().items] == ["Who can help?"]


def test_what_does_not_fit_in_an_event_is_left_out_and_named():
    def artifact(title, size):
        shared = {"media_type": "text/plain", "position": 0, "encoding": "text", "call_ids": ()}
        return ChatArtifact(id=title, title=title, content="x" * size, **shared)

    spent = {"provider": "claude", "model": "m", "usage": Usage(), "cost": 0}
    heavy = TurnOutcome(steps=[], artifacts=[artifact("scan", MAX_BYTES), artifact("note", 10)], **spent).fitted()
    assert [one.title for one in heavy.artifacts] == ["note"] and "“scan”" in heavy.steps[-1].text

    steps = [ChatStep(type="tool_result", text="é" * MAX_BYTES), ChatStep(type="text", text="Done.")]
    long = TurnOutcome(steps=steps, artifacts=[], **spent).fitted()
    assert len(long.model_dump_json().encode()) < MAX_BYTES + 1000
    assert long.said("text") == "Done." and "long steps" in long.said("notice")
