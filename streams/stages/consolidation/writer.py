"""Writes the summaries that are due, and proposes duplicates."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice

from retold.agents.consolidation import summaries
from retold.agents.memory import Profile
from retold.projections.db.database import Connection
from retold.projections.queues import due as queue
from retold.projections.queues.due import Due
from retold.projections.queues.pauses import clock
from retold.projections.summaries.queries import Material, entity_material, lookalikes, stretches
from retold.schemas import ids
from retold.schemas.errors import Unavailable
from retold.schemas.events.claims import DuplicateProposed
from retold.schemas.events.envelope import Draft
from retold.schemas.events.work import SummaryWritten
from retold.schemas.rows import ReviewKind
from retold.streams.runtime.isolation import isolate
from retold.streams.runtime.settle import Report, settle_decisions, unreported
from retold.streams.runtime.stage import catch_up
from retold.streams.runtime.store import Store
from retold.streams.stages.consolidation.due import CONSOLIDATION, failed_subject
from retold.streams.stages.model_calls import Caller

log = logging.getLogger(__name__)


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
            began, left = clock(connection), queue.count(connection)
        while self.step(began):
            report("consolidation", left := max(1, left - self._at_once))
        report("consolidation", 0)
        if self.proposed:
            settle_decisions(self._store)
        self._store.log.flush()

    def step(self, noted_by: datetime | None = None) -> bool:
        with self._store.database.connection() as connection:
            began = clock(connection)
            taken = queue.take(connection, self._at_once, 120 if self._caller else 20, noted_by, self._wait)
            slight = queue.too_little_known(connection, [due for due in taken if due.kind == "entity"])
        drafts: dict[Due, list[Draft]] = {}
        again: dict[Due, datetime | None] = dict.fromkeys(taken, began)  # None: done with

        def consolidate(one: Sequence[Due]) -> None:
            [due] = one
            drafts[due] = []
            again[due] = None if due in slight else self._consolidate(due, drafts[due])

        def give_up(due: Due, error: Exception) -> None:
            drafts[due], again[due] = [failed_subject(due.space, due.kind, due.subject, due.noted_at, error)], None

        def commit(some: Sequence[Due]) -> None:
            self._commit([made for due in some for made in drafts.get(due, ())], {d: again[d] for d in some}, began)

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

    def _consolidate(self, due: Due, drafts: list[Draft]) -> datetime | None:
        """Returns when to look again."""
        with self._store.database.snapshot() as connection:
            if due.kind == "entity":
                drafts += self._proposals(connection, due)
                found: Sequence[Material | datetime | None] = [entity_material(connection, due.space, due.subject)]
            else:
                found = list(islice(stretches(connection, due.space, due.subject, due.since), self._at_once + 1))
        materials = [item for item in found if isinstance(item, Material)]
        drafts += (self._summary(due, item) for item in materials[: self._at_once])
        if len(materials) > self._at_once:
            return due.noted_at
        return next((item for item in found if isinstance(item, datetime)), None)

    def _proposals(self, connection: Connection, due: Due) -> Iterator[Draft]:
        for other in lookalikes(connection, due.space, due.subject):
            first, second = sorted((due.subject, other))
            review_id = ids.digest(due.space, "review", ReviewKind.DUPLICATE, first, second)
            if not queue.is_unresolved(connection, due.space, review_id):
                event_id = ids.digest(due.space, review_id, due.subject, due.noted_at.isoformat())
                yield Draft(due.space, event_id, DuplicateProposed(entity_id=first, other=second))

    def _summary(self, due: Due, material: Material) -> Draft:
        about, caller, text = material.about, self._caller, None
        if caller:
            request = summaries.entity_request(about) if isinstance(about, Profile) else summaries.chat_request(about)
            text = summaries.text_of(caller.complete_or_reject(due.space, "consolidation", request))
        extract = (
            summaries.entity_extract(about)
            if isinstance(about, Profile)
            else summaries.chat_extract(about, material.kept)
        )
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
            erased = queue.erased_since(commit.connection, spaces, began)
            known = queue.written_summaries(commit.connection, spaces, [draft.id for draft in drafts])
            commit.emit(*(draft for draft in drafts if draft.space not in erased and draft.id not in known))
            queue.put_off(commit.connection, again | {due: began for due in again if due.space in erased})
        self.written += sum(isinstance(draft.data, SummaryWritten) for draft in commit.drafts)
        self.proposed += sum(isinstance(draft.data, DuplicateProposed) for draft in commit.drafts)
