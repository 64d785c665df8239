"""Finds the items of outdated messages again, across chats and in the order of time, and logs those that differ.

A message's items depend only on earlier messages, so one pass gives what reading in order would have given.
"""

import logging
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import takewhile

from retold.agents.extraction.item_book import ItemBook
from retold.agents.extraction.local import LocalExtractor
from retold.agents.extraction.window import Window
from retold.projections.claims.item_claims import item_claims_during, runs_behind
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection
from retold.projections.queues import rechecks, windows
from retold.projections.queues.rechecks import Candidate, Due, Standing
from retold.schemas import ids
from retold.schemas.claims import Claim, ItemClaim
from retold.schemas.errors import Unavailable
from retold.schemas.events.claims import ClaimsMade, ItemsRechecked, Origin
from retold.schemas.events.envelope import Draft
from retold.streams.log import sequences
from retold.streams.runtime.isolation import is_data_error, reason_for
from retold.streams.runtime.store import Commit, Store
from retold.streams.stages.extraction.results import all_checked, outdating, within_limits

log = logging.getLogger(__name__)

PAGE = 1000  # messages
_LEAST_PATIENCE = 10  # a dead reader's leases have to run out


class Rechecker:
    """It takes no lease: two that check one space find the same, and only one of them logs it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._passes: dict[tuple[str, str], Iterator[bool]] = {}

    def step(self) -> bool:
        """For a worker: a page of each space that is due."""
        self._begin(None, after_backlog=True)
        return self._advance()

    def finish(self, spaces: Collection[str] | None, patience: float) -> None:
        """For a command: what is due by now. What has to wait for longer than `patience` is left to a later one."""
        moved_at, listed = time.monotonic(), False
        while self._passes or not listed:
            waited = time.monotonic() - moved_at
            try:
                if not listed:
                    self._begin(spaces)
                listed, moved = True, self._advance()
            except Unavailable:
                if waited > patience:
                    raise
                listed = moved = False
            if moved:
                moved_at = time.monotonic()
            elif waited > max(patience, _LEAST_PATIENCE):
                return
            elif self._passes or not listed:
                time.sleep(0.05)

    def _begin(self, spaces: Collection[str] | None, *, after_backlog: bool = False) -> None:
        with self._store.database.connection(routine=True) as connection:
            for work in rechecks.due(connection, spaces, after_backlog=after_backlog):
                self._passes.setdefault(work[:2], _Pass(self._store, work).steps())

    def _advance(self) -> bool:
        moved = False
        for key, steps in list(self._passes.items()):
            if (step := next(steps, None)) is None:
                del self._passes[key]
            moved = moved or bool(step)
        return moved


class _Pass:
    """Over one run of one space. If it is cut short, the log still says what is outdated."""

    def __init__(self, store: Store, work: Due) -> None:
        self._store, self._work, self._space = store, work, work.space
        self._pending: list[Candidate] = []  # latest first
        self._head = 0  # where the space's claims stand if nobody else has logged any

    def steps(self) -> Iterator[bool]:
        """Each is a page, or else False for a wait."""
        database, space = self._store.database, self._space
        with database.snapshot(routine=True) as connection:
            self._head = began = self._last_seq(connection)
            sources, reading = rechecks.outdated(connection, self._work), rechecks.readers(connection, space)
        while reading:  # they may have asked for the earlier items too soon
            yield False
            with database.connection(routine=True) as connection:
                reading &= rechecks.readers(connection, space)
        try:
            yield from self._pages(sources)
        except Exception as error:
            if not is_data_error(error):
                raise
            log.error("Items cannot be checked, and stay as they were read: %s", reason_for(error, "extraction"))
        with self._store.commit([space], routine=True) as commit:
            if not rechecks.is_checked(connection := commit.connection, self._work):
                # A window that was read meanwhile may have missed a correction. The next pass then starts from those.
                alone = self._last_seq(connection) == self._head and not rechecks.readers(connection, space)
                commit.emit(self._finished(self._head if alone else began))

    def _pages(self, sources: Sequence[str]) -> Iterator[bool]:
        with self._store.database.snapshot() as connection:
            runs = runs_behind(connection, self._space, self._work.run)
            self._add(rechecks.candidates(connection, self._space, runs, sources))
            self._add(rechecks.affected(connection, self._space, runs, sources))
        while self._pending:
            page = self._next_page()
            while not self._check(page):
                yield False
            yield True

    def _finished(self, seq: int) -> Draft:
        event = ItemsRechecked(run=self._work.run, through_seq=seq)
        return Draft(self._space, ids.digest(self._space, "rechecked", event.run, seq), event)

    def _last_seq(self, connection: Connection) -> int:
        return sequences.last(connection, (ItemsRechecked.TOPIC, self._finished(0).stream))

    def _add(self, found: Collection[Candidate]) -> None:
        if found:
            self._pending = sorted({*self._pending, *found}, reverse=True)

    def _next_page(self) -> list[Candidate]:
        """It ends between two instants: a book cannot tell the order of stored claims within one."""
        last = self._pending[-PAGE:][0].sent_at
        page = list(takewhile(lambda candidate: candidate.sent_at <= last, reversed(self._pending)))
        del self._pending[-len(page) :]
        return page

    def _check(self, page: Sequence[Candidate]) -> bool:
        """False if it has to be tried again."""
        space = self._space
        with self._store.database.snapshot() as connection:
            if rechecks.is_checked(connection, self._work):
                self._pending.clear()
                return True
            if (erasure := rechecks.last_erasure(connection, space)) is None:
                return False
            runs = runs_behind(connection, space, self._work.run)
            ontology, chain = settings_of(connection, [space])[space]
            if runs[0] != chain[0]:
                ontology = windows.own_ontology(connection, space, runs[0]) or ontology
            if not (before := self._standing(connection, runs, page)):
                return True
            chat_of, writers = {one.source: one.chat for one in before}, {(one.chat, one.sender_id) for one in before}
            period, predicates = (page[0].sent_at, page[-1].sent_at), list(ontology.item_predicates)
            entries = item_claims_during(connection, space, runs, writers, predicates, period)
            window_of = windows.single_windows(connection, space, chat_of, ontology)
        others = [entry for entry in entries if entry.origin.source not in chat_of]
        book = ItemBook(next(iter(window_of.values())), None, others)
        if not (changed := dict(_changes(before, window_of, book))):
            return True
        with self._store.commit([space]) as commit:
            if (
                rechecks.last_erasure(commit.connection, space) != erasure
                or runs_behind(commit.connection, space, self._work.run) != runs
                or self._standing(commit.connection, runs, list(changed)) != {one: before[one] for one in changed}
            ):
                return False
            self._log(commit, changed, window_of)
        self._head += len(commit.drafts)
        with self._store.database.snapshot() as connection:
            found, first = rechecks.affected(connection, space, runs, [one.source for one in changed]), min(changed)
        self._add([one for one in found.difference(page) if one > first])
        return True

    def _standing(
        self, connection: Connection, runs: Sequence[str], page: Sequence[Candidate]
    ) -> dict[Candidate, Standing]:
        """In order, and without those that have been edited, deleted, erased or ruled on."""
        sources = [one.source for one in page]
        current = rechecks.candidates(connection, self._space, runs, sources)
        logged = rechecks.standing(connection, self._space, runs, sources)
        return {one: logged[one.source] for one in page if one in current and one.source in logged}

    def _log(
        self, commit: Commit, changed: Mapping[Candidate, tuple[Claim, ...]], window_of: Mapping[str, Window]
    ) -> None:
        space, run, seq = self._space, self._work.run, self._last_seq(commit.connection)
        for one, claims in changed.items():
            [message] = window_of[one.source].messages
            origin = Origin(
                source=one.source,
                kind="extracted",
                said_at=message.sent_at,
                run=run,
                revision=one.revision,
                chat=one.chat,
                message_id=message.id,
                speaker_id=one.sender_id,
                forwarded=message.forwarded_from is not None,
            )
            event_id = ids.digest(space, "recheck", seq, one.source)
            commit.emit(Draft(space, event_id, ClaimsMade(origin=origin, claims=claims)))
        commit.emit(*outdating(space, f"recheck {seq}", run, [one.source for one in changed]))


def _changes(
    before: Mapping[Candidate, Standing], window_of: Mapping[str, Window], book: ItemBook
) -> Iterator[tuple[Candidate, tuple[Claim, ...]]]:
    """Facts stay as they were read."""
    extractor = LocalExtractor()
    for one, (_, claims) in before.items():
        window, facts = window_of[one.source], [claim for claim in claims if not isinstance(claim, ItemClaim)]
        try:
            items = list(all_checked(extractor.items_of(window, book, claims), window.messages[0], window.ontology))
        except Exception as error:
            log.error("The extractor failed on message %r; its items stay", window.messages[0].id, exc_info=error)
            continue
        if (found := within_limits((*facts, *items))) != tuple(claims):
            yield one, found
