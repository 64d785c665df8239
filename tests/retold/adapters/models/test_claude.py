"""What is Claude's own: its stop reasons, cache marks, request rules and batches."""

from dataclasses import replace

import anthropic
import pytest

from retold.agents.models.interface import BatchModel, Reply, Request, Stop, UserTurn
from retold.schemas.errors import InvalidInput, Misconfigured, Unavailable
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.connections import model_of, without_provider_settings
from tests.fakes.script import Answer, Failure, Garbage, Hangup, call

REQUEST = Request("Be brief.", (UserTurn("Hello"),))
HELLO = {"role": "user", "content": "Hello"}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "look", "input": {}}]}


@pytest.fixture
def server():
    with FakeAnthropic() as server:
        yield server


@pytest.fixture
def model(server):
    with model_of(server) as model:
        yield model


@pytest.mark.parametrize(
    ("reason", "stop"),
    [
        ("stop_sequence", Stop.END_TURN),
        ("pause_turn", Stop.PAUSE_TURN),
        ("model_context_window_exceeded", Stop.CONTEXT_EXCEEDED),
        ("schema_enforcement_failed", Stop.MALFORMED),
    ],
)
def test_its_stop_reasons_become_neutral_ones(server, model, reason, stop):
    server.script.append(Answer(text="…", stop=reason))
    assert model.complete(REQUEST).stop is stop


def test_turns_are_cached_only_once_there_is_a_second(server, model):
    model.complete(REQUEST)
    model.complete(replace(REQUEST, turns=(*REQUEST.turns, Reply("Hi"), UserTurn("More"))))
    assert ["cache_control" in str(asked.body["messages"]) for asked in server.requests] == [False, True]


def test_a_blank_text_block_is_not_sent_back(server, model):
    server.script.append(Answer(text="\n", thinking="Hm"))
    model.complete(replace(REQUEST, turns=(*REQUEST.turns, model.complete(REQUEST), UserTurn("More"))))
    assert [block["type"] for block in server.requests[1].body["messages"][1]["content"]] == ["thinking"]


def test_a_batch_has_no_results_until_it_ends_and_another_client_can_read_them(server, model):
    server.hold_batches = True
    server.script += [Answer([call("look", at="x")], thinking="Hm"), Failure(500), Hangup()]
    assert isinstance(model, BatchModel)
    batch = model.submit({"a": REQUEST, "b": REQUEST, "c": REQUEST})
    assert model.results(batch) is None

    server.hold_batches = False
    with model_of(server) as restarted:
        results = restarted.results(batch)
    assert (results["b"], results["c"]) == (None, None)
    assert results["a"].tool_uses[0].arguments == {"at": "x"}
    assert results["a"].native == server.batches[batch][0]["result"]["message"]["content"]


@pytest.mark.parametrize("fault", [Failure(529), Garbage(), Garbage(b"{}"), Hangup()])
def test_a_passing_failure_of_the_batch_api_is_unavailable(server, model, fault):
    batch = model.submit({"a": REQUEST})
    server.batch_faults += [fault, fault]
    with pytest.raises(Unavailable):
        model.results(batch)
    with pytest.raises(Unavailable):
        model.submit({"a": REQUEST})


def test_a_batch_that_is_too_large_says_so(server, model):
    server.batch_faults.append(Failure(413))
    with pytest.raises(InvalidInput, match="fewer"):
        model.submit({"a": REQUEST})


@pytest.mark.parametrize(
    ("fields", "rule"),
    [
        ({"temperature": 0}, "extra inputs"),
        ({"tool_choice": {"type": "any"}}, "forced"),
        ({"messages": [HELLO, HELLO]}, "alternate"),
        ({"messages": [HELLO, {"role": "assistant", "content": "{"}]}, "prefill"),
        ({"messages": [HELLO, USE, HELLO]}, "tool_result"),
        ({"system": [{"type": "text", "text": "x", "cache_control": {"type": "ephemeral"}}] * 5}, "at most 4"),
        ({"tools": [{"name": "t", "strict": True, "input_schema": {"type": "object"}}]}, "additional"),
    ],
)
def test_the_fake_server_rejects_what_the_api_would(server, fields, rule):
    with without_provider_settings():
        client = anthropic.Anthropic(api_key=server.key, base_url=server.url, max_retries=0)
    with client, pytest.raises(anthropic.BadRequestError, match=rule):
        client.messages.create(model="any", max_tokens=1, messages=[HELLO], extra_body=fields)


@pytest.mark.parametrize(
    ("name", "takes"),
    [
        ("claude-sonnet-5-6", True),
        ("claude-opus-4-6", True),
        ("claude-haiku-4-5", False),
        ("claude-opus-4-20250514", False),
    ],
)
def test_effort_and_shown_thinking_are_asked_of_the_models_that_take_them(server, name, takes):
    with model_of(server, model=name) as model:
        model.submit({"a": replace(REQUEST, effort="low", show_thinking=True)})
    body = server.requests[0].body
    assert (body.get("output_config") == {"effort": "low"}, "thinking" in body) == (takes, takes)


def test_a_server_that_knows_no_effort_is_asked_without(server, model):
    server.script.append(Failure(400, "output_config: Extra inputs are not permitted"))
    assert model.complete(REQUEST).text == "none" and "output_config" not in server.requests[1].body


def test_the_fake_server_refuses_thinking_after_an_edited_turn(server, model):
    server.script.append(Answer(text="Hi", thinking="Hm"))
    later = model.complete(REQUEST), UserTurn("More")
    model.complete(replace(REQUEST, turns=(*REQUEST.turns, *later)))
    with pytest.raises(Misconfigured):
        model.complete(replace(REQUEST, turns=(UserTurn("Edited"), *later)))
    assert server.violations == ["the block is bound to a different conversation"]
