"""The loop of an assistant: add, context, recall, remember and forget."""

import pytest
from anthropic.types import TextBlock

from retold import Retold
from retold.schemas.errors import InvalidInput, NotFound
from tests.events import fact


@pytest.fixture
def memory(served, space):
    with Retold(served.url, space=space) as client:
        yield client


def user(text):
    return {"role": "user", "content": text}


def reply(text):
    return {"role": "assistant", "content": text}


def calling(city, result):
    call = {"id": "call_0", "type": "function", "function": {"name": "weather", "arguments": f'{{"city": "{city}"}}'}}
    return {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "call_0", "content": result}


def test_a_history_that_grows_adds_only_its_new_turns_and_calls(memory, served, space):
    history = [user("I live in Oslo. Rain?"), *calling("Oslo", "wet"), reply([TextBlock(type="text", text="Yes")])]
    first = memory.add(history, user_id="u1", name="Ann")
    assert ([(f.entity_name, f.value) for f in first.facts], len(first.message_ids), first.tool_calls) == (
        [("Ann", "Oslo")],
        2,
        1,
    )
    assert memory.add(history, user_id="u1").message_ids == ()
    history += [user("And Rome?"), *calling("Rome", "dry")]
    assert memory.add(history, user_id="u1").tool_calls == 1 and memory.add(history, user_id="u1").tool_calls == 0
    assert memory.add([user("And Riga?"), *calling("Riga", "cold")], user_id="u1").tool_calls == 1
    assert [(m.sender, m.text[:4]) for m in memory.list_messages(first.chat).items] == [
        ("Ann", "I li"),
        ("Assistant", "Yes"),
        ("Ann", "And "),
        ("Ann", "And "),
    ]
    calls = served.product.values("SELECT arguments ->> 'city', result FROM tool_calls WHERE space = %s", space)
    assert calls == [("Oslo", "wet"), ("Riga", "cold"), ("Rome", "dry")]
    assert memory.list_dead_letters().items == []

    memory.add([user("Hello"), reply("Hello, Bob")], user_id="u2", chat="both")
    memory.add([user("Is gout bad?"), reply("Gout hurts"), reply("Rest it")], user_id="u1", chat="both")
    dry, gone = memory.erase(entity="u1", dry_run=True), memory.erase(entity="u1")
    assert (dry.messages, gone.messages, gone.doubtful) == (7, 7, ())
    assert [chat.chat for chat in memory.list_chats().items] == ["both"]
    assert [m.text for m in memory.list_messages("both").items] == ["Hello", "Hello, Bob"]
    for line in ("I am back", "Still here"):
        history.append(user(line))
        assert memory.add(history, user_id="u1").erased == 7
    assert [m.text for m in memory.list_messages(first.chat).items] == ["I am back", "Still here"]
    assert served.product.values("SELECT call_id FROM tool_calls WHERE space = %s", space) == []


def test_an_erased_user_may_open_with_the_same_line_again(memory):
    hello, earlier = user("Hello"), []
    for answer in ("Hi", "Welcome", "Good day"):
        history = [hello, reply(answer), user(f"{answer}? I have gout")]
        for size in (1, 1, 3) if answer == "Welcome" else (2, 2, 3):
            assert memory.add(history[:size], user_id="u1").erased == 0
        assert [m.text for m in memory.list_messages("user:u1").items] == [turn["content"] for turn in history]
        memory.erase(entity="u1")
        earlier.append(history)
        assert [memory.add(old, user_id="u1").erased for old in earlier] == [3] * len(earlier)


def test_an_opening_line_that_was_erased_by_its_id_stays_out(memory):
    added = memory.add("I have gout", user_id="u1")
    memory.erase(chat=added.chat, id=added.message_ids[0])
    assert memory.add("I have gout", user_id="u1").erased == 1
    assert memory.add([user("I have gout"), reply("Rest it")], user_id="u1").erased == 1


