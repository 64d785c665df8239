"""Thinking sessions: filing, thoughts, the guide, analysis, export, roots and critiques."""

import json
import os
import re
from pathlib import Path
from unittest import mock

import pytest
from mcp import MCPError, types

from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import Answer, Failure
from tests.retold.mcp.clients import ERAS, embedded, over_http, with_roots, with_sampling
from tests.served import Served

GUIDE = "retold://thinking/guide"


def test_sessions_are_found_by_project_task_and_aspect(talk):
    for place in (("shop", "checkout", "speed"), ("shop", "checkout", "tax"), ("shop", "search"), ("blog",)):
        session_id = talk.do("start_new", **dict(zip(("project", "task", "aspect"), place, strict=False)))["session_id"]
    talk.do("create_workflow", title="Its chain is no session")

    def choices(**place):
        found = talk.do("navigate", **place)
        return found["level"], {item["name"]: item["sessions"] for item in found["choices"]}

    assert choices() == ("project", {"shop": 3, "blog": 1})
    assert choices(project="shop") == ("task", {"checkout": 2, "search": 1})
    assert choices(project="shop", task="checkout") == ("aspect", {"speed": 1, "tax": 1})
    assert [item["title"] for item in talk.do("list_sessions", search="TAX")["items"]] == ["shop / checkout / tax"]
    first = talk.do("list_sessions", limit=3)
    assert len(talk.do("list_sessions", cursor=first["next_cursor"])["items"]) == 1
    talk.do("navigate", session_id=session_id, project="shop")
    assert choices() == ("project", {"shop": 4})
    assert "session_id" in talk.cannot("navigate", domain="design")


def test_the_guide_comes_with_the_first_and_last_thought_or_on_request(talk):
    session_id = talk.do("start_new")["session_id"]
    primer = embedded(talk.call_tool("session", {"operation": "cipher", "session_id": session_id}))
    assert set(primer) == {"retold://thinking/cipher", "retold://catalogue/think"}

    def guided(**args):
        reply = talk.call_tool("think", {"session_id": session_id, "args": {"content": "x", **args}})
        assert reply.structured_content["guide"] == embedded(reply).get(GUIDE)
        return GUIDE in embedded(reply)

    closed_branch = {"branch_id": "b", "branch_from": 1, "next_needed": False}
    steps = [{}, {}, {"include_guide": True}, closed_branch, {"next_needed": False}]
    assert [guided(**step) for step in steps] == [True, False, True, False, True]


def test_a_backward_chain_counts_down_and_a_thought_is_found_by_id(talk):
    session = {"session_id": talk.primed()}
    first = talk.do("add_thought", **session, content="G: shipped", direction="backward", total=3)["thought"]
    second = talk.do("add_thought", **session, content="C:\\tests pass")["thought"]
    assert [(item["number"], item["type"]) for item in (first, second)] == [(3, "goal"), (2, "reasoning")]
    assert talk.do("read_thoughts", **session, thought_id=second["thought_id"])["items"] == [second]
    assert talk.do("read_thoughts", **session, number=3)["items"] == [first]
    assert "another session" in talk.cannot("read_thoughts", session_id=talk.primed(), thought_id=first["thought_id"])


def test_a_thought_reopens_a_completed_session_and_not_an_abandoned_one(talk):
    session = {"session_id": talk.primed()}
    once = {"content": "Done", "next_needed": False, "idempotency_key": "k"}
    assert talk.do("add_thought", **session, **once) == talk.do("add_thought", **session, **once)
    again = talk.do("add_thought", **session, content="Not quite", revises=1)
    assert (again["status"], again["thought_count"]) == ("active", 2)
    talk.do("update_session", **session, status="abandoned")
    assert "resume_session" in talk.cannot("add_thought", **session, content="More")
    assert "version" in talk.cannot("update_session", **session, title="Late", expected_version=1)


def test_learnings_leave_out_what_was_revised_and_are_stored_once(talk):
    session = {"session_id": talk.primed(project="shop")}
    for args in (
        {"content": "L: caches fix everything"},
        {"content": "H: a queue would do", "branch_id": "queue", "branch_from": 1},
        {"content": "L: measure before caching", "revises": 1},
        {"content": "D: batch the tax calls", "next_needed": False},
    ):
        talk.do("add_thought", **session, **args)
    notes = talk.do("analyze_session", **session)["notes"]
    assert notes == ["The branch 'queue' was left open.", "No evidence or observation follows the hypothesis in #2."]
    learned = talk.do("extract_learnings", **session)["memories"]
    assert [item["content"] for item in learned] == ["measure before caching", "batch the tax calls"]
    assert talk.do("extract_learnings", **session)["memories"] == learned
    [own] = talk.do("extract_learnings", **session, learnings=["Trace first"])["memories"]
    assert (own["content"], own["tags"]) == ("Trace first", ["shop"])
    metrics = talk.do("session_metrics", **session)
    assert [metrics[item] for item in ("thoughts", "branches", "revisions", "depth")] == [4, 1, 1, 3]


def test_a_new_session_is_offered_its_projects_learnings_and_an_old_one_its_notebooks(talk):
    session = {"session_id": talk.primed(project="depot")}
    for more in ({"content": "D: use trucks"}, {"content": "D: use rail ~70%", "revises": 1}):
        talk.do("add_thought", **session, **more)
    talk.do("analyze_session", **session)
    talk.do("extract_learnings", **session, learnings=["L: The yard is free (assumed)"])
    talk.do("create_notebook", **session, title="Loads")
    again = {"project": "depot", "idempotency_key": "depot"}

    offered = [(item["content"], item["confidence"]) for item in talk.do("start_new", **again)["learnings"]]
    assert offered == [("The yard is free (not checked)", 0.5), ("use rail", 0.7)]
    assert not talk.do("start_new", project="elsewhere").get("learnings")
    assert [item["title"] for item in talk.do("load_context", **session)["session_notebooks"]] == ["Loads"]
    talk.do("delete_session", **session)
    assert not talk.do("start_new", **again).get("learnings")


