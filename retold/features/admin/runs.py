"""Reads history again as a new run, and promotes, names and deletes runs."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from retold.features.admin.dead_letters import discard_dead_letters, find_dead_letters
from retold.features.arguments import Key, Since
from retold.features.memory.consolidate import follow_up
from retold.features.memory.estimate import Estimate, estimate_run
from retold.features.memory.ingest import NothingRead
from retold.features.memory.ontology import read_ontology
from retold.features.operation import Call, Part, Scope, local
from retold.features.paging import Cursor, Limit, Page, sorted_page
from retold.projections.claims import run_plans
from retold.projections.claims.readings import RunSummary, run_summaries
from retold.projections.claims.run_plans import Plan, Run
from retold.projections.queues import leases, outcomes, promoted
from retold.projections.queues.leases import ExtractionScope
from retold.schemas.base import Frozen
from retold.schemas.errors import Forbidden
from retold.schemas.events.claims import INITIAL_RUN
from retold.streams.admin import runs
from retold.streams.runtime.settle import CatchUp, settle_decisions
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.extraction.budget import OverBudget
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.projection import PROJECTION
from retold.system import System

HISTORY = Part("Runs and erasure")
MaxCost = Annotated[float | None, Field(ge=0, description="Pause before spending more dollars; call again to go on")]
RunName = Annotated[
    str,
    Field(max_length=80, pattern=r"^\w([\w .:+-]*\w)?$", description="Stands for the run's id, wherever one is taken"),
]


class ChangedRun(Frozen):
    run: str
    spaces: int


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


@HISTORY.route("GET /runs")
def list_runs(call: Call, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[RunSummary]:
    """List the extraction runs, oldest first."""
    with call.system.database.connection() as connection:
        found = [
            run.model_copy(update={"all_failed": outcomes.of_run(connection, run.run, [run.space]).all_failed})
            if run.failed
            else run
            for run in run_summaries(connection, call.space_filter)
        ]
    return sorted_page(found, cursor, limit, lambda run: (run.started_at.isoformat(), run.run))


@HISTORY.route("POST /runs", scope=Scope.ADMIN, example={"extractor": "local"})
def reprocess(
    call: Call,
    extractor: Literal["local", "claude", "openai"] | None = None,
    *,
    model: Key | None = None,
    chats: Annotated[Sequence[Key], Field(max_length=1000)] = (),
    since: Since | None = None,
    until: Since | None = None,
    name: RunName | None = None,
    max_cost: MaxCost = None,
) -> Progress:
    """Read the space's messages again as a new run, while the live one keeps serving. It answers when done."""
    settings = call.system.settings
    if extractor not in (None, "local", settings.extractor, *settings.providers):
        raise Forbidden(f"the operator has not allowed {extractor}: see RETOLD_PROVIDERS")
    plan = Plan(*_reader(call.system, extractor, model), None, [call.space], chats, since, until)
    return _start_or_resume(call, plan, None, name, max_cost)


@local
def reprocess_spaces(
    call: Call,
    extractor: str | None,
    model: str | None,
    *,
    ontology: Path | None,
    spaces: Sequence[str],
    chats: Sequence[str],
    since: datetime | None,
    until: datetime | None,
    resume: str | None,
    name: str | None,
    dry_run: bool,
    max_cost: float | None,
) -> Progress | Estimate:
    """As `reprocess`, for any spaces, extractor and ontology."""
    own = read_ontology(ontology) if ontology else None
    planned = Plan(*_reader(call.system, extractor, model), own, spaces, chats, since, until)
    reprocess.parse({"name": name})
    if not dry_run:
        return _start_or_resume(call, planned, resume, name, max_cost)
    with call.system.database.connection() as connection:
        begun = run_plans.id_of(connection, resume) if resume else run_plans.unfinished(connection, planned)
        run = run_plans.stored(connection, begun) if begun else run_plans.planned(connection, planned, "planned")
    return estimate_run(call.system, run)


def _reader(system: System, extractor: str | None, model: str | None) -> tuple[str, str | None]:
    """The extractor and its model, with the settings' defaults filled in."""
    extractor = extractor or system.settings.extractor
    return extractor, None if extractor == "local" else system.model_name(extractor, model)


