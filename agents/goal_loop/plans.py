"""Keeps a plan's steps free of cycles and in the order of their prerequisites."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter

from retold.agents.work.unit_of_work import Records, UnitOfWork
from retold.schemas.errors import IllegalChange, InvalidInput
from retold.schemas.work.agent_runs import Plan, PlanChanged, PlanStep

Steps = tuple[PlanStep, ...]

RECOVER, HEED = "recover", "heed-advice"  # the ids of the steps that the loop itself puts first
_CLOSED = ("done", "skipped")


def steps_of(records: Records | UnitOfWork, workflow_id: str) -> Steps:
    return next((plan.steps for plan in records.find(Plan, "created_at", None, workflow_id=workflow_id)), ())


def keep(unit: UnitOfWork, workflow_id: str, steps: Steps) -> None:
    found = unit.find(Plan, workflow_id=workflow_id)
    plan = found[0] if found else Plan(stream_id=workflow_id, plan_id=unit.new_id(), workflow_id=workflow_id)
    if steps != plan.steps:
        unit.put(PlanChanged, plan.replace(steps=steps))


def waits_for(step: PlanStep, steps: Sequence[PlanStep]) -> list[str]:
    return [other.id for other in steps if other.id in step.depends_on and other.status not in _CLOSED]


def current(steps: Steps) -> PlanStep | None:
    """The active step, or else the first whose prerequisites are met."""
    ready = [step for step in steps if step.status in ("active", "pending") and not waits_for(step, steps)]
    return min(ready, key=lambda step: step.status != "active", default=None)


def check_can_act(steps: Steps) -> None:
    if current(steps) is None and (held := next((step for step in steps if step.status == "pending"), None)):
        unmet = ", ".join(waits_for(held, steps))
        raise IllegalChange(f"no step is ready: {held.id!r} waits for {unmet}. Change the plan first")


def replaced(old: Steps, new: Sequence[PlanStep]) -> Steps:
    """A step that is given no status keeps having been closed, and a closed prerequisite need not be listed again."""
    named = [step.id for step in new]
    if twice := next((step_id for step_id in named if named.count(step_id) > 1), None):
        raise InvalidInput(f"two steps have the id {twice!r}")
    closed = {step.id: step for step in old if step.status in _CLOSED}
    needed = {needed_id for step in new for needed_id in step.depends_on} - set(named)
    kept = [step.model_copy(update={"depends_on": ()}) for step in closed.values() if step.id in needed]
    if unknown := sorted(needed - closed.keys()):
        raise InvalidInput(f"a step depends on {unknown[0]!r}, which is not in the plan")
    steps = (*kept, *(_as_before(step, closed.get(step.id)) for step in new))
    try:
        TopologicalSorter({step.id: step.depends_on for step in steps}).prepare()
    except CycleError as error:
        raise IllegalChange(f"the steps depend on each other in a cycle: {' -> '.join(error.args[1])}") from None
    for step in steps:
        if step.status in ("active", "done") and (unmet := waits_for(step, steps)):
            raise IllegalChange(f"the step {step.id!r} cannot be {step.status} before {', '.join(unmet)} is done")
    return steps


def _as_before(step: PlanStep, closed: PlanStep | None) -> PlanStep:
    status = step.status if "status" in step.model_fields_set else None
    if closed and (status == closed.status or (status is None and step.title == closed.title)):
        return step.model_copy(update={"status": closed.status, "action_id": closed.action_id})
    return step


def after_success(steps: Steps, action_id: str) -> Steps:
    """Closes the current step. Once a failure has been looked into, the failed step is open again."""
    if (step := current(steps)) is None:
        return steps
    if step.id == RECOVER:
        rest = (other for other in steps if other is not step)
        return tuple(
            other.model_copy(update={"status": "pending"})
            if (other.status, other.action_id) == ("failed", step.action_id)
            else other
            for other in rest
        )
    return _with(steps, step.model_copy(update={"status": "done", "action_id": action_id}))


def after_failure(steps: Steps, action_id: str, what: str) -> Steps:
    step = current(steps)
    if step and step.id == RECOVER:
        action_id = step.action_id or action_id  # it still stands for the step that failed first
    elif step and step.id != HEED:
        steps = _with(steps, step.model_copy(update={"status": "failed", "action_id": action_id}))
    return put_first(steps, PlanStep(id=RECOVER, title=f"Find out why {what}, and replan", action_id=action_id))


def put_first(steps: Steps, first: PlanStep) -> Steps:
    rest = (other for other in steps if other.id != first.id)
    waiting = (other.model_copy(update={"status": "pending"}) if other.status == "active" else other for other in rest)
    return (first.model_copy(update={"status": "active"}), *waiting)


def _with(steps: Steps, changed: PlanStep) -> Steps:
    return tuple(changed if other.id == changed.id else other for other in steps)
