"""The pure parts: plans, tools' results, bibliographies and backoff."""

import pytest

from retold.adapters.tool_servers.results import read_result
from retold.agents.chat.bibliography import BIBLIOGRAPHY, merged
from retold.agents.goal_loop import plans
from retold.agents.tool_loop import backoff
from retold.schemas.errors import RetoldError
from retold.schemas.work.agent_runs import PlanStep


def step(own, *after, **more):
    return PlanStep(id=own, title=own, depends_on=after, **more)


def statuses(steps):
    return [(each.id, each.status) for each in steps]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([step("a", "a")], "cycle"),
        ([step("a", "b"), step("b", "a")], "cycle"),
        ([step("a"), step("a")], "two steps"),
        ([step("a", "z")], "not in the plan"),
        ([step("a"), step("b", "a", status="active")], "cannot be active before a"),
        ([step("a", status="failed"), step("b", "a", status="done")], "cannot be done before a"),
    ],
)
def test_a_plan_that_cannot_be_followed_is_refused(steps, cause):
    with pytest.raises(RetoldError, match=cause):
        plans.replaced((), steps)


def test_the_current_step_is_the_active_one_or_else_the_first_that_is_ready():
    assert plans.current((step("b", "a"), step("a"))).id == "a"
    assert plans.current((step("a"), step("b", status="active"))).id == "b"


def test_a_new_plan_keeps_what_is_done_unless_it_says_otherwise():
    old = tuple(step(each, status="done") for each in "abc")
    new = plans.replaced(old, [step("b"), step("c", status="pending"), step("d", "a")])

    assert statuses(new) == [("a", "done"), ("b", "done"), ("c", "pending"), ("d", "pending")]


def test_failures_leave_one_step_of_recovery_after_which_the_failed_step_is_open_again():
    steps = plans.after_failure((step("a"), step("b", "a")), "1", "x failed")
    steps = plans.after_failure(steps, "2", "y failed")

    assert statuses(steps) == [("recover", "active"), ("a", "failed"), ("b", "pending")]
    assert statuses(plans.after_success(steps, "3")) == [("a", "pending"), ("b", "pending")]


@pytest.mark.parametrize(
    ("one", "other", "works"),
    [
        ({"doi": "10.1/A"}, {"DOI": "https://doi.org/10.1/a"}, 1),
        ({"pmid": 7, "title": "Naps"}, {"pmid": "7", "title": "Naps: a trial"}, 1),
        ({"title": "On naps.", "year": 2020}, {"title": "on  Naps", "doi": "10.1/a"}, 1),
        ("Smith 2020", "Smith 2020", 1),
        ({"note": "x"}, {"note": "x"}, 1),
        ({"note": "x"}, {"note": "y"}, 2),
        ({"title": "Editorial", "doi": "10.1/a"}, {"title": "Editorial", "doi": "10.1/b"}, 2),
        ({"title": "Annual report", "year": 2020}, {"title": "Annual report", "year": 2021}, 2),
        ({"id": 1, "title": "Naps"}, {"id": 1, "title": "Coffee"}, 2),
    ],
)
def test_a_work_is_listed_once(one, other, works):
    assert len(merged([one, other])) == works


def test_a_later_copy_fills_in_what_the_first_lacks():
    copies = [{"doi": "10.1/a", "title": "Naps", "year": None}, {"doi": "10.1/a", "title": "NAPS", "year": 2020}]

    assert merged(copies) == [{"doi": "10.1/a", "title": "Naps", "year": 2020}]


def text(words, **marks):
    return {"type": "text", "text": words, **marks}


RESOURCE = {"type": "resource", "resource": {"uri": "x://refs", "mimeType": BIBLIOGRAPHY, "text": '[{"title": "A"}]'}}


@pytest.mark.parametrize(
    ("result", "seen", "kept"),
    [
        ({"content": [text("a"), text("b", _meta={"forModel": False})]}, "a", [("text/plain", "b")]),
        ({"content": [text("a", annotations={"audience": ["user", "assistant"]}), text("b")]}, "a\n\nb", []),
        ({"content": [text("a")], "structuredContent": {"result": "a"}}, "a", []),
        ({"content": [], "structuredContent": {"n": 1}}, '{"n":1}', [("application/json", {"n": 1})]),
        ({"content": [text("a", forModel=True), RESOURCE]}, "a", [(BIBLIOGRAPHY, [{"title": "A"}])]),
        ({"content": [text("a")], "artifacts": [{"type": "text/csv", "content": "1,2"}]}, "a", [("text/csv", "1,2")]),
        (
            {"content": [{"type": "resource_link", "uri": "x:y", "name": "N"}]},
            "[a link: N x:y]",
            [("text/uri-list", "x:y")],
        ),
        ({"content": []}, "(no content)", []),
    ],
)
def test_a_result_is_split_between_the_model_and_the_artifacts(result, seen, kept):
    returned = read_result("tool", result)

    assert (returned.text, [(each.media_type, each.content) for each in returned.attachments]) == (seen, kept)


def test_waits_double_up_to_a_minute_unless_the_server_names_one():
    assert [backoff(failures, 1) for failures in (1, 2, 3, 7, 5000)] == [1, 2, 4, 60, 60]
    assert backoff(1, 1, asked=9) == 9
