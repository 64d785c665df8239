"""What a viewer and the observatory say to each other, and the messages that the log's records become."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import orjson
from pydantic import Field

from retold.projections.audit.decision_feed import Decided, described
from retold.projections.db.database import Database
from retold.schemas.base import Frozen
from retold.schemas.events.claims import ErasureCompleted
from retold.schemas.events.decisions import DecisionKind, DecisionMade
from retold.schemas.events.envelope import Event
from retold.schemas.problems import Problem
from retold.schemas.topics import Topic
from retold.schemas.work.record import Change
from retold.schemas.work.thoughts import Thought, ThoughtChain
from retold.schemas.work.workflows import Workflow
from retold.streams.log.interface import Record
from retold.streams.runtime.stage import events_in

SESSIONS, SESSION, WORKFLOWS, DECISIONS = "sessions", "session:", "workflows", "decisions"
Reason = Literal["subscribed", "behind", "erasure"]

TOPICS = (Topic.WORK, Topic.DECISIONS, Topic.CLAIMS)
_ABOUT_NO_FACT = (DecisionKind.IDENTIFY, DecisionKind.RESTATE)


class Request(Frozen):
    type: Literal["subscribe", "unsubscribe", "ping"]
    topic: str = Field(default="", max_length=300)


class Message(Frozen):
    type: str
    topic: str | None = None


class Snapshot(Message):
    """It replaces all that the viewer holds of the topic. `more`: older items were left out."""

    type: str = "snapshot"
    reason: Reason
    more: bool


class SessionsSnapshot(Snapshot):
    sessions: list[ThoughtChain]


class SessionSnapshot(Snapshot):
    session: ThoughtChain
    thoughts: list[Thought]


class WorkflowsSnapshot(Snapshot):
    workflows: list[Workflow]


class DecisionsSnapshot(Snapshot):
    decisions: list[Decided]


class SessionUpdate(Message):
    session: ThoughtChain


class WorkflowUpdate(Message):
    workflow: Workflow


class ThoughtUpdate(Message):
    thought: Thought


class DecisionUpdate(Message):
    type: str = "decision.made"
    decision: Decided


class Refusal(Message):
    type: str = "error"
    error: Problem


@dataclass(frozen=True)
class Item:
    """One message, encoded once for all its viewers, with its event's place in the log."""

    space: str
    topic: str
    stream: str
    seq: int
    time: datetime
    text: str


def events_for(records: Sequence[Record], watched: Collection[tuple[str, str]]) -> list[Event]:
    """Those that may concern these (space, topic). An import passes by here, so the rest are not even decoded."""
    types = {b'"retold.erasure.completed', b'"retold.thought', b'"retold.workflow.'}
    types |= {b'"retold.decision.made' for _, topic in watched if topic == DECISIONS}
    spaces = {b'"space":' + orjson.dumps(space) for space, _ in watched}
    typed = (record for record in records if any(mark in record.body for mark in types))
    return events_in((record for record in typed if any(mark in record.body for mark in spaces)), "observatory", None)


def erased_in(events: Sequence[Event]) -> set[str]:
    return {event.space for event in events if isinstance(event.data, ErasureCompleted)}


def items_of(database: Database, events: Sequence[Event], watched: Collection[tuple[str, str]]) -> Iterator[Item]:
    decided = defaultdict[str, list[tuple[Event, Decided]]](list)
    for event in events:
        data = event.data
        if isinstance(data, Change):
            yield from (
                _item(event, message) for message in _of_thinking(data) if (event.space, message.topic) in watched
            )
        elif isinstance(data, DecisionMade) and data.kind not in _ABOUT_NO_FACT and (event.space, DECISIONS) in watched:
            stamps = {"decision_id": event.id, "seq": event.seq, "decided_at": event.time}
            decided[event.space].append((event, Decided.model_validate(vars(data) | stamps)))
    for space, pairs in decided.items():
        with database.connection() as connection:
            named = described(connection, space, [decision for _, decision in pairs])
        for (event, _), decision in zip(pairs, named, strict=True):
            yield _item(event, DecisionUpdate(topic=DECISIONS, decision=decision))


def _of_thinking(change: Change) -> Iterator[Message]:
    match record := change.record:
        case ThoughtChain():
            for topic in (SESSIONS, SESSION + record.id):
                yield SessionUpdate(type=change.NAME.replace("thought_chain", "session"), topic=topic, session=record)
        case Workflow():
            yield WorkflowUpdate(type=change.NAME, topic=WORKFLOWS, workflow=record)
        case Thought():
            yield ThoughtUpdate(type=change.NAME, topic=SESSION + record.chain_id, thought=record)


def _item(event: Event, message: Message) -> Item:
    return Item(event.space, str(message.topic), event.stream, event.seq, event.time, message.model_dump_json())
