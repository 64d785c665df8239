"""Fusion's decider: `decide(position, state, events, now)` gives decisions. It only reads, through `state`."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from itertools import islice

from retold.agents.fusion import entities, erasure, keys, reviews, sizes, standing
from retold.agents.fusion.facts import SubjectFusion
from retold.agents.fusion.items import settle_items
from retold.agents.fusion.outcome import Step, take_dirty, take_placements
from retold.agents.fusion.producer_ids import producer_id_of, with_producer_ids
from retold.agents.fusion.relations import settle_relations
from retold.agents.fusion.state import Entry, Position, State, entries_of, identity_of, mentions_of
from retold.agents.fusion.workspace import Workspace
from retold.schemas import ids
from retold.schemas.claims import Reading
from retold.schemas.events.claims import (
    INITIAL_RUN,
    DuplicateProposed,
    ErasureRequested,
    OntologyChanged,
    RunPromoted,
    VerdictGiven,
)
from retold.schemas.events.decisions import ClaimsFused, DecisionKind, DecisionMade, DecisionsEvent, RowsErased
from retold.schemas.events.envelope import Draft, Event
from retold.schemas.ontology import Ontology
from retold.schemas.rows import Rows
from retold.schemas.verdicts import Dismissal, DistinctFrom, SameAs, Verdict

_ROWS_AN_EVENT = 200


def decide(position: Position, state: State, events: Sequence[Event], now: datetime) -> list[Draft]:
    """The decisions on one space's next events of the `claims` topic."""
    new = {event.seq: event for event in events if event.seq > position.through_seq}
    return _Batch(position, state, now).decide([new[seq] for seq in sorted(new)]) if new else []


