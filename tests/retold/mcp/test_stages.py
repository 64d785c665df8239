"""What each stage unlocks, through every interface, and what is revealed and hidden again."""

from datetime import UTC, datetime, timedelta

import pytest

from retold import Retold
from retold.agents.thinking import stages
from retold.features.listing import listed_in
from retold.features.thinking.listing import ThinkingOperations
from retold.schemas.errors import Conflict
from retold.schemas.work.thoughts import Revealed, SessionState, ThoughtChain
from tests.retold.mcp.clients import embedded

NOW = datetime(2026, 1, 1, tzinfo=UTC)


def standing(now=NOW, thoughts=0, **state):
    chain = ThoughtChain(stream_id="s", chain_id="s", title="t", thought_count=thoughts)
    return stages.Progress(chain, SessionState(stream_id="s", state_id="i", chain_id="s", **state), now)


def test_every_thinking_operation_has_a_stage():
    assert set(stages.NEEDS) == {item.name for item in listed_in(ThinkingOperations)}


@pytest.mark.parametrize(
    ("session", "steps"),
    [
        (None, ["start_new", "cipher", "navigate"]),
        (standing(), ["cipher", "navigate"]),
        (standing(domain="design"), ["cipher"]),
        (standing(primed=True), ["navigate"]),
        (standing(primed=True, domain="design"), []),
    ],
)
def test_only_the_steps_that_are_missing_are_named(session, steps):
    assert [step.split()[1] for step in stages.steps_for("list_mental_models", session)] == steps


def test_what_was_revealed_hides_when_its_time_is_up():
    revealed = [Revealed(operation="session_metrics", until=NOW + timedelta(minutes=10), until_thoughts=5)]
    assert "session_metrics" in stages.available(standing(NOW + timedelta(minutes=9), revealed=revealed))
    assert "session_metrics" not in stages.available(standing(NOW + timedelta(minutes=10), revealed=revealed))


@pytest.mark.parametrize("through_gateway", [False, True])
def test_operations_unlock_in_order_through_hubs_and_gateway_alike(talk, through_gateway):
    def call(how, tool, operation, session_id=None, **args):
        return how("gateway" if through_gateway else tool, operation=operation, session_id=session_id, args=args)

    assert len(call(talk.ok, "session", "get_state")["available"]) == 7
    assert "call start_new" in call(talk.refused, "session", "cipher")
    assert "call start_new" in call(talk.refused, "notebook", "list_notebooks")
    session_id, other = (call(talk.ok, "session", "start_new")["session_id"] for _ in range(2))
    assert "call cipher" in call(talk.refused, "think", "add_thought", session_id, content="x")
    assert "call cipher" in call(talk.refused, "notebook", "create_notebook", session_id, title="n")
    assert call(talk.ok, "session", "cipher", session_id)["notebooks"]
    call(talk.ok, "think", "add_thought", session_id, content="x")
    call(talk.ok, "notebook", "create_notebook", session_id, title="n")
    assert len(call(talk.ok, "notebook", "list_notebooks", session_id)["items"]) == 1
    assert "call cipher" in call(talk.refused, "think", "add_thought", other, content="x")
    assert "call navigate" in call(talk.refused, "mental_models", "list_mental_models", session_id)
    assert call(talk.ok, "session", "navigate", session_id, domain="debugging")["stage"] == "domain"
    assert "bisection" in [e["name"] for e in call(talk.ok, "mental_models", "list_mental_models", session_id)["items"]]
    assert "## Traps" in call(talk.ok, "mental_models", "get_mental_model", session_id, name="bisection")["text"]
    assert "domain planning" in call(talk.refused, "mental_models", "get_mental_model", session_id, name="pre-mortem")
    assert "list_sessions" in call(talk.refused, "notebook", "list_notebooks", "no-such-session")


def test_the_stage_holds_in_python_and_over_http_too(served, space):
    with Retold(served.url, space=space) as memory:
        session_id = memory.start_new("Plain HTTP", domain="design").session_id
        with pytest.raises(Conflict, match="call cipher"):
            memory.add_thought(session_id, "x")
        assert memory.cipher(session_id).stage == "domain"
        assert memory.add_thought(session_id, "x").thought.number == 1
        assert memory.get_mental_model(session_id, "inversion").title == "Inversion"


def test_analysing_reveals_two_operations_and_the_one_that_goes_unused_hides(talk):
    session = {"session_id": talk.primed()}
    assert "call analyze_session" in talk.cannot("session_metrics", **session)
    reply = talk.call_tool("session", {"operation": "analyze_session", **session})
    assert set(embedded(reply)) == {"retold://operations/extract_learnings", "retold://operations/session_metrics"}
    for number in range(1, 6):
        assert "extract_learnings" in talk.do("get_state", **session)["available"]
        talk.do("add_thought", **session, content=f"step {number}")
        assert talk.do("session_metrics", **session)["thoughts"] == number
    assert "call analyze_session" in talk.cannot("extract_learnings", **session)
    talk.do("analyze_session", **session)
    assert talk.do("extract_learnings", **session)["memories"][0]["content"] == "step 5"
