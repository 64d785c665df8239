"""What a caller over HTTP learns of spend, and of messages that the extractor could not read."""

import json

import pytest

from retold import Retold, RetoldError
from tests.events import post
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer, one_fact_each
from tests.served import Served, bearer, ok


@pytest.fixture
def model(retold):
    with FakeAnthropic(respond=one_fact_each) as server:
        retold.use_model(server)
        retold.environment |= {"RETOLD_EXTRACTOR": "claude", "RETOLD_WINDOW_WAIT": "0"}
        yield server


def test_a_key_for_one_space_learns_nothing_of_the_spend_of_others(retold, model):
    retold.ingest(post(1, "Ann", "mine", space="mine"), *(post(n, "Bob", f"no {n}", space="theirs") for n in range(9)))
    total = retold.json("status")["spend"]["cost"]
    retold.environment["RETOLD_DAILY_BUDGET"] = str(total)
    with Served(retold) as server:
        mine, every = bearer(server.key(space="mine")), bearer(server.key())
        status = ok(server.http.get("/v1/status", headers=mine))
        assert 0 < status["spend"]["cost_today"] == status["spend"]["cost"] < total
        assert (status["spend"]["daily_budget"], status["messages_read_last_minute"]) == (None, 1)
        assert ok(server.http.get("/v1/status?space=mine", headers=every))["spend"]["cost_today"] == total
        assert server.http.get("/metrics", headers=mine).status_code == 403
        paused = ok(server.http.post("/v1/runs", json={}, headers=mine))["paused"]
        assert ("RETOLD_DAILY_BUDGET" in paused, "$" in paused) == (True, False)


def test_an_import_or_a_run_whose_every_message_was_refused_is_an_error(retold, model):
    model.respond = lambda _: Answer(stop="refusal")
    with Served(retold) as server:
        answer = server.http.post("/v1/imports", content=json.dumps(post(1, "Ann", "I like tea")))
        assert "none of the messages" in json.loads(answer.text.splitlines()[-1])["error"]["detail"]
        assert server.http.post("/v1/runs", json={}).status_code == 409
        for opening in ({"url": server.url}, {"settings": retold.system.settings}):
            with Retold(**opening) as memory, pytest.raises(RetoldError, match="none of the messages"):
                memory.reprocess()
