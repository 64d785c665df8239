"""What the assistant and its tools repeated goes with what is erased."""

import pytest

from retold.projections.summaries import queries
from retold.schemas.errors import NotFound
from tests.fakes.script import Answer, call
from tests.retold.features.chat.rig import calling

TARGETS = [{"entity": "Ivan Petrov"}, {"chat": "team", "id": "1"}, {"chat": "team"}]


@pytest.fixture
def ivan(memory):
    memory.add_message("I'm allergic to quinces.", "Ivan Petrov", chat="team", id="1")
    memory.add_message("Noted.", "Vera", chat="team", id="2")


def erase(rig, space, target):
    flags = [part for name, value in target.items() for part in (f"--{name}", value)]
    rig.product.json("erase", *flags, "--space", space, "--yes")


def said(memory):
    return [message.text for message in memory.list_messages("chat").items]


@pytest.mark.parametrize("target", TARGETS)
def test_a_reply_and_the_calls_that_repeat_erased_words_go_too(rig, memory, model, space, ivan, target):
    model.says(
        Answer(text="Good morning."),
        calling("retold__profile", entity="Ivan Petrov"),
        calling("odd__note", about="quinces"),
        Answer(text="No quinces for him."),
        Answer(text="As I said: quinces."),
    )
    memory.chat("Morning", sender="Vera")
    first = memory.chat("What must my guest avoid?", sender="Vera")
    memory.chat("Pardon?", [{"role": "assistant", "content": first.conversation}], sender="Vera")
    erase(rig, space, target)

    assert "quince" not in rig.log(space) and "Good morning." in rig.log(space)
    assert said(memory) == ["Morning", "Good morning.", "What must my guest avoid?", "Pardon?"]
    assert not rig.product.sql("SELECT 1 FROM tool_calls WHERE space = %s AND session = 'chat'", space)


def test_a_reply_from_the_senders_context_goes_with_the_sender(rig, memory, model, space, ivan):
    model.says(Answer(text="Anything but quinces."))
    memory.chat("Dinner ideas?", sender="Ivan Petrov")
    erase(rig, space, {"entity": "Ivan Petrov"})

    assert "quince" not in rig.log(space) and "Petrov" not in rig.log(space)


def test_a_tools_result_and_a_reply_go_with_someone_whom_they_name(rig, memory, model, space, ivan):
    found = {"content": [{"type": "text", "text": "The winner:\nIvan Petrov's bakery"}]}
    model.says(calling("odd__give", result=found), Answer(text="It was Ivan Petrov."))
    assert "bakery" in memory.chat("Who won?", sender="Vera").steps[2].text
    erase(rig, space, {"entity": "Ivan Petrov"})

    assert "Petrov" not in rig.log(space) and said(memory) == ["Who won?"]


def test_a_summary_written_from_an_erased_reply_goes_too(rig, memory, model, space, ivan, monkeypatch):
    model.says(calling("retold__profile", entity="Ivan Petrov"), Answer(text="No quinces for him."))
    for words in ("What must my guest avoid?", "Thanks", "Bye"):
        memory.chat(words, sender="Vera")
    monkeypatch.setattr(model.server, "respond", lambda it: Answer(text="Quinces." if "No q" in it.prompt else "Hm"))
    at_once = queries._STRETCHES.replace(f"size < {queries.MAX_STRETCH}", "false")  # not after hours of silence
    monkeypatch.setattr(queries, "_STRETCHES", at_once)
    rig.product.json("consolidate")
    assert "Quinces." in rig.log(space)
    erase(rig, space, {"chat": "team"})

    assert "uince" not in rig.log(space)


def test_a_reply_that_an_erasure_overtakes_is_not_stored(rig, memory, model, space, ivan):
    def late(asked):
        memory.erase(chat="team")
        return calling("odd__note", about="quinces")

    model.says(calling("retold__profile", entity="Ivan Petrov"), late, Answer(text="No quinces."))
    reply = memory.chat("What must my guest avoid?", sender="Vera")

    assert reply.reply_id is None and "quince" not in rig.log(space)


@pytest.mark.parametrize("goal", ["Plan a dinner for the guest", "Plan a dinner for Petrov"])
def test_an_agent_goes_with_the_words_that_it_was_shown(rig, memory, model, space, ivan, goal):
    model.says(Answer([call("finish", answer="Nothing to do.")]))
    other = memory.run_agent("Rest")
    looking = [calling("retold__profile", entity="Ivan Petrov")] if "guest" in goal else []
    model.says(
        *looking, calling("record_thought", content="No quinces."), calling("finish", answer="Skip the quinces.")
    )
    agent = memory.run_agent(goal)
    assert "quinces" in model.requests[len(looking)].prompt
    erase(rig, space, {"chat": "team", "id": "1"})

    assert "quince" not in rig.log(space)
    assert memory.get_agent_status(other.workflow_id).status == "completed"
    with pytest.raises(NotFound):
        memory.get_agent_status(agent.workflow_id)
