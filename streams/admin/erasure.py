"""Erases for good: logs the request, lets fusion clear the rows, then overwrites the log."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime

import orjson

from retold.projections import catalog, custom, registry
from retold.projections.db.database import Connection, Lock
from retold.projections.erasures import progress
from retold.projections.erasures.scope import Scope, Target, redaction_of, take_records
from retold.projections.queues.due import mark_space_due
from retold.projections.queues.message_queue import drop_orphans
from retold.projections.search import index
from retold.projections.work.locks import keep_commands_out
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import NotFound, RetoldError
from retold.schemas.events.claims import ErasureCompleted, ErasureRequested
from retold.schemas.events.envelope import Draft, UnreadableEvent, decode
from retold.schemas.topics import PERMANENT, Topic
from retold.streams.admin.naming import identities_naming
from retold.streams.log.interface import Forgetting, scan
from retold.streams.log.offsets import offsets
from retold.streams.runtime.settle import settle_decisions
from retold.streams.runtime.stage import catch_up
from retold.streams.runtime.store import Store
from retold.streams.stages.custom import catch_up_all
from retold.streams.stages.intake import intake_stage
from retold.streams.stages.sources import catch_up_sources

_IDENTITIES_AN_EVENT = 10_000
_BY_SPACE = (Topic.CLAIMS, Topic.DECISIONS, Topic.DEAD_LETTERS)


class Receipt(Frozen):
    """The views are clear when it is given. A null time means that the broker's settings promise none."""

    erasure_id: str
    space: str
    target: Target
    messages: int
    events_overwritten: int
    unread: int  # the space's messages that no extractor has read, and that may speak of an erased entity
    log_dropped_by: datetime | None
    inbox_dropped_by: datetime | None
    bytes_dropped_by: datetime | None


def erase(store: Store, space: str, find: Callable[[Connection], Scope], *, purge_inbox: bool = False) -> Receipt:
    catch_up(store, intake := intake_stage())  # what still lies in the inbox is erased too
    catch_up_sources(store)
    settle_decisions(store)
    try:
        erasure_id, scope = _request(store, space, find)
    except NotFound as error:
        # This may be the command that was interrupted, run again after its entity has gone.
        if space not in finish_erasures(store):
            raise
        if purge_inbox:
            _purge_inbox(store, intake.name)
        raise NotFound(f"{error}. An interrupted erasure in this space has now been completed") from None
    # If another process has completed it, the broker's time is counted from now.
    own = [(space, topic, ids.digest(space, "stream", "")) for topic in _BY_SPACE]
    log_by, inbox_by = finish_erasures(store).get(space) or store.log.forget(own)
    if purge_inbox:
        _purge_inbox(store, intake.name)
        inbox_by = datetime.now(UTC)
    catch_up_all(store)
    with store.database.connection() as connection:
        failed, overwritten, unread = progress.outcome(connection, space, erasure_id)
    if failed:
        raise RetoldError(f"fusion failed on the erasure, so it is not complete; retry the dead letter {failed}")
    return Receipt(
        erasure_id=erasure_id,
        space=space,
        target=scope.target,
        messages=scope.messages,
        events_overwritten=overwritten,
        unread=unread,
        log_dropped_by=log_by,
        inbox_dropped_by=inbox_by,
        bytes_dropped_by=max(log_by, inbox_by) if log_by and inbox_by else None,
    )


