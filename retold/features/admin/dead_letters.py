"""Lists, retries and discards dead letters."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from retold.features.memory.consolidate import summarise_if_free
from retold.projections.db.database import scalar
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import NotFound
from retold.schemas.events.dead_letters import DeadLetterClosed, DeadLetterRecorded
from retold.schemas.events.envelope import Draft, UnreadableEvent, decode
from retold.schemas.topics import Topic
from retold.streams.admin.erasure import finish_erasures
from retold.streams.log.interface import Partition, Record, scan
from retold.streams.runtime.dead_letters import LOG_STAGE, location_of, original_bytes
from retold.streams.runtime.isolation import is_data_error, reason_for
from retold.streams.runtime.settle import Report, Settling, settle_decisions, unreported
from retold.streams.runtime.stage import catch_up, events_in
from retold.streams.runtime.store import Commit, Store
from retold.streams.runtime.worker import all_stages
from retold.streams.stages.consolidation.due import SUMMARIES, note_again
from retold.streams.stages.extraction import promoted, queue
from retold.streams.stages.extraction.leases import ExtractionScope
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.fusion import FUSION
from retold.streams.stages.intake import Arrival, Intake, Status
from retold.streams.stages.projection import PROJECTION
from retold.system import System


class Letter(DeadLetterRecorded):
    space: str
    dead_letter_id: str
    failed_at: datetime


class Retried(Frozen):
    retried: int
    failed: dict[str, str]  # the reason, by dead letter


def letters(system: System, space: str | None = None, wanted: Sequence[str] = ()) -> list[Letter]:
    """All that are open, or those with these ids."""
    query = """SELECT to_json(t)::text FROM (SELECT *, recorded_at AS failed_at FROM dead_letters) t
               WHERE recorded_at IS NOT NULL AND closed_at IS NULL AND (%(space)s::text IS NULL OR space = %(space)s)
                 AND (%(all)s OR dead_letter_id = ANY (%(ids)s::text[]))
               ORDER BY recorded_at, length(location), location"""
    with system.database.connection() as connection:
        rows = connection.execute(query, {"space": space, "all": not wanted, "ids": list(wanted)})
        found = [Letter.model_validate_json(body) for (body,) in rows]
    if unknown := set(wanted) - {each.dead_letter_id for each in found}:
        raise NotFound(
            f"no open dead letter has the id {min(unknown)!r}; see `retold dead-letters` or list_dead_letters"
        )
    return found


def retry(system: System, space: str | None, wanted: Sequence[str], report: Report = unreported) -> Retried:
    """Hands each to its stage again. One that fails again stays, or is replaced by a new one."""
    store, failed = system.store, {}
    catch_up(store, PROJECTION)
    found, extractor = letters(system, space, wanted), system.extractor()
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
    scope = ExtractionScope(extractor.name)
    Settling(store, scope, ChatReader(store, extractor, scope, system.budget()), system.settings.patience, report).run()
    finish_erasures(store)
    if any(letter.stage == SUMMARIES for letter in found):
        summarise_if_free(system, report)
        catch_up(store, PROJECTION)
    with store.database.connection() as connection:
        stalled = {each.space: each.cause for each in promoted.stalled(connection, {each.space for each in found})}
    for letter in found:
        if letter.run and letter.space in stalled:
            failed.setdefault(letter.dead_letter_id, f"its message waits to be read: {stalled[letter.space]}")
    again = {each.identities[-1]: each for each in letters(system, space) if each.stage != "intake"}
    for letter in found:
        if letter.dead_letter_id not in failed and (successor := again.get(letter.identities[-1])):
            failed[successor.dead_letter_id] = successor.reason
    return Retried(retried=len(found) - len(failed), failed=failed)


def _hand_back(store: Store, commit: Commit, letter: Letter) -> str | None:
    """Returns why it cannot be."""
    if letter.stage == "intake":
        door = Intake(letter.space, ZoneInfo(letter.zone) if letter.zone else None)
        [admission] = door.admit(commit, [Arrival(letter.location, original_bytes(letter))], keep_rejected=False)
        return (admission.reason or letter.reason) if admission.status is Status.REJECTED else None
    if letter.stage == SUMMARIES:
        commit.lock([letter.space])
        note_again(commit.connection, letter.space, letter)
        return None
    if letter.run:
        commit.lock([letter.space])
        source = letter.identities[-1]
        tries = "SELECT count(*) FROM dead_letters WHERE space = %s AND %s = ANY (identities)"
        queue.enqueue_again(
            commit.connection, letter.space, source, letter.run, scalar(commit.connection, tries, letter.space, source)
        )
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


def _logged(store: Store, letter: Letter) -> Record | None:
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


def discard(system: System, space: str | None, wanted: Sequence[str]) -> int:
    """Takes them off the list. They stay in the log."""
    catch_up(system.store, PROJECTION)
    found = letters(system, space, wanted)
    with system.store.commit() as commit:
        commit.emit(*(_closing(letter, "discarded") for letter in found))
    settle_decisions(system.store)
    return len(found)


def _closing(letter: Letter, outcome: Literal["retried", "discarded"]) -> Draft:
    closed = DeadLetterClosed(dead_letter_id=letter.dead_letter_id, outcome=outcome)
    return Draft(letter.space, ids.digest(letter.space, letter.dead_letter_id, "closed"), closed)
