"""Every call is logged before its reply, and the log keeps nothing that an erasure takes."""

from unittest import mock

import pytest

from retold.features.thinking.lifecycle import delete_session
from retold.mcp.audit import log_call
from retold.schemas.errors import Unavailable
from tests.retold.mcp.clients import over_http
from tests.served import Served
from tests.streams.admin.traces import MARKER, in_tables, traces, verified


def test_each_call_is_in_the_log_when_its_reply_comes(served, space, talk):
    def last():
        query = (
            "SELECT session, tool, arguments, result, error FROM tool_calls WHERE space = %s ORDER BY called_at DESC"
        )
        return tuple(served.product.sql(query, space)[0].values())

    talk.ok("recall", query="Lisbon", k=3)
    assert last() == ("mcp:", "recall", {"query": "Lisbon", "k": 3}, {"ids": []}, None)
    session_id = talk.ok("session", operation="start_new", args={"domain": "design"})["session_id"]
    asked = {"operation": "start_new", "args": {"domain": "design"}}
    assert last() == (f"mcp:{session_id}", "session", asked, {"ids": [session_id]}, None)
    talk.refused("think", session_id=session_id, content="x")
    asked = {"operation": "add_thought", "args": {"session_id": session_id, "content": {"characters": 1}}}
    assert last() == (f"mcp:{session_id}", "think", asked, None, "Locked")
    talk.refused("nonsense")
    assert last()[1::3] == ("unknown", "WrongCall")
    talk.do("cipher", session_id=session_id)
    talk.do("add_thought", session_id=session_id, content="x" * 20_000, branch_id="main")
    assert last()[2]["args"] == {"session_id": session_id, "content": {"characters": 20_000}, "branch_id": "main"}
    talk.do("delete_session", session_id=session_id)
    talk.ok("recall", query="Porto")
    assert last()[2] == {"query": "Porto"}
    said = talk.ok("remember", text="I live in Riga")
    assert last()[2] == {"text": "I live in Riga"}
    talk.do("erase", chat=said["chat"], id=said["id"])
    talk.ok("recall", query="Riga")
    assert last()[2] == {"query": {"characters": 4}}
    talk.do("store_memory", content="Tea is at five", tags=["home"])
    assert last()[2]["args"] == {"content": "Tea is at five", "tags": ["home"]}


def test_words_that_are_erased_before_their_call_is_logged_stay_out(served, space, talk):
    def erase_first(call, asked, began, result):
        delete_session(call, result.session_id)
        log_call(call, asked, began, result)

    with mock.patch("retold.mcp.calls.log_call", erase_first):
        talk.do("start_new", title="Brief")
    [logged] = served.product.values("SELECT arguments FROM tool_calls WHERE space = %s", space)
    assert logged["args"] == {"title": {"characters": 5}}


def test_a_call_that_cannot_be_logged_is_not_answered_as_a_success(talk):
    with mock.patch("retold.mcp.audit.keep_erasure_out", side_effect=Unavailable("the database is away")):
        assert "was carried out, but the call could not be logged" in talk.cannot("start_new")


@pytest.mark.long
def test_no_call_keeps_what_was_erased_and_the_rest_outlives_a_rebuild(new_product, tmp_path):
    retold = new_product(RETOLD_ROOTS=str(tmp_path))

    def slips(talk):
        talk.ok("recall", query=f"Where is {MARKER}?")
        talk.refused("recall", **{MARKER: MARKER})
        talk.refused(MARKER)
        talk.cannot(MARKER, session_id=MARKER)
        talk.cannot("add_thought", session_id=MARKER, content=MARKER, type=MARKER, number=MARKER)

    with Served(retold) as server, over_http(server) as talk:
        kept = {"session_id": talk.primed(title="Kept", domain="design", root=str(tmp_path))}
        talk.do("analyze_session", **kept)
        message = talk.ok("remember", text=f"I live in {MARKER}", sender="Ivan")
        talk.ok("remember", entity=f"Olga {MARKER}", predicate="city", value="Riga")
        talk.ok("profile", entity=f"Olga {MARKER}")
        session = {"session_id": talk.primed(title=MARKER, project=MARKER)}
        talk.do("add_thought", **session, content=f"D: ask {MARKER}", idempotency_key="a")
        talk.do("add_thought", **session, content="Or not", branch_id=MARKER, branch_from=1)
        talk.do("update_session", **session, idempotency_key="changes nothing")
        talk.do("create_notebook", **session, title=MARKER)
        talk.do("analyze_session", **session)
        talk.do("extract_learnings", **session, learnings=[f"{MARKER} knows"])
        talk.do("export_session", **session)
        memory = talk.do("store_memory", content=f"{MARKER} is far")["memory_id"]
        talk.do("query_memories", contains=f"{MARKER} is far")
        talk.do("set_fact", entity=f"Olga {MARKER}", predicate="likes", value=MARKER)
        talk.ok("remember", text="Hello", chat=f"{MARKER} club")
        talk.ok("recall", query="Nothing", chats=[f"{MARKER} club"], until="2001")
        slips(talk)
        assert "retold_state.tool_calls" in in_tables(retold)
        talk.do("delete_memory", memory_id=memory)
        talk.do("erase", chat=f"{MARKER} club")
        talk.do("erase", chat=message["chat"], id=message["id"])
        talk.do("erase", entity=f"Olga {MARKER}")
        talk.do("delete_session", **session)
        slips(talk)
        assert "no thinking session" in talk.cannot("load_context", **session)
        assert traces(retold) == []
        before = talk.do("get_state", **kept)
    assert verified(retold)
    retold.json("rebuild")
    assert retold.json("call", "get-state", "--session-id", kept["session_id"]) == before
    assert "session_metrics" in before["available"]
