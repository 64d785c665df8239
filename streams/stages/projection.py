"""The projection stage: writes the tables that no other stage reads back, and the keyword index."""

from collections.abc import Sequence

from retold.projections.db.writer import write
from retold.projections.projectors import audit_rows
from retold.projections.search import index
from retold.projections.search.corpora import Corpus
from retold.schemas.events.decisions import DecisionMade
from retold.schemas.events.messages import MessageEvent
from retold.schemas.topics import Topic
from retold.streams.log.interface import Record
from retold.streams.runtime.stage import Stage, events_in
from retold.streams.runtime.store import Commit


def _project(commit: Commit, records: Sequence[Record]) -> None:
    events = events_in(records, "projection", commit)
    write(commit.connection, (row for event in events for row in audit_rows(event)))
    posted = {(event.space, event.data.source) for event in events if isinstance(event.data, MessageEvent)}
    decided = {(e.space, row.fact_id) for e in events if isinstance(e.data, DecisionMade) for row in e.data.rows.facts}
    index.refresh(commit.connection, {Corpus.MESSAGES: posted, Corpus.FACTS: decided})


PROJECTION = Stage(
    "projection", (Topic.MESSAGES, Topic.DECISIONS, Topic.TOOL_CALLS, Topic.DEAD_LETTERS, Topic.WORK), _project
)
