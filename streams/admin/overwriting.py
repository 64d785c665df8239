"""Completes the erasures that are logged: one pass over the log, for all their spaces, overwrites what they take."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress

import orjson

from retold.projections import catalog, custom, registry
from retold.projections.db.database import Connection, Lock
from retold.projections.erasures import progress, retention
from retold.projections.erasures.applied import Redactions, only_text
from retold.projections.queues.due import mark_space_due
from retold.projections.queues.message_queue import drop_orphans
from retold.projections.search import index
from retold.schemas import ids
from retold.schemas.events.calls import ToolEvent
from retold.schemas.events.claims import ClaimsMade, ErasureCompleted
from retold.schemas.events.dead_letters import DeadLetterRecorded
from retold.schemas.events.envelope import Draft, Event, UnreadableEvent, decode
from retold.schemas.events.messages import MessageEdited, MessagePosted
from retold.schemas.events.work import SummaryWritten
from retold.schemas.topics import PERMANENT, Topic
from retold.schemas.work.internal import TurnRecorded
from retold.streams.log.interface import Forgetting, Partition, Positions, Record, scan
from retold.streams.runtime.settle import settle_decisions
from retold.streams.runtime.store import Store

Stream = tuple[str, Topic, str]

_BY_SPACE = (Topic.CLAIMS, Topic.DECISIONS, Topic.DEAD_LETTERS)
_SPACE = re.compile(rb'"space":("(?:[^"\\]|\\.)*")')


def own_streams(space: str) -> list[Stream]:
    return [(space, topic, ids.digest(space, "stream", "")) for topic in _BY_SPACE]


def finish_erasures(store: Store, older_than: float = 0) -> dict[str, Forgetting]:
    """Also one whose command died. Gives each space's outcome."""
    with store.database.connection() as connection:
        if not progress.unfinished(connection, older_than):
            return {}
    # One at a time, or an event could be overwritten with a copy from which less was taken.
    with store.database.holding(Lock.ERASURE) as connection:
        logged = progress.unfinished(connection, older_than)
        settle_decisions(store)
        applied = progress.unfinished(connection, older_than)  # less those that fusion has now failed on
        spaces = {space: sorted({*own} & {*applied[space]}) for space, own in logged.items() if space in applied}
        if catalog.has_next(connection):  # a replay's tables hold copies, and a killed one leaves them behind
            with store.database.holding(Lock.REPLAY) as replay:
                catalog.drop_next(replay)
        targets = {space: _clear_tables(store, connection, space, own) for space, own in spaces.items()}
        overwritten = _overwrite(store, connection, spaces, targets)
        if store.database.embedded:
            store.database.embedded.note_erasure()
        outcomes = {space: store.log.forget({*overwritten[space].values()}) for space in spaces}
        with store.commit() as commit:
            for space, erasure_ids in spaces.items():
                progress.mark_overwritten(commit.connection, space)
                for erasure_id in erasure_ids:
                    done = ErasureCompleted(erasure_id=erasure_id, overwritten=len(overwritten[space]))
                    commit.emit(Draft(space, ids.digest(space, erasure_id, "completed"), done))
        settle_decisions(store)
        return outcomes


def _clear_tables(store: Store, connection: Connection, space: str, erasure_ids: list[str]) -> set[str]:
    """Again, for what has been projected since the request. Returns the kinds of target."""
    targets = progress.targets(connection, space, erasure_ids)
    is_expiry = targets == {"text"}  # then no writer can have copied anything, and none is held up
    with store.commit([] if is_expiry else [space]) as commit:
        commit.take_time()
        registry.erase(commit.connection, space, erasure_ids, registry.BEHIND if is_expiry else registry.BUILT_IN)
        index.drop_orphaned_vectors(commit.connection, space)
        if targets - {"record", "text"}:  # no extraction and no summary of a chat has seen work memory
            progress.cancel_prompts(commit.connection, space)
            drop_orphans(commit.connection)
            mark_space_due(commit.connection, space)
    with store.commit() as commit:  # apart, so that the space is not locked while a user's projection ends its batch
        custom.erase(commit.connection, space)
    return targets


def _overwrite(
    store: Store, connection: Connection, spaces: Mapping[str, list[str]], targets: Mapping[str, set[str]]
) -> dict[str, dict[str, Stream]]:
    """Returns, by space, the stream of each event that it has overwritten."""
    log, overwritten = store.log, defaultdict[str, dict[str, Stream]](dict)
    log.flush()
    (redactions := Redactions(connection)).load(spaces)
    kinds = {kind for own in targets.values() for kind in own}
    # Until Kafka has compacted them it shows the originals, which each pass of retention would overwrite once more.
    only = {s: progress.subjects(connection, s, own) for s, own in spaces.items() if targets[s] == {"text"}}
    watched, positions = set(spaces), Positions()
    retained = {policy.space for policy in retention.policies(connection)}
    # A dropped item may lie in claims and decisions of any age.
    keeps_rows = bool(spaces) and all(only_text(connection, space, own) for space, own in spaces.items() if own)
    if is_retention := kinds == {"text"} and keeps_rows and watched <= retained:
        watched = retained
        positions = {Partition(Topic(topic), n): at for topic, n, at in retention.positions(connection, retained)}
    own = {log.partition_of(topic, stream) for space in watched for _, topic, stream in own_streams(space)}
    ends = log.ends((Topic.WORK, Topic.TOOL_CALLS) if kinds == {"record"} else PERMANENT)
    ends = {part: end for part, end in ends.items() if part.topic not in _BY_SPACE or part in own}
    if kinds == {"text"} and keeps_rows:
        ends = {part: end for part, end in ends.items() if part.topic is not Topic.DECISIONS}
    marks, first_text = {orjson.dumps(space) for space in watched}, dict[Partition, int]()
    for records in scan(log, positions, ends) if spaces else ():
        found = [(record, event) for record in records if (event := _event_of(record, marks))]
        replacements = []
        for (record, event), left in zip(found, redactions.left_of([event for _, event in found]), strict=True):
            if left is not event and (event.space not in only or _concerns(event, only[event.space])):
                replacements.append((record, left))
                overwritten[event.space][event.id] = event.space, event.topic, event.stream
            if _may_expire(left):
                first_text.setdefault(record.partition, record.offset)
        if replacements:
            with store.commit() as commit:
                log.overwrite(commit.connection, replacements)
    log.flush()
    if is_retention:
        rows = [(*partition, offset) for partition, offset in (positions | first_text).items()]
        retention.store_positions(connection, retained, rows)
    return overwritten


def _event_of(record: Record, marks: set[bytes]) -> Event | None:
    if (space := _SPACE.search(record.body)) and space[1] in marks:
        with suppress(UnreadableEvent):
            return decode(record.body, record.partition.topic)
    return None


def _concerns(event: Event, subjects: set[str]) -> bool:
    return event.topic is Topic.DECISIONS or not subjects.isdisjoint(event.data.subjects(event.space))


def _may_expire(event: Event) -> bool:
    """Whether a later pass of retention may have to overwrite it."""
    match data := event.data:
        case MessagePosted() | MessageEdited():
            return not data.expired
        case ClaimsMade():
            return any(claim.quote for claim in data.claims) or bool(data.origin.run and not data.origin.pinned)
        case ToolEvent():
            return bool(data.sources)
        case SummaryWritten():
            return data.kind == "chat"
    return isinstance(data, DeadLetterRecorded | TurnRecorded)
