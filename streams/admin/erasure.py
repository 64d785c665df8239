"""Erases for good: logs the request, lets fusion clear the rows, then overwrites the log."""

import secrets
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from pydantic import Field
from pydantic_core import to_json

from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection, pages
from retold.projections.erasures import fingerprints, progress
from retold.projections.erasures.item_changes import carried_over
from retold.projections.erasures.preview import Extent, extent_of
from retold.projections.erasures.scope import Kind, Scope
from retold.projections.queues.message_queue import drop_orphans, retry_failed, set_aside, unread_messages
from retold.projections.work.locks import keep_commands_out
from retold.schemas import ids
from retold.schemas.errors import NotFound, RetoldError
from retold.schemas.events.claims import ErasureRequested
from retold.schemas.events.envelope import Draft
from retold.streams.admin.overwriting import finish_erasures, own_streams
from retold.streams.log.interface import Forgetting
from retold.streams.log.offsets import offsets
from retold.streams.runtime.settle import settle_decisions
from retold.streams.runtime.stage import catch_up
from retold.streams.runtime.store import Commit, Store
from retold.streams.stages.custom import catch_up_all
from retold.streams.stages.extraction.queue import ENQUEUE
from retold.streams.stages.intake import intake_stage
from retold.streams.stages.sources import catch_up_sources

_PARTS_AN_EVENT, _BYTES_AN_EVENT = 10_000, 400_000
_IN_A_HOME = "`retold stop` removes the old rows and the WAL from the embedded database's files"
_ELSEWHERE = (
    "Postgres keeps the old rows until VACUUM (FULL, ANALYZE) rewrites its tables, and its WAL, replicas and backups"
    " keep them as long as you have set"
)


class Receipt(Extent):
    """The views are clear when it is given. A null time means that none can be promised."""

    erasure_id: str | None = Field(description="Null after a dry run, or if no text was due to expire")
    dry_run: bool = False
    space: str
    target: Kind
    events_overwritten: int = 0
    unread: int = Field(description="Messages that no extractor has read. With `before`, those that keep their text")
    log_dropped_by: datetime | None = Field(default=None, description="By Kafka. The embedded log lies in Postgres")
    inbox_dropped_by: datetime | None = None
    bytes_dropped_by: datetime | None = Field(default=None, description="When the broker has dropped the files of both")
    postgres: str = Field(description="What removes the bytes from Postgres's files")


def settle_all(store: Store, *, finishing: bool = True) -> dict[str, Forgetting]:
    """So that what still lies in the inbox is found too. Gives the spaces in which an erasure had been interrupted."""
    catch_up(store, intake_stage())
    catch_up_sources(store)
    catch_up(store, ENQUEUE)
    settle_decisions(store)
    return finish_erasures(store) if finishing else {}


def erase(
    store: Store, space: str, find: Callable[[Connection], Scope], *, purge_inbox: bool = False, dry_run: bool = False
) -> Receipt:
    interrupted, erasure_ids = settle_all(store), []
    try:
        with store.commit([] if dry_run else [space]) as commit:
            commit.take_time()
            if not dry_run:
                keep_commands_out(commit.connection, space)
            if not (scope := find(commit.connection)).found:
                raise NotFound(f"the space {space!r} has no such {scope.target}; nothing was erased")
            extent = extent_of(commit.connection, space, scope)
            if not dry_run:
                erasure_ids.append(request(commit, space, scope))
    except NotFound as error:
        # This may be the command that was interrupted, run again after its entity has gone.
        if space not in interrupted:
            raise
        if purge_inbox and not dry_run:
            _purge_inbox(store)
        raise NotFound(f"{error}. An interrupted erasure in this space has now been completed") from None
    done = complete(store, space, scope.target, erasure_ids, extent, purge_inbox=purge_inbox)
    with store.database.connection() as connection:
        return done.model_copy(update={"dry_run": dry_run, "unread": unread_messages(connection, space)})


