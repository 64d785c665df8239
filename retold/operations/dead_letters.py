"""Lists, retries and discards dead letters."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from retold.projections.database import scalar
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import NotFound
from retold.schemas.events.dead_letters import DeadLetterClosed, DeadLetterRecorded
from retold.schemas.events.envelope import Draft, UnreadableEvent, decode
from retold.streams.extraction import queue
from retold.streams.extraction.leases import Remit
from retold.streams.extraction.reader import ChatReader
from retold.streams.intake import Arrival, Intake, Status
from retold.streams.letters import original_bytes
from retold.streams.projection import PROJECTION
from retold.streams.settle import Report, Settling, settle_decisions, unreported
from retold.streams.stage import catch_up
from retold.streams.store import Commit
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
        with store.commit() as commit:
            if reason := _hand_back(commit, letter):
                failed[letter.dead_letter_id] = reason
            else:
                commit.emit(_closing(letter, "retried"))
    remit = Remit(extractor.name)
    Settling(store, remit, ChatReader(store, extractor, remit, system.budget()), system.settings.patience, report).run()
    again = {each.identities[-1]: each for each in letters(system, space) if each.stage != "intake"}
    for letter in found:
        if letter.dead_letter_id not in failed and (successor := again.get(letter.identities[-1])):
            failed[successor.dead_letter_id] = successor.reason
    return Retried(retried=len(found) - len(failed), failed=failed)


def _hand_back(commit: Commit, letter: Letter) -> str | None:
    """Returns why it cannot be."""
    if letter.stage == "intake":
        door = Intake(letter.space, ZoneInfo(letter.zone) if letter.zone else None)
        [admission] = door.admit(commit, [Arrival(letter.location, original_bytes(letter))], keep_rejected=False)
        return (admission.reason or letter.reason) if admission.status is Status.REJECTED else None
    if letter.run:
        commit.lock([letter.space])
        source = letter.identities[-1]
        tries = "SELECT count(*) FROM dead_letters WHERE space = %s AND %s = ANY (identities)"
        queue.enqueue_again(
            commit.connection, letter.space, source, letter.run, scalar(commit.connection, tries, letter.space, source)
        )
        return None
    try:
        event = decode(original_bytes(letter))
    except UnreadableEvent as error:
        return str(error)
    commit.emit(Draft(event.space, event.id, event.data, event.time))
    return None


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
