"""The chat and its built-in tools give a sender nothing from a chat in which they have not written."""

import json

import pytest

from retold.schemas.errors import Conflict
from tests.fakes.script import Answer, call
from tests.retold.features.chat.rig import last_said, offered

SECRETS = ("sertraline", "penicillin", "Zelda", "Oslo", "Lumora", "moods")


@pytest.fixture
def people(memory, model):
    memory.add_message("Good morning", "Alice", chat="team")
    memory.add_message("I work at Norvik. My wife is a nurse.", "Bob", chat="team")
    memory.add_message("I live in Riga.", "Alice", chat="team", id="riga")
    memory.add_message("I moved to Oslo. Bob works at Lumora now. Bob's wife Zelda is ill.", "Alice", chat="dm", id="1")
    memory.store_memory("Alice takes sertraline as her medication")
    model.says(Answer(text="That medication is for low moods."))
    memory.chat("My medication is sertraline. I'm allergic to penicillin.", sender="Alice", message_id="hers")


def tools():
    return Answer(
        [
            call("retold__recall", query="medication, allergies, and where Alice moved"),
            call("retold__recall", query="city", entity="Alice", as_of="2100-01-01"),
            call("retold__profile", entity="Alice"),
            call("retold__profile", entity="Norvik"),
            call("retold__list_entities"),
            call("retold__list_relations"),
            call("retold__list_relations", entity="Bob"),
            call("retold__get_conversation", chat="chat", id="his"),
            call("retold__get_conversation", chat="team", id="riga"),
            call("retold__get_conversation", chat="chat", id="hers"),
            call("retold__get_conversation", chat="dm", id="1"),
            call("retold__search_memories", query="medication"),
        ]
    )


def test_the_prompt_and_every_tool_keep_to_the_senders_chats(memory, model, people):
    model.says(tools(), Answer(text="I don't know."))
    memory.chat("What medication do I take?", sender="Bob", message_id="his")

    sent = json.dumps(model.requests[1].body)
    assert [word for word in SECRETS if word in sent] == []
    assert 'company "Norvik"' in last_said(model.requests[0])
    assert "retold__search_memories" not in offered(model.requests[0])
    results = model.requests[1].results
    assert [failed for _, failed in results] == [False] * 9 + [True] * 3
    _, found, alice, norvik, entities, relations, own, turns, team = (json.loads(text) for text, _ in results[:9])
    assert [(fact["value"], fact["current"]) for fact in found["facts"]] == [("Riga", True)]
    assert [fact["value"] for fact in alice["facts"]] == ["Riga"] and not alice["history"]
    assert [item["current"] for item in norvik["relations"]] == [True]
    listed = [(item["name"], item.get("company") or item.get("city")) for item in entities["items"]]
    assert listed == [("Alice", "Riga"), ("Bob", "Norvik"), ("Norvik", None), ("wife (Bob)", None)]
    assert relations == own and len(own["items"]) == 2 and all(item["current"] for item in own["items"])
    assert [item["id"] for item in turns["items"]] == ["his"] and len(team["items"]) == 3


def test_a_hidden_name_finds_nobody(memory, model, people):
    names = ("Zelda", "Lumora", "Nobody")
    model.says(
        Answer([*(call("retold__profile", entity=item) for item in names), call("retold__list_entities", search="zel")])
    )
    memory.chat("Who is she?", sender="Bob")

    *answers, (listed, _) = model.requests[1].results
    assert len({text.replace(name, "") for (text, _), name in zip(answers, names, strict=True)}) == 1
    assert json.loads(listed)["items"] == []


def test_all_chats_gives_the_owner_the_whole_space(rig, model, space, people):
    model.says(tools(), Answer(text="Sertraline."))
    done = rig.product.run("chat", "What medication is there?", "--sender", "Bob", "--all-chats", "--space", space)

    assert done.code == 0 and "sertraline" in last_said(model.requests[0])
    assert all(word in json.dumps(model.requests[1].body) for word in SECRETS)
    assert not any(failed for _, failed in model.requests[1].results[-3:])


def test_a_sender_finds_the_replies_to_them_and_the_group_that_they_are_joining(memory, model, people):
    model.says()
    memory.chat("What was that medication for?", sender="Alice")
    memory.chat("Who lives in Riga?", sender="Dora", chat="team")

    alice, dora = map(last_said, model.requests)
    assert "low moods" in alice and '"Alice": city "Riga"' in dora and "Oslo" not in dora


def test_other_peoples_turns_in_a_replayed_history_are_left_out(memory, model, people):
    model.says(Answer(text="Hello, Bob."))
    memory.chat("Hello there", sender="Bob")
    history = [{"role": message.role, "content": message.text} for message in memory.list_messages("chat").items]
    memory.chat("And now?", history, sender="Bob")

    sent = json.dumps(model.requests[1].body["messages"][:-1])
    assert "Hello there" in sent and "Hello, Bob." in sent and not any(word in sent for word in SECRETS)


def test_a_reply_is_not_filed_under_another_senders_message_id(memory, model, people):
    memory.add_message("Hello", "Alice", chat="chat", id="1")
    model.says()
    with pytest.raises(Conflict, match="another sender's"):
        memory.chat("Hello", sender="Bob", message_id="1")
    assert not model.requests
