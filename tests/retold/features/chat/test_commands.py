"""`retold chat` and `retold agent`."""

import pytest

from tests.fakes.script import Answer, Failure, call
from tests.retold.features.chat.rig import calling, last_said


@pytest.fixture
def run(rig, space):
    return lambda *words, **more: rig.product.run(*words, "--space", space, **more)


QUICK = ("--block", "literature")  # it takes a second to start


def test_one_message_is_answered_and_nothing_in_it_commands_the_terminal(run, model):
    title = "\x1b]0;title\x07"
    result = {"content": [{"type": "text", "text": title}], "isError": True, "bibliography": [{"title": title}]}
    model.says(Answer([call("odd__give", result=result)], thinking=title), Answer(text="One\x1b[2J\ntwo\rthree"))
    outcome = run("chat", "Hello", "--thinking", *QUICK)

    assert outcome.code == 0 and outcome.out.startswith("One\\x1b[2J\ntwo\\rthree\n\n[1] Bibliography")
    assert "odd__give failed" in outcome.err and "(thinking)" in outcome.err
    assert not {"\x1b", "\x07", "\r"} & set(outcome.out + outcome.err)


def test_lines_are_a_conversation_that_outlives_a_failure(run, model):
    model.says(Answer(text="Hi."), *[Failure(500)] * 4, Answer(text="Yes."))
    outcome = run("chat", "--sender", "Vera", *QUICK, stdin=b"Hello\n\nLost?\nThere \xff?\n/quit\nNot sent\n")

    assert outcome.out == "Hi.\nYes.\n" and "Your message is kept" in outcome.err
    last = model.requests[-1]
    assert (last.prompt, last.turn) == ("Hello", 1) and last_said(last).endswith("There \ufffd?")


def test_stdin_is_one_message_and_json_is_the_whole_reply(run, rig):
    second = rig.models["openai"]
    second.says(Answer(text="Read."))
    outcome = run("chat", "-", "--json", "--provider", "openai", *QUICK, stdin=b"a\nb")

    assert outcome.json["conversation"] == "Read." and last_said(second.requests[0]).endswith("a\nb")


def test_an_answer_that_is_cut_short_says_why(run, model):
    model.says(Answer(text="It all began", stop="max_tokens"))
    outcome = run("chat", "Tell all", *QUICK)

    assert (outcome.code, outcome.out) == (1, "It all began\n") and "limit on output" in outcome.err


def test_an_agent_is_run_guided_resumed_and_shown(run, model):
    model.says(calling("update_plan", steps=[{"id": 1, "title": "Look\x1b[2J around"}]))
    stopped = run("agent", "run", "Tidy up", "--max-turns", "1", "--json", *QUICK)
    workflow_id = stopped.json["workflow_id"]
    assert stopped.code == 1 and f"Workflow {workflow_id}" in stopped.err

    assert run("agent", "guide", workflow_id, "Start upstairs").code == 0
    shown = run("agent", "status", workflow_id).out
    assert all(item in shown for item in ("stopped", "1 of 1", "Look\\x1b[2J around", "Advice waiting", "agent resume"))

    model.says(Answer([call("update_plan", steps=[]), call("finish", answer="All tidy.")]))
    resumed = run("agent", "resume", workflow_id, "--max-turns", "5")
    assert resumed.code == 0 and resumed.out.endswith("All tidy.\n") and "Start upstairs" in model.requests[0].prompt
    assert "completed" in run("agent", "status").out
    assert run("agent", "run", "Tidy up", "--max-turns", "0").code == 2


def test_a_replay_gives_the_same_chats_and_agents_with_no_model(new_product, model, rig):
    ours = {name: value for name, value in rig.product.environment.items() if "DATABASE" not in name}
    product = new_product(**ours)
    model.says(
        calling("odd__note"), Answer(text="Noted."), calling("odd__note"), Answer(text="Lima."), calling("odd__die")
    )
    product.json("chat", "I live in Riga.", *QUICK)
    product.json("chat", "Where is she?", "--chat", "gone", "--sender", "Oleg", *QUICK)
    product.json("erase", "--chat", "gone", "--yes")
    workflow_id = product.run("agent", "run", "Go", "--max-turns", "1", "--json", *QUICK).json["workflow_id"]
    before, calls = product.json("agent", "status", workflow_id), model.server.calls

    assert product.run("verify").code == 0
    product.json("rebuild")
    assert product.json("agent", "status", workflow_id) == before and before["plan"] and model.server.calls == calls
    assert product.values("SELECT text FROM messages") == ["I live in Riga.", "Noted."]
    assert product.facts() == [("user", "city", "Riga")]