def _start_or_resume(call: Call, plan: Plan, resume: str | None, name: str | None, max_cost: float | None) -> Progress:
    """Goes on with the run that the same plan left unfinished, if there is one."""
    store = call.system.store
    with store.database.connection() as connection:
        resume = run_plans.id_of(connection, resume) if resume else run_plans.unfinished(connection, plan)
    if not resume:
        call.system.extractor(plan.extractor, plan.model)  # a missing key should leave no empty run behind
    run_id = resume or runs.start(store, plan, name)
    with store.database.connection() as connection:
        run = run_plans.stored(connection, run_id)
    if resume and name:
        runs.rename(store, run, name)
    return _read(call, run_id, run, max_cost).model_copy(update={"resumed": bool(resume)})


def _find(call: Call, run: str) -> tuple[str, Run]:
    """By its id or its name."""
    with call.system.store.database.connection() as connection:
        run_id = run_plans.id_of(connection, run, call.space_filter)
        return run_id, run_plans.stored(connection, run_id, call.space_filter)


@HISTORY.route("POST /runs/{run}/name", scope=Scope.ADMIN, example={"name": "larger model"})
def name_run(call: Call, run: Key, name: RunName | None = None) -> ChangedRun:
    """Give a run a name, or with none take its name away."""
    run_id, stored = _find(call, run)
    runs.rename(call.system.store, stored, name)
    return ChangedRun(run=run_id, spaces=len(stored))


@HISTORY.route("DELETE /runs/{run}", scope=Scope.ADMIN, destructive=True)
def delete_run(call: Call, run: Key) -> ChangedRun:
    """Delete a run that is not live, with its unread messages and dead letters. No fact changes."""
    run_id, stored = _find(call, run)
    runs.delete(call.system.store, stored)
    catch_up(call.system.store, PROJECTION)
    if letters := [letter.dead_letter_id for letter in find_dead_letters.function(call) if letter.run == run_id]:
        discard_dead_letters.function(call, letters)
    return ChangedRun(run=run_id, spaces=len(stored))


@HISTORY.route("POST /runs/{run}/promote", scope=Scope.ADMIN)
def promote_run(call: Call, run: Key, *, max_cost: MaxCost = None) -> Progress:
    """Make a run the live one. Promoting the old run is the rollback."""
    system, store = call.system, call.system.store
    run, stored = _find(call, run)
    with store.database.connection() as connection:
        spaces = {
            space: started for space, started in stored.items() if run_plans.promotion(connection, space, started)
        }
    progress = _read(call, run, spaces, max_cost)  # what the run has missed, with its own extractor
    if progress.paused:
        return progress
    runs.switch(store, spaces)
    settle_decisions(store)
    scope = ExtractionScope(system.settings.extractor)
    with store.database.connection() as connection:
        left_to_us = leases.waiting(connection, scope) and not promoted.at_work(connection)
        needed = set(promoted.required(connection, spaces).values()) - (
            promoted.at_work(connection) or {scope.extractor}
        )
    if left_to_us:
        reader = ChatReader(store, system.extractor(), scope, system.budget())
        CatchUp(store, scope, reader, system.settings.patience, call.report).run()
    follow_up(system, call.report)
    warnings = [
        f"new messages will wait for a worker or an import with RETOLD_EXTRACTOR={extractor}" for extractor in needed
    ]
    return progress.model_copy(update={"promoted": True, "warnings": tuple(sorted(warnings))})


def _read(call: Call, name: str, run: Run, max_cost: float | None) -> Progress:
    """Raises `NothingRead` if the run has failed on every message."""
    system, store, budget, pause = call.system, call.system.store, call.system.budget(max_cost), None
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
            pause = CatchUp(store, scope, reader, system.settings.patience, call.report).run()
        with store.database.connection() as connection:
            waiting += leases.waiting(connection, scope)
    with store.database.connection() as connection:
        run_plans.stored(connection, name)  # it may have been deleted meanwhile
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
        raise NothingRead(outcome.failed, progress)
    return progress