def request(commit: Commit, space: str, scope: Scope) -> str:
    """Logs it, with the space locked. Returns its id."""
    erasure_id, connection = secrets.token_hex(12), commit.connection
    chain = settings_of(connection, [space])[space].chain
    redacted = list(scope.plan.redacted if scope.plan else ())
    was_waiting = set_aside(connection, space, [*scope.expired, *redacted], chain)
    retry_failed(connection, space, redacted, chain)
    if was_waiting or scope.target not in ("record", "text"):
        progress.cancel_prompts(connection, space)
        drop_orphans(connection)
    restated = scope.plan.restated.values() if scope.plan else ()
    commit.emit(*(draft for draft in restated if draft.data.subjects(space)[0] not in scope.identities))
    commit.emit(*carried_over(connection, space, scope.identities, {*redacted, *scope.claims}))
    shared = {
        "erasure_id": erasure_id,
        "target": "message" if scope.target in ("messages", "text") else scope.target,
        "chain": chain,
        "barred_until": scope.barred_until,
    }
    parts = list(pages(_parts(connection, space, scope), lambda p: len(to_json(p)), _PARTS_AN_EVENT, _BYTES_AN_EVENT))
    for number, page in enumerate(parts or [[]], 1):
        lists: dict[str, Any] = {"identities": []}
        for name, part in page:
            lists.setdefault(name, []).append(part)
        lists |= {name: dict(lists.get(name, ())) for name in ("claims", "expired")}
        data = ErasureRequested.model_validate(shared | lists | {"last": number >= len(parts)})
        commit.emit(Draft(space, ids.digest(space, erasure_id, number), data))
    return erasure_id


def _parts(connection: Connection, space: str, scope: Scope) -> Iterator[tuple[str, object]]:
    """Each with the field of `ErasureRequested` that lists it. The last event says whether text expires."""
    keeps_ids = scope.target in ("message", "record", "text")  # what was named by its id keeps that id to itself
    reusable, prints = fingerprints.of_stored(connection, space, () if keeps_ids else scope.identities)
    prints |= fingerprints.of_other_texts(connection, space, scope.identities)
    redacted = scope.plan.redacted if scope.plan else {}
    yield from (("identities", key) for key in sorted(scope.identities - reusable))
    for name, keys in (
        ("reusable", reusable),
        ("fingerprints", prints | fingerprints.of_turns(connection, space, scope.identities)),
        ("about", scope.about),
        ("barred", scope.barred),
    ):
        yield from ((name, key) for key in sorted(keys) if name != "barred" or scope.barred_until)
    yield from (("redacted", cut) for subject, cut in redacted.items() if subject not in scope.identities)
    yield from (("claims", (source, sorted(own))) for source, own in scope.claims.items())
    yield from (("expired", pair) for pair in scope.expired.items())


def complete(
    store: Store, space: str, target: Kind, erasure_ids: list[str], extent: Extent, *, purge_inbox: bool = False
) -> Receipt:
    """Carries out requests that are logged. With none, the receipt only says what they would take."""
    log_by, inbox_by, bytes_by, overwritten = None, None, None, 0
    if erasure_ids:
        # If another process has completed it, the broker's time is counted from now.
        log_by, inbox_by = finish_erasures(store).get(space) or store.log.forget(own_streams(space))
        bytes_by = max(log_by, inbox_by) if log_by and inbox_by else None
        if purge_inbox:  # no client can read the records then, but the broker may keep their file as long as before
            _purge_inbox(store)
            inbox_by = None if store.log.name == "embedded" else datetime.now(UTC)
        catch_up_all(store)
        with store.database.connection() as connection:
            failed, overwritten = progress.outcome(connection, space, erasure_ids)
        if failed:
            raise RetoldError(f"fusion failed on the erasure, so it is not complete; retry the dead letter {failed}")
    return Receipt(
        **vars(extent),
        erasure_id=erasure_ids[-1] if erasure_ids else None,
        space=space,
        target=target,
        events_overwritten=overwritten,
        unread=0,
        log_dropped_by=log_by,
        inbox_dropped_by=inbox_by,
        bytes_dropped_by=bytes_by,
        postgres=_IN_A_HOME if store.database.embedded else _ELSEWHERE,
    )


def _purge_inbox(store: Store) -> None:
    with store.database.connection() as connection:
        finished = offsets(connection, intake_stage().name)
    store.log.trim_inbox(finished)