class _Batch:
    def __init__(self, position: Position, state: State, now: datetime) -> None:
        self._position, self._now, self._version = position, now, position.version
        self._work = Workspace(position, state if position.through_seq else None)
        self._drafts: list[Draft] = []
        self._dirty_sources: set[str] = set()
        self._cause = ""

    def decide(self, events: Sequence[Event]) -> list[Draft]:
        by_event = [entries_of(event) for event in events]
        self._load([entry for entries in by_event for entry in entries])
        for event, entries in zip(events, by_event, strict=True):
            self._cause = event.id
            match event.data:
                case _ if entries:
                    self._add_claims(entries)
                case VerdictGiven(verdict=verdict):
                    self._apply_verdict(verdict)
                case DuplicateProposed(entity_id=one, other=other):
                    reviews.propose(self._work, one, other, self._now)
                case RunPromoted() as promotion:
                    self._promote(promotion)
                case OntologyChanged(ontology=ontology):
                    self._change_ontology(ontology)
                case ErasureRequested() as request:
                    self._erase(request)
        self._recompute()
        self._emit(ClaimsFused(through_seq=events[-1].seq, version=self._version))
        return self._drafts

    def _load(self, entries: Sequence[Entry]) -> None:
        """Asks at once for the sources and entities that the claims would otherwise ask for one by one."""
        work = self._work
        if work.state is None:
            return
        mentions = {m for e in entries if e.claim for m in mentions_of(e.claim, work.ontology) if m}
        work.load_sources(entry.origin.source for entry in entries)
        work.load_entities(filter(None, (identity_of(work.space, mention) for mention in mentions)))
        unknown = [m for m in mentions if m.name and identity_of(work.space, m) not in work.entities]
        work.load_keys(key for mention in unknown for key in keys.selective_keys(mention.name or "", mention.kind))

    def _add_claims(self, entries: Sequence[Entry]) -> None:
        source = entries[0].origin.source
        takes_back = any(getattr(e.item, "reading", None) in (Reading.CORRECTION, Reading.DENIED) for e in entries)
        if takes_back or source in self._dirty_sources:
            self._recompute()  # so that what is retracted was first believed, however events fall into batches
        for entry in entries:
            self._work.add(entry)
        self._dirty_sources.add(source)
        standing.place_claims(self._work, source, self._now)

    def _apply_verdict(self, verdict: Verdict) -> None:
        work = self._work
        match verdict:
            case SameAs(entity_id=entity_id, into=into) if work.entity(entity_id) and work.entity(into):
                self._recompute()
                entities.merge(work, entity_id, into, "merged by a person")
            case DistinctFrom(entity_id=one, other=other) if work.entity(one) and work.entity(other):
                self._recompute()
                entities.part(work, one, other, "told apart by a person")
            case Dismissal(review_id=review_id) if review := work.review(review_id):
                work.put_review(review.model_copy(update={"status": "dismissed"}))
        self._recompute()

    def _promote(self, promotion: RunPromoted) -> None:
        work = self._work
        self._recompute()
        if promotion.ontology:
            self._change_ontology(promotion.ontology)
        old, new = list(work.chain), list(promotion.chain)
        while old and new and old[-1] == new[-1]:
            old.pop(), new.pop()
        work.chain = promotion.chain
        runs = {*old, *new}
        work.load_sources(work.state.sources_read_by(runs) if work.state and runs else ())
        read = sorted((e for e in work.entries.values() if e.origin.run in runs), key=lambda entry: entry.order)
        self._load(read)
        for source in dict.fromkeys(entry.origin.source for entry in read):
            standing.place_claims(work, source, self._now)
        entities.recheck(work, self._now, promoting=True)
        self._recompute()

    def _change_ontology(self, ontology: Ontology) -> None:
        work = self._work
        self._recompute()
        # Every predicate, since the state cannot say which of the ontologies for all spaces held until now.
        work.ontology, changed = ontology, {*ontology.predicates, *ontology.relations}
        subjects = [*(work.state.subjects_under(changed) if work.state and changed else ())]
        subjects += [(e, p.topic) for p in work.placements.values() if p.topic in changed for e in p.entities if e]
        work.dirty.update(dict.fromkeys(subjects))
        self._recompute()

    def _erase(self, request: ErasureRequested) -> None:
        self._recompute()
        erasure_id = request.erasure_id
        if request.target == "space":
            if request.last:
                self._emit(RowsErased(erasure_id=erasure_id, version=self._version, row_ids=(), everything=True))
                self._work = Workspace(self._position, None)
                self._work.chain, self._work.ontology = (INITIAL_RUN,), self._position.shared_ontology
            return
        work = self._work
        erased, vanished = erasure.erase(work, request)
        row_ids = iter(sorted(erased))
        while chunk := tuple(islice(row_ids, 10_000)):
            self._emit(RowsErased(erasure_id=erasure_id, version=self._version, row_ids=chunk))
        self._recompute(frozenset(erased), frozenset(vanished))

    def _recompute(self, restated: frozenset[str] = frozenset(), vanished: frozenset[str] = frozenset()) -> None:
        """Computes each touched timeline and relation once, and logs what differs."""
        work = self._work
        self._dirty_sources.clear()
        entities.recheck(work, self._now)
        changed = work.changed_entities or work.changed_placements or work.changed_reviews
        if not (work.dirty or work.dirty_items or changed or vanished):
            return
        self._version += 1
        step = Step(self._version, self._now, restated)
        for entity_id in vanished:
            work.changed_entities.pop(entity_id, None)
        reviews.review_identities(work, step.now)
        decisions = [*self._on_entities(step), *self._on_subjects(step)]
        for entity_id in vanished:
            work.forget(entity_id)
        for decision in (*decisions, *self._on_the_rest(step)):
            rows = with_producer_ids(decision.rows, lambda row: producer_id_of(work, row.entity_id))
            versioned = decision.model_copy(update={"version": decision.version or step.version, "rows": rows})
            for part in sizes.split(versioned):
                self._emit(part)
        self._now += timedelta.resolution

    def _on_entities(self, step: Step) -> Iterator[DecisionMade]:
        work = self._work
        for entity_id, reason in work.changed_entities.items():
            row = sizes.fitted_entity(work.entities[entity_id])
            row = work.entities[entity_id] = row.model_copy(update={"version": step.version})
            yield DecisionMade(
                kind=DecisionKind.IDENTIFY, reason=reason, entity_id=entity_id, rows=Rows(entities=(row,))
            )
        work.changed_entities.clear()

    def _on_subjects(self, step: Step) -> Iterator[DecisionMade]:
        work = self._work
        related: dict[str, list[str]] = defaultdict(list)
        subjects = take_dirty(work)
        for (root, predicate), value_groups in subjects.items():
            if predicate in work.ontology.relations:
                related[predicate].append(root)
            else:
                yield from SubjectFusion(work, step, root, predicate, value_groups).decisions()
        for relation_type, roots in related.items():
            yield from settle_relations(work, step, relation_type, roots)
        yield from settle_items(work, step, [subject for subject, groups in subjects.items() if groups is None])

    def _on_the_rest(self, step: Step) -> Iterator[DecisionMade]:
        work = self._work
        claim_ids, review_ids = list(work.changed_placements), list(work.changed_reviews)
        work.changed_reviews.clear()
        for review_id in review_ids:
            work.reviews[review_id] = work.reviews[review_id].model_copy(update={"version": step.version})
        for start in range(0, max(len(claim_ids), len(review_ids)), _ROWS_AN_EVENT):
            part = slice(start, start + _ROWS_AN_EVENT)
            rows = Rows(
                placements=take_placements(work, step, claim_ids[part]),
                reviews=tuple(work.reviews[review_id] for review_id in review_ids[part]),
            )
            yield DecisionMade(kind=DecisionKind.RESTATE, reason="claims were placed, or reviews changed", rows=rows)

    def _emit(self, data: DecisionsEvent) -> None:
        space = self._position.space
        event_id = ids.digest(space, "decision", self._cause, self._version, len(self._drafts))
        self._drafts.append(Draft(space, event_id, data, self._now))
