"""Computes the timelines of a group's items again, and decides on each difference."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from retold.agents.fusion.assertion import best_source, confidence_of
from retold.agents.fusion.item_timeline import ItemState, ItemTimeline, Party, Said, item_timelines
from retold.agents.fusion.outcome import Step, retarget, take_placements
from retold.agents.fusion.state import Entry, Subject, item_group_of, mentions_of
from retold.agents.fusion.workspace import Workspace
from retold.schemas.claims import ItemClaim
from retold.schemas.dates import Moment
from retold.schemas.events.decisions import DecisionKind, DecisionMade
from retold.schemas.rows import ItemRow, Placement, Rows
from retold.schemas.verdicts import Rejection

Why = tuple[DecisionKind, str]


def settle_items(work: Workspace, step: Step, subjects: Iterable[Subject]) -> Iterator[DecisionMade]:
    """Of the groups that claims have touched, and of all that these subjects have, as after a merge."""
    mentioned = (item_group_of(work.space, entry) for subject in subjects for entry, _ in work.on_subject(*subject))
    groups = list(dict.fromkeys([*work.dirty_items, *filter(None, mentioned)]))
    work.dirty_items.clear()
    work.load_item_groups(groups)
    for group in groups:
        yield from _settle_group(work, step, group)


def timelines_of(work: Workspace, group: str, placed: Iterable[tuple[Entry, Placement]]) -> list[ItemTimeline]:
    """An opening whose subject is unclear waits for a person's word."""
    said = [_said(work, entry, placement) for entry, placement in placed]
    clear = (one for one in said if one.subject.entity_id or one.claim.opened_in)
    timelines = item_timelines(work.space, group, clear, work.ontology)
    return [line for line in timelines if line.opening.subject.entity_id and not _was_rejected(work, line)]


def _said(work: Workspace, entry: Entry, placement: Placement) -> Said:
    claim, speaker = entry.item, entry.origin.speaker_id
    assert isinstance(claim, ItemClaim)
    mentions = zip(mentions_of(claim, work.ontology), placement.entities, strict=False)
    subject, *others = (
        Party(mention, entity_id and work.root(entity_id)) for mention, entity_id in mentions if mention
    )
    parties = {name: party for name, party in zip(claim.parties, others, strict=False) if party.entity_id}
    return Said(entry, claim, subject, parties, speaker and work.root(speaker))


def _was_rejected(work: Workspace, timeline: ItemTimeline) -> bool:
    """A follow-up does not bring back an item whose opening a person has rejected."""
    if not (timeline.opening.claim.opened_in and timeline.opening.extracted):
        return False
    verdicts = (entry.item for entry in work.of_source(timeline.group))
    return any(isinstance(verdict, Rejection) and verdict.anchor.of_item for verdict in verdicts)


def rows_of(timeline: ItemTimeline) -> list[ItemRow]:
    rows, entries = [], list[Entry]()
    for number, state in enumerate(timeline.states):
        holding = sorted((said for said in state.evidence if not said.claim.ends), key=lambda said: said.entry.order)
        holding = holding or state.evidence
        entries = [min([*entries, *(said.entry for said in holding)], key=_authority)]
        date = Moment.of(state.date) if state.date else None
        row = ItemRow(
            item_id=timeline.item_id,
            number=number,
            item_group=timeline.group,
            entity_id=state.subject.entity_id or "",
            predicate=timeline.opening.claim.predicate,
            text=state.text,
            status=state.status,
            is_open=state.is_open,
            date=date.at if date else None,
            date_precision=date.precision if date else None,
            key=state.key,
            properties=dict(state.properties),
            parties={name: party.entity_id or "" for name, party in state.parties.items()},
            confidence=confidence_of([(said.entry, said.claim.confidence, said.claim.quote) for said in holding]),
            source=best_source(entries),
            first_said_at=Moment.observed(timeline.states[0].since).at,
            last_said_at=Moment.observed(holding[-1].at).at,
            valid_from=Moment.observed(state.since).at,
            valid_until=state.until and Moment.observed(state.until).at,
            ended=state.ended,
        )
        rows.append(row)
    return rows


def _authority(entry: Entry) -> int:
    return ("manual", "imported", "extracted").index(entry.origin.kind)


def _settle_group(work: Workspace, step: Step, group: str) -> Iterator[DecisionMade]:
    placed = work.in_item_group(group)
    timelines = timelines_of(work, group, placed)
    old: dict[str, dict[int, ItemRow]] = defaultdict(dict)
    for stored in work.items.pop(group, ()):
        if stored.item_id not in step.restated:
            old[stored.item_id][stored.number] = stored
    targets = {s.entry.claim_id: line.item_id for line in timelines for state in line.states for s in state.evidence}
    fresh = {
        claim_id for entry, _ in placed for claim_id in retarget(work, [entry.claim_id], targets.get(entry.claim_id))
    }
    for timeline in timelines:
        known, changed = old.pop(timeline.item_id, {}), {}
        for new in rows_of(timeline):
            before = known.pop(new.number, None)
            row = step.changed(new.item_id, before, new.model_copy(update={"version": before.version if before else 0}))
            work.items[group].append(row or before or new)
            if row:
                changed[row.number] = row
        changed |= {row.number: row for row in _retracted(step, known)}
        yield from _decisions(work, step, timeline, work.items[group][-1], changed, fresh)
    for _, known in sorted(old.items()):
        rows = _retracted(step, known)
        yield _decision(step, (DecisionKind.RETRACT, "no claim supports it any more"), rows[-1], Rows(items=rows))


def _retracted(step: Step, rows: Mapping[int, ItemRow]) -> tuple[ItemRow, ...]:
    return tuple(
        rows[number].model_copy(update={"retracted": True, "version": step.version}) for number in sorted(rows)
    )


def _decisions(
    work: Workspace, step: Step, timeline: ItemTimeline, latest: ItemRow, changed: dict[int, ItemRow], fresh: set[str]
) -> Iterator[DecisionMade]:
    """One for each new claim, with the state that it made and the one that it closed."""
    for number, state in enumerate(timeline.states):
        for said in (said for said in state.evidence if said.entry.claim_id in fresh):
            rows = tuple(changed.pop(near) for near in (number - 1, number) if near in changed)
            placements = take_placements(work, step, [said.entry.claim_id])
            why = _why(said, state, timeline.states[:number])
            yield _decision(step, why, latest, Rows(items=rows, placements=placements), said.entry.claim_id)
    if changed:
        why = DecisionKind.RESTATE, "its evidence changed"
        if timeline.item_id in step.restated:
            why = DecisionKind.CREATE, "stated again from the evidence that remains"
        yield _decision(step, why, latest, Rows(items=tuple(changed.values())))


def _why(said: Said, state: ItemState, earlier: Sequence[ItemState]) -> Why:
    if said.claim.ends:
        return DecisionKind.END, f"it was {said.claim.ends}"
    if said is not state.evidence[0]:
        return DecisionKind.CONFIRM, "the same state, from new evidence"
    return (DecisionKind.SUPERSEDE, "a later state") if earlier else (DecisionKind.CREATE, "a new item")


def _decision(step: Step, why: Why, item: ItemRow, rows: Rows, claim_id: str | None = None) -> DecisionMade:
    return DecisionMade(
        kind=why[0],
        version=step.version,
        reason=why[1],
        entity_id=item.entity_id,
        predicate=item.predicate,
        item_id=item.item_id,
        claim_id=claim_id,
        rows=rows,
    )
