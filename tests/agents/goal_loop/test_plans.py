"""A plan's steps and their order."""

import pytest

from retold.agents.goal_loop import plans
from retold.schemas.errors import RetoldError
from retold.schemas.work.agent_runs import PlanStep


def step(own, *after, **more):
    return PlanStep(id=own, title=own, depends_on=after, **more)


def statuses(steps):
    return [(step.id, step.status) for step in steps]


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
    old = tuple(step(item, status="done") for item in "abc")
    new = plans.replaced(old, [step("b"), step("c", status="pending"), step("d", "a")])

    assert statuses(new) == [("a", "done"), ("b", "done"), ("c", "pending"), ("d", "pending")]


def called(steps, step_id, action_id, *, works=True):
    steps = plans.after_start(steps, plans.step_for_call(steps, step_id), action_id)
    return plans.after_success(steps, action_id) if works else plans.after_failure(steps, action_id, "x failed")


def test_failures_leave_one_step_of_recovery_until_the_failed_step_works():
    steps = called((step("a"), step("b", "a"), step("c")), "a", "1", works=False)
    steps = called(called(steps, "recover", "2", works=False), "c", "3")

    assert statuses(steps) == [("recover", "active"), ("a", "failed"), ("b", "pending"), ("c", "active")]
    assert statuses(called(steps, "a", "4")) == [("a", "active"), ("b", "pending"), ("c", "active")]
    assert statuses(plans.ended(steps, "a", "skipped", None)) == [("a", "skipped"), ("b", "pending"), ("c", "active")]


def test_a_call_serves_the_step_that_it_names_and_an_unnamed_one_is_not_guessed():
    steps = (step("a"), step("b"), step("c", "a"))

    assert plans.step_for_call(steps, "b").id == "b" and plans.step_for_call(steps, None) is None
    assert plans.step_for_call(steps[:1], None).id == "a" and plans.step_for_call((), "any") is None
    for name, cause in (("c", "waits for a"), ("z", "it has a, b, c")):
        with pytest.raises(RetoldError, match=cause):
            plans.step_for_call(steps, name)


def test_a_new_plan_keeps_the_steps_that_were_worked_on_with_their_actions():
    old = called(called((step("a"), step("b"), step("c")), "a", "1"), "b", "2")
    new = plans.replaced(old, [step("b"), step("d")])

    assert [(s.id, s.status, s.action_ids) for s in new] == [
        ("a", "skipped", ("1",)),
        ("b", "pending", ("2",)),
        ("d", "pending", ()),
    ]


def test_ended_work_leaves_no_step_open():
    steps = called(called((step("a"), step("b"), step("c"), step("d")), "a", "1"), "b", "2")
    steps = plans.settled(plans.after_failure(steps, "3", "x failed"), ["a", "c"])

    assert statuses(steps) == [("a", "done"), ("b", "failed"), ("c", "done"), ("d", "skipped")]
