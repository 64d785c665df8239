"""The ways in which OpenAI-compatible servers differ."""

from dataclasses import replace

import orjson
import pytest

from retold.adapters.models.connect import open_model
from retold.agents.models.interface import BatchModel, Request, Stop, Tool, ToolResult, UserTurn
from tests.fakes.connections import model_of, without_provider_settings
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer, Failure, Garbage

REQUEST = Request("Be brief.", (UserTurn("Hello"),), (Tool("look", "Looks", {"type": "object"}, strict=True),))


def completion(**message):
    return Garbage(orjson.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}))


def test_a_server_of_ones_own_needs_no_key_and_gets_none_from_the_environment(monkeypatch):
    with FakeOpenAI(keyless=True) as server, without_provider_settings():
        monkeypatch.setenv("OPENAI_API_KEY", "dummy-ambient")
        model = open_model("openai", model="llama", url=server.url, api_key=None, timeout=30)
        monkeypatch.undo()
        assert model.complete(REQUEST).text == "none"
        model.close()
    assert "ambient" not in server.authorization
    assert not isinstance(model, BatchModel)


def test_arguments_that_are_not_json_make_the_reply_malformed():
    with FakeOpenAI(Answer([("look", '{"at": ')])) as server, model_of(server) as model:
        assert model.complete(REQUEST).stop is Stop.MALFORMED


def test_a_refusal_field_is_a_refusal():
    with FakeOpenAI(completion(refusal="No")) as server, model_of(server) as model:
        assert model.complete(REQUEST).stop is Stop.REFUSAL


def test_calls_without_ids_or_encoded_arguments_can_be_answered():
    calls = [{"function": {"name": "look", "arguments": given}} for given in ({"at": "x"}, "")]
    with FakeOpenAI(completion(tool_calls=calls)) as server, model_of(server) as model:
        reply = model.complete(REQUEST)
        results = tuple(ToolResult(use.id, "ok") for use in reply.tool_uses)
        model.complete(replace(REQUEST, turns=(*REQUEST.turns, reply, UserTurn(results=results))))
    assert reply.stop is Stop.TOOL_USE
    assert [use.arguments for use in reply.tool_uses] == [{"at": "x"}, {}]


def test_reasoning_is_turned_off_only_for_a_model_that_asks():
    for reasons in (False, True):
        with FakeOpenAI(reasons=reasons) as server, model_of(server) as model:
            model.complete(REQUEST)
        assert ("reasoning_effort" in server.requests[0].body) is reasons


@pytest.mark.parametrize("reasons", [True, "always"])
def test_a_model_that_takes_no_tools_while_it_reasons_is_asked_on_the_responses_api(reasons):
    script = Answer([("look", {"at": "x"})]), Answer(text="Seen."), Answer([("look", "{")]), Answer(stop="max_tokens")
    with FakeOpenAI(*script, reasons=reasons, responses=True) as server, model_of(server) as model:
        first = model.complete(REQUEST)
        result = ToolResult(first.tool_uses[0].id, "gone", True)
        second = model.complete(replace(REQUEST, turns=(*REQUEST.turns, first, UserTurn(results=(result,)))))
        stops = [model.complete(REQUEST).stop for _ in range(2)]
    assert (first.tool_uses[0].arguments, second.text, second.stop) == ({"at": "x"}, "Seen.", Stop.END_TURN)
    assert stops == [Stop.MALFORMED, Stop.MAX_TOKENS] and second.usage.input_tokens and not server.violations
    asked = server.requests[1]
    assert (asked.results, asked.body["store"], asked.body["reasoning"]) == (
        [("gone", True)],
        False,
        {"effort": "medium"},
    )


@pytest.mark.parametrize("refuses", [(), ("reasoning_effort",), ("reasoning_effort", "max_completion_tokens")])
def test_the_effort_and_the_limit_are_sent_unless_the_server_refuses_them(refuses):
    with FakeOpenAI(refuses=refuses) as server, model_of(server) as model:
        assert model.complete(replace(REQUEST, tools=(), max_tokens=100, effort="low")).text == "none"
    assert {"reasoning_effort", "max_completion_tokens"} - server.requests[0].body.keys() == set(refuses)


def test_output_that_llama_cpp_cannot_parse_makes_the_reply_malformed():
    with FakeOpenAI(Failure(500, "Failed to parse input at pos 22: x")) as server, model_of(server) as model:
        assert model.complete(REQUEST).stop is Stop.MALFORMED
