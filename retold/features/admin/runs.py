"""Reads history again as a new run, and makes a run the live one."""

from collections import defaultdict
from dataclasses import replace
from datetime import datetime

from retold.features.memory.consolidate import follow_up
from retold.features.memory.estimate import Estimate, estimate_run
from retold.schemas.base import Frozen
from retold.schemas.events.claims import INITIAL_RUN
from retold.streams.admin import runs
from retold.streams.admin.runs import Plan, Run
from retold.streams.runtime.settle import Report, Settling, settle_decisions, unreported
from retold.streams.stages.extraction import leases, outcomes, promoted
from retold.streams.stages.extraction.budget import Budget, OverBudget
from retold.streams.stages.extraction.leases import ExtractionScope
from retold.streams.stages.extraction.reader import ChatReader
from retold.system import System


class Progress(Frozen):
    run: str
    spaces: int
    messages: int  # read by this command
    failed: int = 0  # messages that the run could not read, by this command or before; they are dead letters
    waiting: int
    cost: float
    paused: str | None = None
    resumed: bool = False
    promoted: bool = False
    warnings: tuple[str, ...] = ()


class RunSummary(Frozen):
    space: str
    run: str
    status: str
    extractor: str | None
    model: str | None
    messages: int
    started_at: datetime


def listed(system: System, space: str | None) -> list[RunSummary]:
    query = "SELECT to_json(r)::text FROM retold.runs r WHERE space = coalesce(%s, space) ORDER BY space, started_at"
    with system.database.connection() as connection:
        return [RunSummary.model_validate_json(body) for (body,) in connection.execute(query, (space,))]


def _complete(system: System, plan: Plan) -> Plan:
    return replace(plan, model=None if plan.extractor == "local" else system.model_name(plan.extractor, plan.model))


def estimate(system: System, plan: Plan, resume: str | None = None) -> Estimate:
    plan = _complete(system, plan)
    with system.database.connection() as connection:
        name = resume or runs.unfinished(connection, plan)
        run = runs.stored(connection, name) if name else runs.planned(connection, plan, "planned")
    return estimate_run(system, run)


def reprocess(
    system: System, plan: Plan, resume: str | None = None, max_cost: float | None = None, report: Report = unreported
) -> Progress:
    """Goes on with the run that the same plan left unfinished, if there is one. The live run keeps serving."""
    store, plan = system.store, _complete(system, plan)
    with store.database.connection() as connection:
        resume = resume or runs.unfinished(connection, plan)
    if not resume:
        system.extractor(plan.extractor, plan.model)  # a missing key should leave no empty run behind
    name = resume or runs.start(store, plan)
    with store.database.connection() as connection:
        run = runs.stored(connection, name)
    return _read(system, name, run, system.budget(max_cost), report).model_copy(update={"resumed": bool(resume)})


def promote(
    system: System, name: str, space: str | None = None, max_cost: float | None = None, report: Report = unreported
) -> Progress:
    """Reads what the run has missed, with its own extractor, and then switches. An old run is a rollback."""
    store = system.store
    with store.database.connection() as connection:
        run = runs.stored(connection, name, space)
        run = {space: started for space, started in run.items() if runs.promotion(connection, space, started)}
    progress = _read(system, name, run, system.budget(max_cost), report)
    if progress.paused:
        return progress
    runs.switch(store, run)
    settle_decisions(store)
    scope = ExtractionScope(system.settings.extractor)
    with store.database.connection() as connection:
        left_to_us = leases.waiting(connection, scope) and not promoted.at_work(connection)
        needed = set(promoted.required(connection, run).values()) - (promoted.at_work(connection) or {scope.extractor})
    if left_to_us:
        reader = ChatReader(store, system.extractor(), scope, system.budget())
        Settling(store, scope, reader, system.settings.patience, report).run()
    follow_up(system, report)
    warnings = [f"new messages will wait for a worker or an import with RETOLD_EXTRACTOR={each}" for each in needed]
    return progress.model_copy(update={"promoted": True, "warnings": tuple(sorted(warnings))})


def _read(system: System, name: str, run: Run, budget: Budget, report: Report) -> Progress:
    """Raises `NothingRead` if the run has failed on every message."""
    store, pause = system.store, None
    by_reader: dict[tuple[str, str | None], Run] = defaultdict(dict)
    for space, started in run.items():
        by_reader[started.extractor, started.model][space] = started
    with store.database.connection() as connection:
        before = outcomes.of_run(connection, name, run)
    queued = waiting = 0
    for (extractor, model), part in by_reader.items():
        scope = ExtractionScope(extractor, name, spaces=frozenset(part))
        runs.enqueue(store, part)
        with store.database.connection() as connection:
            queued += (count := leases.waiting(connection, scope))  # with the dead letters that were retried
        if count and not isinstance(pause, OverBudget):
            reader = ChatReader(store, system.extractor(extractor, model), scope, budget)
            pause = Settling(store, scope, reader, system.settings.patience, report).run()
        with store.database.connection() as connection:
            waiting += leases.waiting(connection, scope)
    with store.database.connection() as connection:
        outcome = outcomes.of_run(connection, name, run)
    progress = Progress(
        run=name,
        spaces=len(run),
        messages=queued - waiting - max(0, outcome.failed - before.failed),
        failed=outcome.failed,
        waiting=waiting,
        cost=round(budget.spent, 6),
        paused=str(pause) if pause else None,
    )
    if outcome.all_failed and not pause and name != INITIAL_RUN:  # nothing may stand in the way of a rollback
        raise outcomes.NothingRead(outcome.failed, progress)
    return progress
