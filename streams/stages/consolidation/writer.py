"""Writes the summaries that are due, and proposes duplicates."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import NamedTuple

from retold.agents.consolidation import summaries
from retold.agents.memory import Profile
from retold.projections.db.database import Connection, arrays, column, scalar
from retold.projections.summaries.queries import ENOUGH_CHANGES, Material, entity_material, lookalikes, stretches
from retold.schemas import ids
from retold.schemas.errors import Unavailable
from retold.schemas.events.claims import DuplicateProposed
from retold.schemas.events.envelope import Draft
from retold.schemas.events.work import SummaryKind, SummaryWritten
from retold.schemas.rows import ReviewKind
from retold.streams.runtime.isolation import isolate
from retold.streams.runtime.settle import Report, settle_decisions, unreported
from retold.streams.runtime.stage import catch_up
from retold.streams.runtime.store import Store
from retold.streams.stages.consolidation.due import CONSOLIDATION, failed_subject
from retold.streams.stages.model_calls import Caller

log = logging.getLogger(__name__)

_ERASED_SINCE = """SELECT DISTINCT space FROM erasures
                   WHERE space = ANY (%s) AND target <> 'record' AND (completed_at IS NULL OR completed_at >= %s)"""


class Due(NamedTuple):
    space: str
    kind: SummaryKind
    subject: str
    since: datetime
    noted_at: datetime


def _slight(connection: Connection, entities: Sequence[Due]) -> set[Due]:
    """Those with too little for a summary and nothing to find a duplicate by: most of an address book, in one query."""
    query = f"""
        SELECT n - 1 FROM unnest(%b::text[], %b::text[]) WITH ORDINALITY AS s (space, id, n), LATERAL (
            SELECT count(*) AS size, bool_or(predicate IN ('phone', 'email', 'birthday')) AS identifying FROM (
                SELECT predicate FROM facts WHERE space = s.space AND entity_id = s.id
                UNION ALL SELECT '' FROM seats WHERE space = s.space AND entity_id = s.id
                LIMIT {ENOUGH_CHANGES}) some_rows) known
        WHERE size < {ENOUGH_CHANGES} AND identifying IS NOT TRUE
          AND (SELECT count(*) FROM entities WHERE space = s.space AND root_id = s.id) = 1
          AND NOT EXISTS (SELECT FROM summaries
                          WHERE space = s.space AND kind = 'entity' AND subject = s.id OFFSET 0)"""
    asked = arrays((due.space, due.subject) for due in entities)
    return {entities[n] for n in column(connection, query, *asked)} if entities else set()


def _put_off(connection: Connection, again: Mapping[Due, datetime | None]) -> None:
    """Forgets those that are done with, unless they were noted again meanwhile."""
    these = """unnest(%b::text[], %b::text[], %b::text[], %b::timestamptz[], %b::timestamptz[])
               AS s (space, kind, subject, noted_at, at)"""
    same = "(d.space, d.kind, d.subject) = (s.space, s.kind, s.subject)"
    asked = arrays((*due[:3], due.noted_at, at) for due, at in again.items())
    connection.execute(
        f"DELETE FROM due d USING {these} WHERE {same} AND d.noted_at = s.noted_at AND at IS NULL", asked
    )
    later = "CASE WHEN d.noted_at = s.noted_at THEN at ELSE now() END"
    connection.execute(f"UPDATE due d SET not_before = {later} FROM {these} WHERE {same}", asked)


class Consolidator:
    """`wait` is for how many seconds an entity or a chat must have been quiet."""

    def __init__(self, store: Store, caller: Caller | None, wait: float = 0) -> None:
        self._store, self._caller, self._wait = store, caller, wait
        self._at_once = 1 if caller else 100  # subjects, and stretches of each, that share a commit
        self.written = self.proposed = 0

    def finish(self, report: Report = unreported) -> None:
        """Does all that is due now, however recent."""
        catch_up(self._store, CONSOLIDATION)
        with self._store.database.connection() as connection:
            began = scalar(connection, "SELECT clock_timestamp()")
            left = scalar(connection, "SELECT count(*) FROM due WHERE not_before <= now()")
        while self.step(began):
            report("consolidation", left := max(1, left - self._at_once))
        report("consolidation", 0)
        if self.proposed:
            settle_decisions(self._store)
        self._store.log.flush()

    def step(self, noted_by: datetime | None = None) -> bool:
        with self._store.database.connection() as connection:
            began = scalar(connection, "SELECT clock_timestamp()")
            taken = self._take(connection, noted_by)
            slight = _slight(connection, [due for due in taken if due.kind == "entity"])
        drafts: dict[Due, list[Draft]] = {}
        again: dict[Due, datetime | None] = dict.fromkeys(taken, began)  # None: done with

        def consolidate(one: Sequence[Due]) -> None:
            [due] = one
            drafts[due] = []
            again[due] = None if due in slight else self._consolidate(due, drafts[due])

        def give_up(due: Due, error: Exception) -> None:
            drafts[due], again[due] = [failed_subject(due.space, due.kind, due.subject, due.noted_at, error)], None

        def commit(some: Sequence[Due]) -> None:
            self._commit([each for due in some for each in drafts.get(due, ())], {d: again[d] for d in some}, began)

        def commit_failure(due: Due, error: Exception) -> None:
            give_up(due, error)
            commit([due])

        try:
            for due in taken:
                isolate([due], consolidate, give_up)
        except BaseException:
            with suppress(Unavailable):
                isolate(taken, commit, commit_failure)
            raise
        isolate(taken, commit, commit_failure)
        return bool(taken)

    def _take(self, connection: Connection, noted_by: datetime | None) -> list[Due]:
        """Puts them off for long enough that no other worker starts on them. That is all the lease there is."""
        query = """
            UPDATE due SET not_before = now() + %s * interval '1 second' WHERE ctid = ANY (ARRAY(
                SELECT ctid FROM due d WHERE not_before <= now()
                AND noted_at <= coalesce(%s, now() - %s * interval '1 second')
                AND NOT EXISTS (SELECT FROM erasures e WHERE e.space = d.space AND completed_at IS NULL)
                ORDER BY not_before LIMIT %s FOR UPDATE SKIP LOCKED))
            RETURNING space, kind, subject, since, noted_at"""
        lease = 120 if self._caller else 20
        return [Due(*row) for row in connection.execute(query, (lease, noted_by, self._wait, self._at_once))]

    def _consolidate(self, due: Due, drafts: list[Draft]) -> datetime | None:
        """Returns when to look again."""
        with self._store.database.snapshot() as connection:
            if due.kind == "entity":
                drafts += self._proposals(connection, due)
                found: Sequence[Material | datetime | None] = [entity_material(connection, due.space, due.subject)]
            else:
                found = list(islice(stretches(connection, due.space, due.subject, due.since), self._at_once + 1))
        materials = [each for each in found if isinstance(each, Material)]
        drafts += (self._summary(due, each) for each in materials[: self._at_once])
        if len(materials) > self._at_once:
            return due.noted_at
        return next((each for each in found if isinstance(each, datetime)), None)

    def _proposals(self, connection: Connection, due: Due) -> Iterator[Draft]:
        for other in lookalikes(connection, due.space, due.subject):
            first, second = sorted((due.subject, other))
            review_id = ids.digest(due.space, "review", ReviewKind.DUPLICATE, first, second)
            asked = "SELECT true FROM reviews WHERE space = %s AND review_id = %s AND status <> 'resolved'"
            if not scalar(connection, asked, due.space, review_id):
                event_id = ids.digest(due.space, review_id, due.subject, due.noted_at.isoformat())
                yield Draft(due.space, event_id, DuplicateProposed(entity_id=first, other=second))

    def _summary(self, due: Due, material: Material) -> Draft:
        about, caller, text = material.about, self._caller, None
        if caller:
            request = summaries.entity_request(about) if isinstance(about, Profile) else summaries.chat_request(about)
            text = summaries.text_of(caller.complete_or_reject(due.space, "consolidation", request))
        extract = summaries.entity_extract(about) if isinstance(about, Profile) else summaries.chat_extract(about)
        summary_id = ids.digest(due.space, "summary", due.subject, material.sources[0].id, due.noted_at.isoformat())
        written = SummaryWritten(
            summary_id=summary_id,
            kind=due.kind,
            subject=due.subject,
            text=text or extract,
            method="model" if text else "extractive",
            model=caller.model.name if caller and text else None,
            first_at=None if isinstance(about, Profile) else about[0].sent_at,
            last_at=None if isinstance(about, Profile) else about[-1].sent_at,
            sources=material.sources,
        )
        return Draft(due.space, summary_id, written)

    def _commit(self, drafts: list[Draft], again: dict[Due, datetime | None], began: datetime) -> None:
        if not again:
            return
        spaces = sorted({due.space for due in again})
        with self._store.commit(spaces) as commit:
            connection = commit.connection
            erased = column(connection, _ERASED_SINCE, spaces, began)  # which notes the whole space as due again
            known = column(
                connection,
                "SELECT summary_id FROM summaries WHERE space = ANY (%s) AND summary_id = ANY (%s)",
                spaces,
                [d.id for d in drafts],
            )
            commit.emit(*(each for each in drafts if each.space not in erased and each.id not in known))
            _put_off(connection, again)
        self.written += sum(isinstance(each.data, SummaryWritten) for each in commit.drafts)
        self.proposed += sum(isinstance(each.data, DuplicateProposed) for each in commit.drafts)
