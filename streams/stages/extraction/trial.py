"""Finds out whether events could be stored, and stores nothing."""

from collections.abc import Iterable

from retold.projections.db.writer import write
from retold.projections.projectors import audit_rows, state_rows
from retold.schemas.events.envelope import Draft, Event
from retold.streams.runtime.isolation import is_data_error, reason_for
from retold.streams.runtime.store import Commit, fitting


def refusal_of(commit: Commit, drafts: Iterable[Draft]) -> str | None:
    """Why they cannot be. Give it a generator, so that a failure to make a draft counts too."""
    now = commit.now
    try:
        with commit.connection.transaction(force_rollback=True):
            events = [Event(each.space, each.id, each.data.TOPIC, each.stream, 1, now, each.data) for each in drafts]
            for event in events:
                fitting(event)
            write(commit.connection, (row for event in events for row in (*state_rows(event), *audit_rows(event))))
    except Exception as error:
        if not is_data_error(error):
            raise
        return reason_for(error, "extraction")
    return None
