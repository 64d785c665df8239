"""Lists, retries and discards dead letters."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Literal
from zoneinfo import ZoneInfo

from retold.agents.sources.expressions import Context
from retold.features.admin.status import OPERATING
from retold.features.arguments import Key
from retold.features.memory.consolidate import summarise_if_free
from retold.features.operation import Call, Scope, local
from retold.features.paging import Cursor, Limit, Page, sorted_page
from retold.projections.audit.dead_letters import StoredLetter, count_about, open_dead_letters
from retold.projections.erasures.scope import Scope as ErasureScope
from retold.projections.queues import message_queue, promoted
from retold.projections.queues.leases import ExtractionScope
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import NotFound
from retold.schemas.events.dead_letters import DeadLetterClosed, DeadLetterRecorded
from retold.schemas.events.envelope import Draft, UnreadableEvent, decode
from retold.schemas.storable import storable
from retold.schemas.topics import SOURCE_STAGE, Topic
from retold.streams.admin.erasure import erase
from retold.streams.admin.overwriting import finish_erasures
from retold.streams.log.interface import Partition, Record, scan
from retold.streams.runtime.dead_letters import LOG_STAGE, MAX_TEXT, location_of, original_bytes
from retold.streams.runtime.isolation import is_data_error, reason_for
from retold.streams.runtime.settle import CatchUp, settle_decisions
from retold.streams.runtime.stage import catch_up, events_in
from retold.streams.runtime.store import Commit, Store
from retold.streams.runtime.worker import all_stages
from retold.streams.stages.consolidation.due import SUMMARIES, note_again
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.fusion import FUSION
from retold.streams.stages.intake import Arrival, Intake, Status
from retold.streams.stages.projection import PROJECTION
from retold.streams.stages.sources import arrivals_of

_AT_FIRST = " (at first: "


class DeadLetter(Frozen):
    dead_letter_id: str
    stage: str
    location: str
    reason: str
    payload: str
    failed_at: datetime


class Discarded(Frozen):
    discarded: int


class Retried(Frozen):
    retried: int
    failed: dict[str, str]  # the reason, by dead letter


@OPERATING.route("GET /dead-letters")
def list_dead_letters(call: Call, *, cursor: Cursor | None = None, limit: Limit = 50) -> Page[DeadLetter]:
    """List what failed, with the reason and the original."""
    found = [DeadLetter.model_validate(vars(letter)) for letter in find_dead_letters.function(call)]
    return sorted_page(found, cursor, limit, lambda letter: (letter.failed_at.isoformat(), letter.dead_letter_id))


@OPERATING.route("POST /dead-letters/{dead_letter_id}/retry", scope=Scope.ADMIN)
def retry_dead_letter(call: Call, dead_letter_id: Key) -> Retried:
    """Hand a dead letter to its stage again."""
    return retry_dead_letters.function(call, [dead_letter_id])


@OPERATING.route("POST /dead-letters/{dead_letter_id}/discard", scope=Scope.ADMIN, destructive=True)
def discard_dead_letter(call: Call, dead_letter_id: Key) -> Discarded:
    """Take a dead letter off the list. It stays in the log."""
    return discard_dead_letters.function(call, [dead_letter_id])


@OPERATING.route("POST /dead-letters/retry", scope=Scope.ADMIN)
def retry_all_dead_letters(call: Call) -> Retried:
    """Hand all the space's dead letters to their stages again."""
    return retry_dead_letters.function(call, ())


@OPERATING.route("POST /dead-letters/discard", scope=Scope.ADMIN, destructive=True)
def discard_all_dead_letters(call: Call) -> Discarded:
    """Take all the space's dead letters off the list. They stay in the log."""
    return discard_dead_letters.function(call, ())


@local
def find_dead_letters(call: Call, wanted: Sequence[str] = ()) -> list[StoredLetter]:
    """Get all that are open, or those with these ids."""
    with call.system.database.connection() as connection:
        found = open_dead_letters(connection, call.space_filter, wanted)
    if unknown := set(wanted) - {letter.dead_letter_id for letter in found}:
        advice = "see `retold dead-letters` or list_dead_letters"
        raise NotFound(f"no open dead letter has the id {min(unknown)!r}; {advice}")
    return found


@local
def retry_dead_letters(call: Call, wanted: Sequence[str]) -> Retried:
    """Hand these, or all, to their stages again. One that fails again stays, or is replaced by a new one."""
    system, store, report, failed = call.system, call.system.store, call.report, {}
    catch_up(store, PROJECTION)
    found, extractor = find_dead_letters.function(call, wanted), system.extractor()
    for letter in found:
        try:
            with store.commit() as commit:
                if reason := _hand_back(store, commit, letter):
                    failed[letter.dead_letter_id] = reason
                else:
                    commit.emit(_closing(letter, "retried"))
        except Exception as error:
            if not is_data_error(error):
                raise
            failed[letter.dead_letter_id] = reason_for(error, letter.stage)
        if letter.dead_letter_id in failed:
            _note_reason(store, letter, failed[letter.dead_letter_id])
    scope = ExtractionScope(extractor.name)
    CatchUp(store, scope, ChatReader(store, extractor, scope, system.budget()), system.settings.patience, report).run()
    finish_erasures(store)
    _erase_spaceless(store, [letter for letter in found if letter.dead_letter_id not in failed])
    if any(letter.stage == SUMMARIES for letter in found):
        summarise_if_free(system, report)
        catch_up(store, PROJECTION)
    with store.database.connection() as connection:
        stalled = {
            stall.space: stall.cause for stall in promoted.stalled(connection, {letter.space for letter in found})
        }
    for letter in found:
        if letter.run and letter.space in stalled:
            failed.setdefault(letter.dead_letter_id, f"its message waits to be read: {stalled[letter.space]}")
    later = (letter for letter in find_dead_letters.function(call) if letter.stage != "intake" and not letter.context)
    again = {letter.identities[-1]: letter for letter in later}
    for letter in found:
        if letter.dead_letter_id not in failed and (successor := again.get(letter.identities[-1])):
            failed[successor.dead_letter_id] = successor.reason
    return Retried(retried=len(found) - len(failed), failed=failed)


