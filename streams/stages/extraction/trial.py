"""Finds out whether events could be stored, and stores nothing."""

from collections.abc import Iterable

from retold.projections.registry import AUDIT, INLINE, project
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
            project(commit.connection, (*INLINE, AUDIT), events)
    except Exception as error:
        if not is_data_error(error):
            raise
        return reason_for(error, "extraction")
    return None
