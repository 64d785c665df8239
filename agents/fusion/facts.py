"""Computes a timeline's facts, and the relations that mirror them, again, and decides on each difference."""

from collections.abc import Iterator, Sequence

from retold.agents.fusion import links, reviews
from retold.agents.fusion.assertion import Assertion, best_source, confidence_in
from retold.agents.fusion.outcome import Step, lasting_ids, retarget, take_placements
from retold.agents.fusion.overruling import called_off, is_ahead
from retold.agents.fusion.sizes import fitted_relation
from retold.agents.fusion.state import Entry, mirror_id
from retold.agents.fusion.timeline import Span, fullness, timeline
from retold.agents.fusion.workspace import Workspace
from retold.agents.names import thing_key
from retold.agents.values import value_key
from retold.schemas.claims import FactClaim, Reading, RelationClaim
from retold.schemas.dates import Moment
from retold.schemas.events.decisions import DecisionKind, DecisionMade
from retold.schemas.ontology import Predicate, Rule
from retold.schemas.rows import FactRow, MemberRow, Placement, RelationRow, ReviewKind, Rows, period_of

_RETIRED = Predicate(rule=Rule.MANY)  # a predicate that left the ontology loses no value

Why = tuple[DecisionKind, str]


class SubjectFusion:
    """One entity and predicate, or some of its value groups, from the rows that it had to those that it has now."""

    def __init__(self, work: Workspace, step: Step, root: str, predicate: str, value_groups: set[str] | None) -> None:
        self._work, self._step, self._root, self._predicate = work, step, root, predicate
        placed = work.on_subject(root, predicate, value_groups)
        self._assertions = self._read(placed)
        definition = work.ontology.predicates.get(predicate, _RETIRED)
        self._spans = timeline(self._with_links(definition, value_groups), definition)
        self._old = {row.fact_id: row for row in work.facts_on(root, predicate)}
        if value_groups is not None:
            supported = {placement.target_id for _, placement in placed}
            self._old = {fact_id: row for fact_id, row in self._old.items() if fact_id in supported}
        supports = [
            (value_key(s.wording.value), [a.entry.claim_id for a in (*s.assertions, *s.replaced)]) for s in self._spans
        ]
        in_order = sorted(self._old.values(), key=lambda row: (row.status != "accepted", row.valid_from))
        known = {row.fact_id: value_key(row.value) for row in in_order}
        self._ids = dict(zip(self._spans, lasting_ids(work, step, supports, known), strict=True))
        self._unlogged: dict[str, tuple[RelationRow, ...]] = {}  # changed facts, each with its changed mirror

    def _with_links(self, definition: Predicate, value_groups: set[str] | None) -> list[Assertion]:
        """Its assertions, with what other timelines add to them or take away."""
        work, root, said = self._work, self._root, list(self._assertions)
        if definition.part_of and any(map(is_ahead, said)):
            off = {one.source for one in called_off(self._read(work.on_subject(root, definition.part_of)))}
            said = [one for one in said if not (one.source in off and is_ahead(one))]
        if definition.opposite and said:
            opposite = self._read(work.on_subject(root, definition.opposite, value_groups))
            said += links.opposed(timeline(opposite, work.ontology.predicates[definition.opposite]))
        for relation_type, value in definition.ends_with.items():
            said += links.parted(work, root, relation_type, value, self._assertions)
        return said

    def _read(self, placed: list[tuple[Entry, Placement]]) -> list[Assertion]:
        said = list(self._assertions_of(placed))
        for denial in (one for one in said if one.reading is Reading.DENIED and not one.value_entity_id):
            # A denied employer is given no entity, so it is known by its name.
            named = (one for one in said if one.value_entity_id and thing_key(one.value) == thing_key(denial.value))
            denial.key = next(named, denial).key
        return said

    def _assertions_of(self, placed: list[tuple[Entry, Placement]]) -> Iterator[Assertion]:
        work = self._work
        for entry, placement in placed:
            claim, subject, value_id = _as_fact(work, entry, placement) or (None, None, None)
            if claim is None or subject is None or work.root(subject) != self._root:
                continue
            value_id = work.root(value_id) if value_id else None
            speaker = work.root(entry.origin.speaker_id) if entry.origin.speaker_id else None
            yield Assertion(
                entry=entry,
                value=claim.value,
                key=value_id or value_key(claim.value),
                value_entity_id=value_id,
                confidence=claim.confidence,
                reading=claim.reading,
                replaces=claim.replaces,
                start=Moment.of(claim.valid_from, entry.origin.said_at) if claim.valid_from else None,
                end=Moment.of(claim.valid_until, entry.origin.said_at) if claim.valid_until else None,
                speaker=speaker,
                own=speaker == self._root and not entry.origin.forwarded,
                quote=claim.quote,
                follows=frozenset(entry.origin.cites if claim.replaces or claim.reading is Reading.ENDED else ()),
            )

    def decisions(self) -> Iterator[DecisionMade]:
        work, step = self._work, self._step
        span_of = {assertion: span for span in reversed(self._spans) for assertion in span.assertions}
        fresh = []
        for assertion in self._assertions:
            span = span_of.get(assertion)
            if retarget(work, [assertion.entry.claim_id], self._ids[span] if span else None) and span:
                fresh.append((assertion, span))
        for span, fact_id in self._ids.items():
            changed = step.changed(fact_id, self._old.get(fact_id), self._row(span, fact_id))
            if changed:
                work.put_fact(changed)
            relations = _mirror(work, step, work.facts[fact_id], span)
            if changed or relations:
                self._unlogged[fact_id] = relations
        self._review_conflicts()

        yield from self._retractions()
        yield from self._on_new_evidence(sorted(fresh, key=lambda pair: pair[0].entry.seq))
        for fact_id in list(self._unlogged):
            yield self._decision(self._why_changed(fact_id), fact_id)

    def _row(self, span: Span, fact_id: str) -> FactRow:
        old = self._old.get(fact_id)
        holding = sorted(span.holding, key=lambda assertion: assertion.entry.order)
        wording = span.wording
        return FactRow(
            version=old.version if old else self._step.version,
            fact_id=fact_id,
            entity_id=self._root,
            predicate=self._predicate,
            value=wording.value,
            value_entity_id=wording.value_entity_id,
            **period_of(span.start, span.end),
            confidence=confidence_in(holding),
            source=best_source([assertion.entry for assertion in holding]),
            evidence_count=len({assertion.entry.origin.source for assertion in holding}),
            last_confirmed_at=Moment.observed(holding[-1].said).at,
            recorded_at=old.recorded_at if old else self._step.now,
            status="disputed" if span.lost_to else "accepted",
        )

    def _retractions(self) -> Iterator[DecisionMade]:
        work, step = self._work, self._step
        for fact_id in sorted(self._old.keys() - set(self._ids.values())):
            if fact_id in step.restated:
                work.forget(fact_id)
                work.forget(mirror_id(work.space, fact_id))
                continue
            row = self._old[fact_id].model_copy(update={"status": "retracted", "version": step.version})
            work.put_fact(row)
            self._unlogged[fact_id] = _mirror(work, step, row, None)
            yield self._decision((DecisionKind.RETRACT, "no claim supports it any more"), fact_id)

    def _on_new_evidence(self, fresh: list[tuple[Assertion, Span]]) -> Iterator[DecisionMade]:
        """One decision for each new claim, as if they had arrived one by one."""
        new = {assertion for assertion, _ in fresh}
        fullest: dict[Span, tuple[int, int]] = {}
        for span in {span for _, span in fresh}:
            if earlier := [fullness(assertion) for assertion in span.assertions if assertion not in new]:
                fullest[span] = max(earlier)
            elif old := self._old.get(self._ids[span]):
                fullest[span] = False, len(value_key(old.value))
        for assertion, span in fresh:
            why = self._why(assertion, span, fullest.get(span))
            fullest[span] = max(fullness(assertion), fullest.get(span, (False, 0)))
            closed = [self._ids[other] for other in span.superseded] if why[0] is DecisionKind.SUPERSEDE else []
            yield self._decision(why, self._ids[span], assertion.entry.claim_id, closed)

    def _why(self, new: Assertion, span: Span, fullest: tuple[int, int] | None) -> Why:
        def came_first(other: Span | None) -> bool:
            return other is not None and any(assertion.entry.seq <= new.entry.seq for assertion in other.assertions)

        if span.lost_to:
            return DecisionKind.CONFLICT, "it cannot hold together with a better-supported value"
        if new.replaced is not None:
            return DecisionKind.ENRICH, "a person replaced its value or its dates"
        if new.ends:
            return DecisionKind.END, "it was said to have ended"
        if fullest is not None:
            if fullness(new) > fullest:
                return DecisionKind.ENRICH, "a more exact form of the known value"
            old = self._old.get(self._ids[span])
            if new.end and not (old and old.valid_until):
                return DecisionKind.END, "its end was given"
            return DecisionKind.CONFIRM, "the same value, from new evidence"
        if came_first(span.successor):
            return DecisionKind.CREATE, "an older value arrived late"
        if any(map(came_first, span.superseded)):
            return DecisionKind.SUPERSEDE, "another value from a later time"
        return DecisionKind.CREATE, "a new value"

    def _why_changed(self, fact_id: str) -> Why:
        old, row = self._old.get(fact_id), self._work.facts[fact_id]
        if row.status == "disputed" and not (old and old.status == "disputed"):
            return DecisionKind.CONFLICT, "a better-supported value cannot hold together with it"
        if old is None or fact_id in self._step.restated:
            return DecisionKind.CREATE, "stated again from the evidence that remains"
        spans = (span for span, span_id in self._ids.items() if span_id == fact_id)
        if (
            old.valid_until is None
            and row.valid_until
            and any(s.assertions[-1].ends or s.ended_elsewhere for s in spans)
        ):
            return DecisionKind.END, "it was said to have ended"
        return DecisionKind.RESTATE, "its evidence or its neighbours changed"

    def _decision(self, why: Why, fact_id: str, claim_id: str | None = None, ended: Sequence[str] = ()) -> DecisionMade:
        work = self._work
        fact_ids = [fact_id, *ended]
        rows = Rows(
            facts=tuple(work.facts[row_id] for row_id in fact_ids),
            relations=tuple(row for row_id in fact_ids for row in self._unlogged.pop(row_id, ())),
            placements=take_placements(work, self._step, [claim_id] if claim_id else []),
        )
        kind, reason = why
        return DecisionMade(
            kind=kind,
            version=self._step.version,
            reason=reason,
            entity_id=self._root,
            predicate=self._predicate,
            fact_id=fact_id,
            claim_id=claim_id,
            rows=rows,
        )

    def _review_conflicts(self) -> None:
        work = self._work
        contests: dict[str, list[str]] = {}
        for span, fact_id in self._ids.items():
            if span.lost_to:
                contests.setdefault(self._ids[span.lost_to], []).append(fact_id)
        if not contests and not any(row.status == "disputed" for row in self._old.values()):
            return
        current, subject = set(), {"entity_id": self._root, "predicate": self._predicate}
        for winner, losers in contests.items():
            facts = winner, *losers
            current.add(
                reviews.ask(work, ReviewKind.CONFLICT, sorted(facts), self._step.now, fact_ids=facts, **subject)
            )
        for review in work.reviews_of(work.cluster(self._root)):
            ours = review.kind is ReviewKind.CONFLICT and review.predicate == self._predicate
            if ours and review.review_id not in current:
                reviews.resolve(work, review)


