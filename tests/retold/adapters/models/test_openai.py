"""The ways in which OpenAI-compatible servers differ."""

from dataclasses import replace

import orjson

from retold.adapters.models.connect import open_model
from retold.agents.models.interface import BatchModel, Request, Stop, Tool, ToolResult, UserTurn
from tests.fakes.connections import model_of, without_provider_settings
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer, Garbage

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
