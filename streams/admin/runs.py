"""Starts a run beside the live one, switches to it, names it and deletes it: each in one event a space."""

import re
import secrets

from retold.projections.claims.run_plans import Plan, Run, built_on, chats_of, named, planned, promotion, stored
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection
from retold.projections.queues import message_queue
from retold.schemas import ids
from retold.schemas.errors import Conflict, InvalidInput
from retold.schemas.events.claims import INITIAL_RUN, RunDeleted, RunNamed
from retold.schemas.events.envelope import Draft
from retold.streams.runtime.store import Commit, Store


def start(store: Store, plan: Plan, name: str | None = None) -> str:
    """Returns the run's id."""
    with store.commit() as commit:
        commit.take_time()
        run_id = f"run-{commit.now:%Y%m%d}-{secrets.token_hex(3)}"
        run = planned(commit.connection, plan, run_id)
        commit.lock(run)
        commit.emit(*(Draft(space, ids.digest(space, run_id, "started"), data) for space, data in run.items()))
        if name:
            _name(commit, run, name)
        _enqueue(commit.connection, run)
    return run_id


def rename(store: Store, run: Run, name: str | None) -> None:
    with store.commit(run) as commit:
        _require(commit.connection, run)
        _name(commit, run, name)


def _name(commit: Commit, run: Run, name: str | None) -> None:
    if name and (name == INITIAL_RUN or re.fullmatch(r"run-\d{8}-\w{6}", name)):
        raise InvalidInput(f"{name!r} has the form of a run's id; choose another name")
    for space, started in run.items():
        if name and (taken := set(named(commit.connection, name, space)) - {started.run}):
            raise Conflict(f"{taken.pop()} is called {name!r} already; choose another name, or delete that run")
        event_id = ids.digest(space, started.run, "named", commit.now.isoformat())
        commit.emit(Draft(space, event_id, RunNamed(run=started.run, name=name)))


def delete(store: Store, run: Run) -> None:
    """In all of its spaces, or in none."""
    with store.commit(run) as commit:
        _require(connection := commit.connection, run)
        for space, live in settings_of(connection, run).items():
            run_id, where = run[space].run, f"in the space {space!r}"
            if run_id == INITIAL_RUN:
                raise Conflict(f"the run {INITIAL_RUN} cannot be deleted: every other falls back on it")
            if run_id == live.chain[0]:
                raise Conflict(f"{run_id} is live {where}; promote another run first")
            if later := built_on(connection, space, run_id):
                raise Conflict(f"{later[0]} falls back on {run_id} {where}; delete that run first")
            message_queue.drop_run(connection, space, run_id)
            commit.emit(Draft(space, ids.digest(space, run_id, "deleted"), RunDeleted(run=run_id)))


def _require(connection: Connection, run: Run) -> None:
    """With its spaces locked: it may have been deleted since it was looked up."""
    for run_id in {started.run for started in run.values()}:
        if gone := run.keys() - stored(connection, run_id).keys():
            stored(connection, run_id, min(gone))


def _enqueue(connection: Connection, run: Run) -> int:
    return sum(
        message_queue.enqueue_for_run(connection, space, started, chats_of(connection, space, started.scope))
        for space, started in run.items()
    )


def enqueue(store: Store, run: Run) -> int:
    """Queues what the run has yet to read, such as the messages that came after it began."""
    with store.commit(run) as commit:
        commit.take_time()
        _require(commit.connection, run)
        return _enqueue(commit.connection, run)


def switch(store: Store, run: Run) -> None:
    """Whatever the new runs leave unread is queued for the live extractor."""
    with store.commit(run) as commit:
        commit.take_time()
        _require(commit.connection, run)
        for space, started in run.items():
            if promoted := promotion(commit.connection, space, started):
                commit.emit(Draft(space, ids.digest(space, "promoted", commit.now.isoformat()), promoted))
                message_queue.dequeue_read(commit.connection, space, started.run)
                message_queue.enqueue_unread(commit.connection, space, promoted.chain)
