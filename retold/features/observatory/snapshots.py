"""A topic as it stands, and the place in the log from which its live events go on."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from retold.features.observatory.messages import (
    DECISIONS,
    SESSION,
    SESSIONS,
    WORKFLOWS,
    DecisionsSnapshot,
    Item,
    Reason,
    SessionSnapshot,
    SessionsSnapshot,
    Snapshot,
    WorkflowsSnapshot,
)
from retold.projections.audit import decision_feed
from retold.projections.work.records import Reader
from retold.schemas import ids
from retold.schemas.errors import InvalidInput, NotFound
from retold.schemas.topics import Topic
from retold.schemas.work.thoughts import Thought, ThoughtChain
from retold.schemas.work.workflows import Workflow
from retold.streams.log.stream_positions import last_seqs
from retold.streams.runtime.stage import catch_up
from retold.streams.runtime.store import Store
from retold.streams.stages.projection import PROJECTION

_SESSIONS, _THOUGHTS, _DECISIONS = 200, 2000, 100


@dataclass
class Seen:
    """The last `seq` that a viewer has of each stream. The streams that were left out ended by `horizon`."""

    seqs: dict[str, int]
    horizon: datetime | None = None

    def admits(self, item: Item) -> bool:
        """Once only, which also drops what Kafka's relay has published twice."""
        if item.stream in self.seqs:
            new = item.seq > self.seqs[item.stream]
        else:
            new = self.horizon is None or item.time > self.horizon
        if new:
            self.seqs[item.stream] = item.seq
        return new


def checked_topic(topic: str) -> str:
    if topic in (SESSIONS, WORKFLOWS, DECISIONS) or (
        topic.startswith(SESSION) and topic.isprintable() and topic != SESSION
    ):
        return topic
    raise InvalidInput(f"the topic {topic!r:.80} is unknown; use {SESSIONS}, {SESSION}ID, {WORKFLOWS} or {DECISIONS}")


def snapshot(store: Store, space: str, topic: str, reason: Reason) -> tuple[Snapshot, Seen]:
    """It holds all that the log held when it was asked for. So a viewer that already listens misses nothing."""
    if topic == DECISIONS:
        catch_up(store, PROJECTION)  # this table alone is written after its events
    with store.database.snapshot() as connection:
        reader = Reader(connection, space)
        if topic == DECISIONS:
            return _of_decisions(reader, reason)
        if topic == WORKFLOWS:
            return _of_workflows(reader, reason)
        return _of_sessions(reader, reason) if topic == SESSIONS else _of_session(reader, topic, reason)


def _of_sessions(reader: Reader, reason: Reason) -> tuple[Snapshot, Seen]:
    found = reader.find(ThoughtChain, "-updated_at", _SESSIONS + 1)
    shown, horizon = found[:_SESSIONS], found[-1].updated_at if len(found) > _SESSIONS else None
    told = SessionsSnapshot(topic=SESSIONS, reason=reason, more=horizon is not None, sessions=shown)
    return told, Seen(_seqs(reader, shown), horizon)


def _of_workflows(reader: Reader, reason: Reason) -> tuple[Snapshot, Seen]:
    found = reader.find(Workflow, "-updated_at", _SESSIONS + 1)
    shown, horizon = found[:_SESSIONS], found[-1].updated_at if len(found) > _SESSIONS else None
    told = WorkflowsSnapshot(topic=WORKFLOWS, reason=reason, more=horizon is not None, workflows=shown)
    return told, Seen(_seqs(reader, shown), horizon)


def _of_session(reader: Reader, topic: str, reason: Reason) -> tuple[Snapshot, Seen]:
    if (chain := reader.get_or_none(ThoughtChain, session_id := topic.removeprefix(SESSION))) is None:
        raise NotFound(f"no session has the id {session_id!r:.80} in this space")
    found = reader.find(Thought, "-position", _THOUGHTS + 1, chain_id=chain.id)
    more, thoughts = len(found) > _THOUGHTS, found[:_THOUGHTS][::-1]
    told = SessionSnapshot(topic=topic, reason=reason, more=more, session=chain, thoughts=thoughts)
    return told, Seen(_seqs(reader, [chain]))


def _of_decisions(reader: Reader, reason: Reason) -> tuple[Snapshot, Seen]:
    found = decision_feed.latest(reader.connection, reader.space, _DECISIONS + 1)
    told = DecisionsSnapshot(
        topic=DECISIONS, reason=reason, more=len(found) > _DECISIONS, decisions=found[-_DECISIONS:]
    )
    return told, Seen({ids.digest(reader.space, "stream", ""): found[-1].seq if found else 0})


def _seqs(reader: Reader, records: Iterable[ThoughtChain | Workflow]) -> dict[str, int]:
    """A command numbers its events in the transaction that writes its rows, so these match the rows just read."""
    streams = [ids.digest(reader.space, "stream", record.stream_id) for record in records]
    return last_seqs(reader.connection, Topic.WORK, streams)