def _note_reason(store: Store, letter: StoredLetter, reason: str) -> None:
    """The first one stays beside it: an importer may have known more than the kept bytes show."""
    if letter.reason.startswith(reason[:MAX_TEXT]):
        return
    first = letter.reason.partition(_AT_FIRST)[2][:-1] or letter.reason
    changes = {
        "reason": first if first.startswith(reason) else f"{storable(reason[:MAX_TEXT])}{_AT_FIRST}{first})",
        "payload": letter.payload[:MAX_TEXT] if letter.original else letter.payload,
        "updates": letter.dead_letter_id,
    }
    with store.commit([letter.space]) as commit:
        if open_dead_letters(commit.connection, letter.space, [letter.dead_letter_id]):  # not erased meanwhile
            kept = {name: vars(letter)[name] for name in DeadLetterRecorded.model_fields}
            event_id = ids.digest(letter.space, letter.dead_letter_id, letter.failed_at.isoformat(), reason)
            commit.emit(Draft(letter.space, event_id, DeadLetterRecorded.model_validate(kept | changes)))


def _hand_back(store: Store, commit: Commit, letter: StoredLetter) -> str | None:
    """Returns why it cannot be."""
    zone = ZoneInfo(letter.zone) if letter.zone else None
    if letter.context:
        if not (mapper := store.sources().get(name := letter.stage.removeprefix(SOURCE_STAGE))):
            return f"RETOLD_SOURCES defines no source {name!r}, so nothing can map it"
        context = Context.model_validate_json(letter.context)
        arrivals = arrivals_of(mapper, letter.location, original_bytes(letter), context)
        admissions = Intake(context.space, zone or mapper.source.zone).admit(commit, arrivals, keep_rejected=False)
        return next((admission.reason for admission in admissions if admission.status is Status.REJECTED), None)
    if letter.stage == "intake":
        intake = Intake(letter.space, zone)
        [admission] = intake.admit(commit, [Arrival(letter.location, original_bytes(letter))], keep_rejected=False)
        return (admission.reason or letter.reason) if admission.status is Status.REJECTED else None
    if letter.stage == SUMMARIES:
        commit.lock([letter.space])
        note_again(commit.connection, letter.space, letter)
        return None
    if letter.run:
        commit.lock([letter.space])
        source = letter.identities[-1]
        tries = count_about(commit.connection, letter.space, source)
        message_queue.enqueue_again(commit.connection, letter.space, source, letter.run, tries)
        return None
    commit.take_time()
    if letter.stage == LOG_STAGE or (record := _logged(store, letter)) is None:
        return letter.reason
    if letter.stage == FUSION.name:
        event = decode(record.body)
        commit.emit(Draft(event.space, event.id, event.data, event.time))
    else:
        all_stages()[letter.stage].apply(commit, [record])
    return None


def _logged(store: Store, letter: StoredLetter) -> Record | None:
    """The event that a stage failed on: the dead letter's copy if that is whole, else the log's."""
    with suppress(UnreadableEvent):
        return Record(Partition(decode(body := original_bytes(letter)).topic), 0, body)
    if not (place := re.fullmatch(r"(\S+) stream (\S+) seq \d+", letter.location)):
        return None
    partition, found = store.log.partition_of(Topic(place[1]), place[2]), None
    for records in scan(store.log, {}, {partition: store.log.ends([partition.topic])[partition]}):
        for record in records:
            if any(location_of(event) == letter.location for event in events_in([record], letter.stage, None)):
                found = record  # the last copy, from which erasures have taken most
    return found


@local
def discard_dead_letters(call: Call, wanted: Sequence[str]) -> Discarded:
    """Take these, or all, off the list. They stay in the log."""
    store = call.system.store
    catch_up(store, PROJECTION)
    found = find_dead_letters.function(call, wanted)
    with store.commit() as commit:
        commit.emit(*(_closing(letter, "discarded") for letter in found))
    settle_decisions(store)
    _erase_spaceless(store, found)
    return Discarded(discarded=len(found))


def _erase_spaceless(store: Store, closed: Sequence[StoredLetter]) -> None:
    """A source keeps a record of no known space in a space of its own, where no tenant's erasure would look."""
    for space in {letter.space for letter in closed if letter.space == letter.stage and letter.context}:
        own = {letter.identities[1] for letter in closed if letter.space == space and letter.context}
        erase(store, space, partial(_scope_of, own))


def _scope_of(identities: set[str], _: object) -> ErasureScope:
    return ErasureScope("message", identities, found=True)


def _closing(letter: StoredLetter, outcome: Literal["retried", "discarded"]) -> Draft:
    closed = DeadLetterClosed(dead_letter_id=letter.dead_letter_id, outcome=outcome)
    return Draft(letter.space, ids.digest(letter.space, letter.dead_letter_id, "closed"), closed)
