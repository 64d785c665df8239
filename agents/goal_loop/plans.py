"""Keeps a plan's steps free of cycles and in the order of their prerequisites."""

from collections.abc import Collection, Sequence
from graphlib import CycleError, TopologicalSorter

from retold.agents.work.unit_of_work import Records, UnitOfWork
from retold.schemas.errors import IllegalChange, InvalidInput
from retold.schemas.work.agent_runs import Plan, PlanChanged, PlanStep, StepStatus

Steps = tuple[PlanStep, ...]

RECOVER, HEED = "recover", "heed-advice"  # the ids of the steps that the loop itself puts first
_OWN, _OPEN, _CLOSED = (RECOVER, HEED), ("pending", "active"), ("done", "skipped")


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


def step_for_call(steps: Steps, step_id: str | None) -> PlanStep | None:
    """The step that a call says it serves. One that names none serves a step only if no other is open."""
    if step_id and any(step.id not in _OWN for step in steps):
        return _ready(_named(steps, step_id), steps)
    if current(steps) is None and (held := next((step for step in steps if step.status == "pending"), None)):
        unmet = ", ".join(waits_for(held, steps))
        raise IllegalChange(f"no step is ready: {held.id!r} waits for {unmet}. Change the plan first")
    return only[0] if len(only := [step for step in steps if step.status not in _CLOSED]) == 1 else None


def _named(steps: Steps, step_id: str) -> PlanStep:
    if found := next((step for step in steps if step.id == step_id), None):
        return found
    raise InvalidInput(f"the plan has no step {step_id!r:.80}; it has {', '.join(step.id for step in steps) or 'none'}")


def _ready(step: PlanStep, steps: Steps) -> PlanStep:
    if unmet := waits_for(step, steps):
        raise IllegalChange(f"the step {step.id!r} waits for {', '.join(unmet)}; call end_step for that first")
    return step


def replaced(old: Steps, new: Sequence[PlanStep]) -> Steps:
    """What has happened stays: a step that was done or worked on need not be listed again, and keeps its actions."""
    named = [step.id for step in new]
    if twice := next((step_id for step_id in named if named.count(step_id) > 1), None):
        raise InvalidInput(f"two steps have the id {twice!r}")
    known = {step.id: step for step in old if step.id not in _OWN}
    needed = {needed_id for step in new for needed_id in step.depends_on} - set(named)
    if unknown := sorted(needed - {step.id for step in old if step.status in _CLOSED}):
        raise InvalidInput(f"a step depends on {unknown[0]!r}, which is not in the plan")
    kept = [
        step.model_copy(update={"depends_on": (), "status": "skipped" if step.status in _OPEN else step.status})
        for step in old
        if step.id in needed
        or (step.id in known and step.id not in named and (step.status == "done" or step.action_id))
    ]
    steps = (*kept, *(_as_before(step, known.get(step.id)) for step in new))
    try:
        TopologicalSorter({step.id: step.depends_on for step in steps}).prepare()
    except CycleError as error:
        raise IllegalChange(f"the steps depend on each other in a cycle: {' -> '.join(error.args[1])}") from None
    for step in steps:
        if step.status in ("active", "done") and (unmet := waits_for(step, steps)):
            raise IllegalChange(f"the step {step.id!r} cannot be {step.status} before {', '.join(unmet)} is done")
    return steps


def _as_before(step: PlanStep, before: PlanStep | None) -> PlanStep:
    """Another title under a closed step's id is a new step."""
    status = step.status if "status" in step.model_fields_set else None
    if before is None or (before.status in _CLOSED and status != before.status and step.title != before.title):
        return step
    status = status or (before.status if before.status in _CLOSED else "pending")
    history = {"action_id": before.action_id, "action_ids": before.action_ids, "status": status}
    return step.model_copy(update=history | {"outcome": before.outcome if status == before.status else None})


def after_start(steps: Steps, step: PlanStep, action_id: str) -> Steps:
    """No call closes a step: only the model can tell whether its result was what the step needed."""
    served = {"action_id": action_id, "action_ids": (*step.action_ids, action_id)}
    return _with(steps, step.model_copy(update=served | ({} if step.status == "done" else {"status": "active"})))


def after_success(steps: Steps, action_id: str) -> Steps:
    """No failure is left to look into once a call has worked for the failed step, or for finding out why."""
    step = _served_by(steps, action_id)
    if step and (step.id == RECOVER or not any(other.status == "failed" and not other.outcome for other in steps)):
        return _without_recovery(steps)
    return steps


def after_failure(steps: Steps, action_id: str, what: str) -> Steps:
    if (step := _served_by(steps, action_id)) and step.id not in _OWN and step.status != "done":
        steps = _with(steps, step.model_copy(update={"status": "failed", "outcome": None}))
    return put_first(steps, PlanStep(id=RECOVER, title=f"Find out why {what}, and replan"))


def ended(steps: Steps, step_id: str, status: StepStatus, outcome: str | None) -> Steps:
    step = _named(steps, step_id)
    if step.id == HEED:
        raise IllegalChange("that step ends when you call update_plan")
    if step.id == RECOVER:
        return _without_recovery(steps)
    if status == "done":
        _ready(step, steps)
    changed = _with(steps, step.model_copy(update={"status": status, "outcome": outcome}))
    return _without_recovery(changed) if step.status == "failed" else changed


def undecided(steps: Steps) -> list[str]:
    """The open steps that calls have served."""
    return [step.id for step in steps if step.status in _OPEN and step.action_id and step.id not in _OWN]


def settled(steps: Steps, done: Collection[str]) -> Steps:
    """The plan of work that has ended. An open step that is not `done` has failed if it was tried, else is skipped."""
    achieved = {_named(steps, step_id).id for step_id in done} if steps else set()

    def status_of(step: PlanStep) -> StepStatus:
        unachieved: StepStatus = "failed" if step.action_id else "skipped"
        return "done" if step.id in achieved else unachieved if step.status in _OPEN else step.status

    own_left = (step for step in steps if step.id not in _OWN or step.status == "done")
    return tuple(step.model_copy(update={"status": status_of(step)}) for step in own_left)


def _served_by(steps: Steps, action_id: str) -> PlanStep | None:
    return next((step for step in steps if action_id in step.action_ids), None)


def _without_recovery(steps: Steps) -> Steps:
    rest = (step for step in steps if step.id != RECOVER)
    return tuple(
        step.model_copy(update={"depends_on": tuple(one for one in step.depends_on if one != RECOVER)}) for step in rest
    )


def put_first(steps: Steps, first: PlanStep) -> Steps:
    rest = (other for other in steps if other.id != first.id)
    return (first.model_copy(update={"status": "active"}), *rest)


def _with(steps: Steps, changed: PlanStep) -> Steps:
    return tuple(changed if other.id == changed.id else other for other in steps)