def test_an_erased_history_stays_out_wherever_it_is_sent_from(memory):
    history = [turn for n in range(4) for turn in (user(f"Gout {n}"), reply(f"Rest {n}"))]
    history[3:3] = calling("Oslo", "wet")
    memory.add(history, user_id="u1")
    memory.erase(entity="u1")
    assert memory.add(history[-2:], user_id="u1").erased == 2
    assert memory.add([*history[:2], *history[-3:]], user_id="u1").message_ids == ()
    said = []
    for start in range(1, len(history)):  # a window that slides
        said.append(user(f"New {start}"))
        added = memory.add([*history[start:], *said], user_id="u1")
        assert (len(added.message_ids), added.tool_calls) == (1, 0)
    memory.add([user("In short"), *history[-4:], *said], user_id="u1")
    memory.add([user("Gout 2"), reply("Again?")], user_id="u1")
    texts = [m.text for m in memory.list_messages("user:u1").items]
    assert texts == [*(turn["content"] for turn in said), "In short", "Gout 2", "Again?"]


def test_a_turn_that_was_erased_by_its_id_stays_out_of_a_history_that_goes_on(memory):
    history = [turn for n in range(4) for turn in (user(f"Gout {n}"), reply(f"Rest {n}"))]
    added = memory.add(history, user_id="u1")
    memory.erase(chat=added.chat, id=added.message_ids[2])
    for start in range(3):
        history.append(user(f"New {start}"))
        assert memory.add(history[start:], user_id="u1").erased == 1
    texts = [m.text for m in memory.list_messages("user:u1").items]
    assert texts == [turn["content"] for turn in history if turn["content"] != "Gout 1"]


def test_an_unknown_user_has_an_empty_memory_whoever_has_that_name(memory):
    memory.add("I'm allergic to peanuts", user_id="u1", name="Ann")
    memory.publish([fact(1, "Bob Ray", "allergy", "peanuts")], wait=True)
    found = memory.recall("peanuts", user_id="Ann")
    assert (found.messages, found.facts, memory.context(user_id="Ann", query="peanuts").text) == ([], [], "")
    with pytest.raises(InvalidInput, match="either user_id"):
        memory.context(user_id="u1", all_chats=True)


@pytest.mark.parametrize("chat", [None, "default"])
def test_two_users_of_one_space_get_none_of_each_others_words(memory, chat):
    secrets = {
        "u1": ("Tromso", "kiwis", "Lisbon", "zither", "Quillon"),
        "u2": ("Porto", "shellfish", "Vienna", "oboe", "Xanthe"),
    }
    for user_id, (city, food, trip, thing, code) in secrets.items():
        said = f"I live in {city} and I'm allergic to {food}. I'm flying to {trip} next week."
        memory.add(
            [user(said), reply(f"Enjoy {trip}!"), user(f"I bought a {thing} yesterday")], user_id=user_id, chat=chat
        )
        memory.remember(f"Το συνθηματικό {code}", user_id=user_id, chat=chat)
    everything = " ".join(word for words in secrets.values() for word in words)
    for user_id, other in (("u1", "u2"), ("u2", "u1")):
        given = [
            memory.context(user_id=user_id, query=everything, max_tokens=5000),
            memory.recall(everything, 50, user_id=user_id),
            memory.list_items(user_id=user_id),
        ]
        assert [word for word in secrets[other] for one in given if word in one.model_dump_json()] == []
        assert [word for word in secrets[user_id] if word not in given[0].text] == []


def test_metadata_comes_back_with_hits_and_filters_them(memory):
    memory.add("I'm flying to Lisbon next week. I love trams.", user_id="u1", metadata={"topic": "travel", "n": 1})
    memory.add("I love Lisbon pastries.", user_id="u1", metadata={"topic": "food"})
    for who in ({"user_id": "u1"}, {}):
        found = memory.recall("love Lisbon", metadata={"topic": "travel"}, **who)
        assert found.messages and found.facts and found.items
        assert all(hit.metadata == {"topic": "travel", "n": 1} for hit in (*found.messages, *found.facts, *found.items))
    assert len(memory.recall("love Lisbon", user_id="u1").messages) == 2


