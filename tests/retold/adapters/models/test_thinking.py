"""A model's thinking counts against its limit on output, and is paid for."""

from dataclasses import replace

import pytest

from retold.agents.consolidation import summaries
from retold.agents.models.interface import Request, UserTurn
from retold.streams.stages.model_calls import expected_usage
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.connections import model_of
from tests.fakes.openai_server import FakeOpenAI
from tests.fakes.script import Answer


@pytest.mark.parametrize("fake", [FakeAnthropic, FakeOpenAI])
def test_a_summary_asks_for_little_effort_and_survives_long_thinking(fake):
    request = replace(summaries.chat_request([]), turns=(UserTurn("Hello"),))
    with fake(Answer(text="They met.", thinks_for=5000)) as server, model_of(server) as model:
        assert summaries.text_of(model.complete(request)) == "They met."
    body = server.requests[0].body
    assert (body.get("reasoning_effort") or body["output_config"]["effort"]) == "low"


def test_an_estimate_counts_thinking_by_the_effort():
    low, high = (expected_usage(Request("", (), effort=effort)).output_tokens for effort in ("low", "high"))
    assert 300 < low < high
