"""What every provider's model does alike."""

import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from retold.agents.models.failures import KEY_SETTINGS, MAX_RETRY_AFTER
from retold.agents.models.interface import Reply, Request, Stop, Tool, ToolResult, ToolUse, UserTurn
from retold.schemas.errors import Misconfigured, Unavailable
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.connections import model_of
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer, Failure, Garbage, Hangup, Slow, call

WEATHER = Tool("weather", "The weather", {"type": "object", "properties": {"city": {"type": "string"}}})
REQUEST = Request("Answer briefly and politely.", (UserTurn("Is it raining?"),), (WEATHER,), show_thinking=True)


@pytest.fixture(params=[FakeAnthropic, FakeOpenAI])
def server(request):
    with request.param() as server:
        yield server
    assert server.violations == []


@pytest.fixture
def model(server):
    with model_of(server) as model:
        yield model


def test_a_tool_use_and_its_result_make_a_round_trip_with_the_thinking_intact(server, model):
    server.script += [Answer([call("weather", city="Oslo")], thinking="Look it up"), Answer(text="Yes")]
    first = model.complete(REQUEST)
    (use,) = first.tool_uses
    assert (first.stop, first.thinking) == (Stop.TOOL_USE, "Look it up")
    assert (use.name, use.arguments) == ("weather", {"city": "Oslo"})

    turns = (*REQUEST.turns, first, UserTurn("Go on", (ToolResult(use.id, "no data", is_error=True),)))
    second = model.complete(replace(REQUEST, turns=turns))
    assert (second.text, second.stop) == ("Yes", Stop.END_TURN)
    assert server.requests[1].results == [("no data", True)]
    assert "Look it up" in str(server.requests[1].body)


def test_history_that_no_provider_wrote_can_be_sent(server, model):
    used = Reply("Checking", (ToolUse("t1", "weather", {"city": "Oslo"}),))
    turns = (UserTurn("Hi"), used, UserTurn(results=(ToolResult("t1", "rain"),)), Reply("Rain"), UserTurn("Ok"))
    model.complete(replace(REQUEST, turns=turns))
    assert server.requests[0].turn == 2


def test_cached_tokens_are_counted_apart_and_once(server, model):
    first, second = model.complete(REQUEST).usage, model.complete(REQUEST).usage
    assert first.cache_read_tokens == 0 < second.cache_read_tokens
    assert second.input_tokens + second.cache_read_tokens == server.requests[1].characters // 4
    assert second.output_tokens > 0


@pytest.mark.parametrize(
    ("step", "stop"),
    [
        (Answer(text="Ye", stop="max_tokens"), Stop.MAX_TOKENS),
        (Answer(stop="refusal"), Stop.REFUSAL),
        (Answer(stop="tool_use"), Stop.MALFORMED),
        (Answer(stop="a_reason_from_the_future"), Stop.MALFORMED),
        (Failure(400, "prompt is too long: 250000 tokens > 200000 maximum"), Stop.CONTEXT_EXCEEDED),
        (Failure(400, code="context_length_exceeded"), Stop.CONTEXT_EXCEEDED),
        (Failure(413), Stop.CONTEXT_EXCEEDED),
        (Failure(400, "Output blocked by content filtering policy"), Stop.REFUSAL),
    ],
)
def test_what_one_prompt_causes_is_a_stop_reason(server, model, step, stop):
    server.script.append(step)
    assert model.complete(REQUEST).stop is stop


@pytest.mark.parametrize(
    "step",
    [
        *map(Failure, (408, 409, 429, 500, 503, 529)),
        *map(Garbage, (b"<html>", b"", b"[]", b"{}", b'{"content": [1], "choices": [1]}')),
        Hangup(),
    ],
)
def test_a_passing_failure_is_unavailable_and_not_retried(server, model, step):
    server.script.append(step)
    with pytest.raises(Unavailable):
        model.complete(REQUEST)
    assert server.calls == 1


def test_a_time_out_is_unavailable(server):
    server.script.append(Slow(60))
    with model_of(server, timeout=0.05) as model, pytest.raises(Unavailable, match="RETOLD_MODEL_TIMEOUT"):
        model.complete(REQUEST)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [(7, 7), (86400, MAX_RETRY_AFTER), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("nan", None), ("soon", None)],
)
def test_retry_after_is_read_and_capped(server, model, header, seconds):
    server.script.append(Failure(429, retry_after=header))
    with pytest.raises(Unavailable) as raised:
        model.complete(REQUEST)
    assert raised.value.retry_after == seconds


@pytest.mark.parametrize(
    ("step", "advice"),
    [
        (Failure(403), "_API_KEY"),
        (Failure(404), "RETOLD_MODEL_URL"),
        (Failure(400), "call tools"),
        (Failure(402), "credit"),
        (Failure(400, "Your credit balance is too low"), "credit"),
        (Failure(429, code="insufficient_quota"), "credit"),
        (Failure(429, code="enforced_spend_limit_reached"), "credit"),
    ],
)
def test_what_only_the_operator_can_mend_is_misconfigured(server, model, step, advice):
    server.script.append(step)
    with pytest.raises(Misconfigured, match=advice):
        model.complete(REQUEST)


def test_a_wrong_key_names_its_setting_and_not_itself(server):
    key = "wrong-key"
    with model_of(server, api_key=key) as model, pytest.raises(Misconfigured) as raised:
        model.complete(REQUEST)
    assert KEY_SETTINGS[server.provider] in str(raised.value)
    assert key not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("status", [400, 500])
def test_an_error_never_repeats_the_servers_words(server, model, status):
    server.script.append(lambda asked: Failure(status, f"cannot read {asked.prompt}"))
    with pytest.raises((Misconfigured, Unavailable)) as raised:
        model.complete(REQUEST)
    assert "raining" not in "".join(traceback.format_exception(raised.value))


def test_threads_share_a_model(server, model):
    server.respond = lambda asked: Answer(text=asked.prompt)
    prompts = [f"prompt {number}" for number in range(24)]
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda prompt: model.complete(Request("", (UserTurn(prompt),))), prompts)
    assert [reply.text for reply in replies] == prompts