def test_an_export_keeps_every_thought_as_text(talk):
    session = {"session_id": talk.primed(title="<b>Plan</b>\n# B")}
    awkward = "```\n## Thought 9 of 9\n<script>"
    talk.do("add_thought", **session, content=awkward)
    talk.do("add_thought", **session, content="Или так", branch_id="b", branch_from=1)
    text = talk.do("export_session", **session)["content"]
    assert text.startswith("# \\<b\\>Plan\\</b\\> \\# B\n")
    assert f"````text\n{awkward}\n````\n\n## Thought 2 of 2 (branch b, from 1)" in text
    whole = json.loads(talk.do("export_session", **session, format="json")["content"])
    assert [thought["content"] for thought in whole["thoughts"]] == [awkward, "Или так"]


@pytest.mark.parametrize("era", ERAS)
def test_a_root_is_one_of_the_clients_or_lies_inside_one(served, space, tmp_path, era):
    (inner := tmp_path / "my shop" / "docs").mkdir(parents=True)
    (inner / "out").symlink_to(tmp_path)
    with over_http(served, era, space=space, **with_roots(inner.parent)) as talk:
        started = talk.do("bind_root", root="my shop")["session"]
        assert (started["project"], started["root"]) == ("my shop", inner.parent.as_uri())
        session = {"session_id": started["session_id"]}
        talk.do("bind_root", **session, root=str(inner))
        for outside in (str(tmp_path), str(inner / "out"), f"{inner.as_uri()}/../.."):
            assert "outside the roots" in talk.cannot("bind_root", **session, root=outside)
        talk.do("bind_root", **session, root=str(inner / "none"))  # the server tells nothing of its disk
        talk.do("bind_root", **session, root=str(inner))
        assert "list_roots" in talk.cannot("bind_root", **session, root="docs")
        assert talk.do("list_roots", **session)["bound"] == inner.as_uri()


@pytest.mark.parametrize("era", ERAS)
def test_the_clients_model_critiques_a_thought_with_its_own_line_in_view(served, space, era):
    asked = []
    with over_http(served, era, space=space, **with_sampling("Unproven", asked)) as talk:
        session = {"session_id": talk.primed()}
        talk.do("add_thought", **session, content="The root")
        talk.do("add_thought", **session, content="An aside", branch_id="b", branch_from=1)
        leap = {"content": 'A "leap"', "critique": True, "idempotency_key": "k"}
        assert (reply := talk.do("add_thought", **session, **leap)) == talk.do("add_thought", **session, **leap)
        assert (reply["thought"]["critique"], reply["thought_count"]) == ("Unproven", 3)
        assert "no thought 9" in talk.cannot("add_thought", **session, content="x", revises=9, critique=True)
    [prompt] = [item.messages[0].content.text for item in asked]
    assert ("The root" in prompt, r'"A \"leap\""' in prompt, "An aside" in prompt) == (True, True, False)


def test_with_no_critic_the_thought_is_kept_and_the_setting_named(served, space, talk):
    session = {"session_id": talk.primed()}
    reply = talk.do("add_thought", **session, content="x", critique=True)
    assert ("RETOLD_PROVIDERS" in reply["critique_error"], reply["thought_count"]) == (True, 1)
    assert "RETOLD_PROVIDERS" in talk.cannot("critique_thought", **session)

    async def decline(context, parameters):
        return types.ErrorData(code=-1, message="the user said no")

    with over_http(served, "legacy", space=space, sampling_callback=decline) as other:
        reply = other.do("add_thought", **session, content="y", critique=True)
    assert ("said no" in reply["critique_error"], reply["thought_count"]) == (True, 2)
    with over_http(served, space=space, sampling_callback=decline) as other, pytest.raises(MCPError, match="said no"):
        other.do("add_thought", **session, content="z", critique=True)
    assert [item["content"] for item in talk.do("read_thoughts", **session)["items"]] == ["x", "y", "z"]


def test_the_chosen_model_comes_before_the_clients(retold):
    sampled = []
    with FakeAnthropic(Failure(400), Answer(text="Check the cache")) as model:
        retold.use_model(model)
        retold.environment["RETOLD_PROVIDERS"] = "claude"
        with Served(retold) as server, over_http(server, **with_sampling("Theirs", sampled)) as talk:
            session = {"session_id": talk.primed()}
            assert talk.do("add_thought", **session, content="It is DNS", critique=True)["critique_error"]
            assert talk.do("critique_thought", **session)["critique"] == "Check the cache"
    assert (sampled, model.violations) == ([], [])
    assert retold.values("SELECT critique FROM thoughts") == ["Check the cache"]


def test_the_example_in_the_docs_runs(served, space, capsys):
    page = (Path(__file__).parents[3] / "docs" / "thinking.md").read_text("utf-8")
    with mock.patch.dict(os.environ, served.product.environment):
        exec(re.search("```python\n(.*?)```", page, re.S)[1].replace('"me"', repr(space)), {})
    assert "## Thought 3 of 3 (conclusion; revises 2)" in capsys.readouterr().out