def _request(store: Store, space: str, find: Callable[[Connection], Scope]) -> tuple[str, Scope]:
    erasure_id = secrets.token_hex(12)
    with store.commit([space]) as commit:
        commit.take_time()
        keep_commands_out(commit.connection, space)
        scope = find(commit.connection)
        if not scope.found:
            raise NotFound(f"the space {space!r} has no such {scope.target}; nothing was erased")
        if naming := identities_naming(store.log, space, scope.names):
            take_records(commit.connection, space, scope, naming)
        if scope.target != "record":
            _cancel_prompts(commit.connection, space)
        identities = sorted(scope.identities)
        for start in range(0, len(identities) or 1, _IDENTITIES_AN_EVENT):
            request = ErasureRequested(
                erasure_id=erasure_id,
                target=scope.target,
                identities=tuple(identities[start : start + _IDENTITIES_AN_EVENT]),
                barred=tuple(sorted(scope.barred)) if scope.barred_until else (),
                barred_until=scope.barred_until,
                last=start + _IDENTITIES_AN_EVENT >= len(identities),
            )
            commit.emit(Draft(space, ids.digest(space, erasure_id, start), request))
    return erasure_id, scope


def _cancel_prompts(connection: Connection, space: str) -> None:
    progress.cancel_prompts(connection, space)
    drop_orphans(connection)


def _purge_inbox(store: Store, intake: str) -> None:
    with store.database.connection() as connection:
        finished = offsets(connection, intake)
    store.log.trim_inbox(finished)


def finish_erasures(store: Store, older_than: float = 0) -> dict[str, Forgetting]:
    """Completes each erasure that has been logged, also one whose command died. Gives each space's outcome."""
    with store.database.connection() as connection:
        if not progress.unfinished(connection, older_than):
            return {}
    # One at a time, or an event could be overwritten with a copy from which less was taken.
    with store.database.holding(Lock.ERASURE) as connection:
        logged = progress.unfinished(connection, older_than)
        settle_decisions(store)
        applied = progress.unfinished(connection, older_than)  # less those that fusion has now failed on
        spaces = [(space, sorted({*own} & {*applied[space]})) for space, own in logged.items() if space in applied]
        if catalog.has_next(connection):  # a replay's tables hold copies, and a killed one leaves them behind
            with store.database.holding(Lock.REPLAY) as replay:
                catalog.drop_next(replay)
        return {space: _finish(store, space, erasure_ids) for space, erasure_ids in spaces}


def _finish(store: Store, space: str, erasure_ids: list[str]) -> Forgetting:
    with store.commit([space]) as commit:
        commit.take_time()
        registry.erase(commit.connection, space, erasure_ids)  # again, for what has been projected since
        index.drop_orphaned_vectors(commit.connection, space)
        if not (only_work := progress.only_of_records(commit.connection, space, erasure_ids)):
            _cancel_prompts(commit.connection, space)
            mark_space_due(commit.connection, space)
        redaction = redaction_of(commit.connection, space)

    with store.commit() as commit:  # apart, so that the space is not locked while a user's projection ends its batch
        custom.erase(commit.connection, space)
    log, mark = store.log, b'"space":' + orjson.dumps(space)
    log.flush()
    own = {log.partition_of(topic, ids.digest(space, "stream", "")) for topic in _BY_SPACE}
    topics = (Topic.WORK, Topic.TOOL_CALLS) if only_work else PERMANENT
    ends = {part: end for part, end in log.ends(topics).items() if part.topic not in _BY_SPACE or part in own}
    overwritten, streams = set(), set()
    for records in scan(log, {}, ends):
        replacements = []
        for record in (record for record in records if mark in record.body):
            try:
                event = decode(record.body, record.partition.topic)
            except UnreadableEvent:
                continue
            if event.space == space and (left := redaction.apply(event)) is not event:
                replacements.append((record, left))
                overwritten.add(event.id)
                streams.add((space, event.topic, event.stream))
        if replacements:
            with store.commit() as commit:
                log.overwrite(commit.connection, replacements)

    log.flush()
    forgetting = log.forget(streams)
    with store.commit() as commit:
        progress.mark_overwritten(commit.connection, space)
        for erasure_id in erasure_ids:
            done = ErasureCompleted(erasure_id=erasure_id, overwritten=len(overwritten))
            commit.emit(Draft(space, ids.digest(space, erasure_id, "completed"), done))
    settle_decisions(store)
    return forgetting