def _as_fact(work: Workspace, entry: Entry, placement: Placement) -> tuple[FactClaim, str | None, str | None] | None:
    """A claim on a timeline as a fact claim, with the identities of its subject and its value."""
    claim = entry.claim
    if isinstance(claim, FactClaim):
        return claim, placement.entities[0], placement.entities[1]
    if not isinstance(claim, RelationClaim) or claim.relation_type not in work.ontology.relations:
        return None
    first = int(claim.members[0].role != work.ontology.relations[claim.relation_type].roles[0])
    holder, held = claim.members[first], claim.members[1 - first]
    value = work.entity(placement.entities[1 - first] or "")
    if value is None:
        return None
    fact = FactClaim(
        subject=holder.entity,
        predicate=placement.topic,
        value=" ".join((held.entity.name or value.name).split()),
        quote=claim.quote,
        confidence=claim.confidence,
        reading=claim.reading,
        valid_from=holder.valid_from or held.valid_from,
        valid_until=holder.valid_until or held.valid_until,
    )
    return fact, placement.entities[first], value.entity_id


def _mirror(work: Workspace, step: Step, fact: FactRow, span: Span | None) -> tuple[RelationRow, ...]:
    """The relation that mirrors the fact, such as `employment` for `company`, if it has changed."""
    old = work.mirror(fact.fact_id)
    predicate = work.ontology.predicates.get(fact.predicate)
    row_id = mirror_id(work.space, fact.fact_id)
    entries = [assertion.entry for assertion in span.assertions] if span else []
    if span and predicate and predicate.relation and fact.value_entity_id and fact.status == "accepted":
        holder, held = work.ontology.relations[predicate.relation].roles
        claims = [entry.claim for entry in entries if isinstance(entry.claim, RelationClaim)]
        new = RelationRow(
            version=old.version if old else step.version,
            relation_id=row_id,
            relation_type=predicate.relation,
            members=(_member(fact, fact.entity_id, holder, claims), _member(fact, fact.value_entity_id, held, claims)),
            source=fact.source,
            confidence=fact.confidence,
            metadata={key: value for claim in claims for key, value in (claim.metadata or {}).items()} or None,
            fact_id=fact.fact_id,
        )
    elif old and row_id not in step.restated:
        new = old.model_copy(update={"status": "retracted"})
    else:
        return ()
    new = fitted_relation(work, new, entries)
    if row := step.changed(row_id, old, new):
        work.put_relation(row)
    return (row,) if row else ()


def _member(fact: FactRow, entity_id: str, role: str, claims: Sequence[RelationClaim]) -> MemberRow:
    stated = [member for claim in claims for member in claim.members if member.role == role]
    return MemberRow(
        entity_id=entity_id,
        role=role,
        label=next((member.label for member in reversed(stated) if member.label), None),
        properties={key: value for member in stated for key, value in (member.properties or {}).items()} or None,
        **period_of(fact.start, fact.end),
    )
