"""The projection stage: writes the tables that no other stage reads back."""

from collections.abc import Sequence

from retold.projections.projectors import audit_rows
from retold.projections.writer import write
from retold.schemas.topics import Topic
from retold.streams.log import Record
from retold.streams.stage import Stage, events_in
from retold.streams.store import Commit


def _project(commit: Commit, records: Sequence[Record]) -> None:
    events = events_in(records, "projection", commit)
    write(commit.connection, (row for event in events for row in audit_rows(event)))


PROJECTION = Stage("projection", (Topic.DECISIONS, Topic.TOOL_CALLS, Topic.DEAD_LETTERS, Topic.WORK), _project)
