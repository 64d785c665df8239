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


def test_failures_leave_one_step_of_recovery_after_which_the_failed_step_is_open_again():
    steps = plans.after_failure((step("a"), step("b", "a")), "1", "x failed")
    steps = plans.after_failure(steps, "2", "y failed")

    assert statuses(steps) == [("recover", "active"), ("a", "failed"), ("b", "pending")]
    assert statuses(plans.after_success(steps, "3")) == [("a", "pending"), ("b", "pending")]
