"""Starts a run beside the live one, and switches to it in one event a space."""

import secrets

from retold.projections.claims.run_plans import Plan, Run, chats_of, planned, promotion
from retold.projections.db.database import Connection
from retold.projections.queues import message_queue
from retold.schemas import ids
from retold.schemas.events.envelope import Draft
from retold.streams.runtime.store import Store


def start(store: Store, plan: Plan) -> str:
    with store.commit() as commit:
        commit.take_time()
        name = f"run-{commit.now:%Y%m%d}-{secrets.token_hex(3)}"
        run = planned(commit.connection, plan, name)
        commit.lock(run)
        commit.emit(*(Draft(space, ids.digest(space, name, "started"), data) for space, data in run.items()))
        _enqueue(commit.connection, run)
    return name


def _enqueue(connection: Connection, run: Run) -> int:
    return sum(
        message_queue.enqueue_for_run(connection, space, started, chats_of(connection, space, started.scope))
        for space, started in run.items()
    )


def enqueue(store: Store, run: Run) -> int:
    """Queues what the run has yet to read, such as the messages that came after it began."""
    with store.commit(run) as commit:
        commit.take_time()
        return _enqueue(commit.connection, run)


def switch(store: Store, run: Run) -> None:
    """Whatever the new runs leave unread is queued for the live extractor."""
    with store.commit(run) as commit:
        commit.take_time()
        for space, started in run.items():
            if promoted := promotion(commit.connection, space, started):
                commit.emit(Draft(space, ids.digest(space, "promoted", commit.now.isoformat()), promoted))
                message_queue.dequeue_read(commit.connection, space, started.run)
                message_queue.enqueue_unread(commit.connection, space, promoted.chain)