@pytest.mark.parametrize("text", ["ロッカーの番号は4512です", "xq 17 ?", "Zwiebel  mag\nich nicht " * 120])
def test_whatever_is_to_be_remembered_is_kept_once(memory, text):
    kept = memory.remember(text, user_id="u1", id="1")
    assert kept == memory.remember(text, user_id="u1", id="1")
    items = memory.list_items(user_id="u1").items
    assert sorted(word for item in items for word in item.text.split()) == sorted(text.split())
    assert all(quote.text in text for item in items for quote in item.quotes)
    assert text.split()[0] in memory.context(user_id="u1").text


@pytest.mark.parametrize(
    ("said", "word"), [("I'm allergic to peanuts.", "peanut"), ("I was diagnosed with asthma last year.", "asthma")]
)
def test_what_is_forgotten_stays_out_of_context_with_the_words_that_it_quoted(memory, said, word):
    added = memory.add([user(f"{said} Any good tango shoes?"), reply(f"Noted: {word}s.")], user_id="u1")
    memory.add("Hello", user_id="u2")
    [found, *_] = (*added.facts, *added.items)
    assert word in memory.context(user_id="u1", query=f"{word} tango").text
    with pytest.raises(NotFound):
        memory.forget(found.id, user_id="u2")
    memory.forget(found.id, user_id="u1")
    text = memory.context(user_id="u1", query=f"{word} tango").text
    assert word not in text and "tango" in text
    assert word not in memory.recall(word, user_id="u1").model_dump_json()
    assert word in memory.list_messages(added.chat).items[0].text


def test_the_commands_add_remember_and_forget(retold):
    (history := retold.folder / "history.json").write_text(
        '[{"role": "user", "content": "I live in Oslo"}]', "utf-8-sig"
    )
    [city] = retold.json("add", "--messages", history, "--user-id", "u1", "--metadata", '{"a": 1}')["facts"]
    assert "note" in retold.run("remember", "Schrank 12", "--user-id", "u1").out
    assert retold.json("recall", "Oslo", "--user-id", "u1", "--metadata", '{"a": 2}')["messages"] == []
    assert retold.run("forget", city["id"]).code == 0
    context = retold.run("context", "--user-id", "u1", "--query", "Oslo").out
    assert "Schrank 12" in context and "Oslo" not in context
    before = retold.views()
    retold.json("rebuild")
    assert retold.views() == before


def test_a_user_neither_reads_nor_withdraws_what_another_said_of_themselves(memory):
    memory.add("I work at Norvik Secret Labs", user_id="a", name="Ann Lee")
    [said] = memory.add({"role": "user", "content": "Ann Lee works at Norvik"}, user_id="b").facts
    assert said.value == "Norvik"
    memory.forget(said.id, user_id="b")
    assert "Norvik Secret Labs" in memory.context(user_id="a").text
    assert "Norvik" not in memory.context(user_id="b", query="Where does Ann Lee work?").text


def test_what_shares_a_sentence_with_something_forgotten_stays(memory):
    for user_id, kind, gone, stays in (("a", "items", "Rome", "penicillin"), ("b", "facts", "penicillin", "Rome")):
        added = memory.add("I'm allergic to penicillin and I'm flying to Rome next week", user_id=user_id)
        memory.forget(getattr(added, kind)[0].id)
        given = memory.context(user_id=user_id, query=gone).text, memory.recall(f"{gone} {stays}", user_id=user_id)
        assert stays in given[0] and gone not in given[0] + given[1].model_dump_json()


def test_the_sentences_that_give_no_fact_are_kept_beside_those_that_do(memory):
    kept = memory.remember("I live in Oslo. Zebra42 opens gate 7.", user_id="u1")
    assert ([fact.value for fact in kept.facts], len(kept.items)) == (["Oslo"], 1)
    assert "Zebra42" in memory.context(user_id="u1").text
    assert memory.remember("I live in Riga", user_id="u1").items == ()
