"""The extraction stage only queues messages, so that its offset moves on however slow the reading is."""

from collections.abc import Sequence

from retold.projections.queues import message_queue
from retold.schemas.events.messages import MessageEvent
from retold.schemas.topics import Topic
from retold.streams.log.interface import Record
from retold.streams.runtime.stage import Stage, events_in
from retold.streams.runtime.store import Commit


def _enqueue(commit: Commit, records: Sequence[Record]) -> None:
    events = events_in(records, message_queue.STAGE, commit)
    space_of = {event.data.source: event.space for event in events if isinstance(event.data, MessageEvent)}
    commit.lock(space_of.values())
    message_queue.enqueue_arrived(commit.connection, space_of)


ENQUEUE = Stage(message_queue.STAGE, (Topic.MESSAGES,), _enqueue)
