"""Places a source's live claims on entities: its latest reading, less what was withdrawn or rejected."""

from collections.abc import Sequence
from datetime import datetime
from enum import IntEnum

from retold.agents.fusion import reviews
from retold.agents.fusion.admission import is_admitted
from retold.agents.fusion.assertion import alike
from retold.agents.fusion.identity import Resolution
from retold.agents.fusion.item_timeline import SAME_THING, likeness
from retold.agents.fusion.state import Entry, item_group_of, predicate_of, value_group_of
from retold.agents.fusion.workspace import Workspace
from retold.agents.values import value_key
from retold.schemas.claims import Claim, FactClaim, ItemClaim, NameClaim, RelationClaim
from retold.schemas.events.claims import SourceWithdrawn
from retold.schemas.rows import Placement, ReviewKind
from retold.schemas.verdicts import Anchor, Assignment, Rejection


class Match(IntEnum):
    NONE = 0
    DOUBTFUL = 1  # the same evidence, read differently
    SURE = 2


def place_claims(work: Workspace, source: str, now: datetime) -> None:
    """Places the claims of a source that are now live, and marks those that no longer are."""
    entries = work.of_source(source)
    standing = [entry for entry in _live_reading(entries, work.chain) if is_admitted(entry, work.ontology)]
    rejections = [entry.item.anchor for entry in entries if isinstance(entry.item, Rejection)]
    assignments = [entry.item for entry in entries if isinstance(entry.item, Assignment)]
    resolution = Resolution(work, standing[0], now) if standing else None

    for entry in standing:
        assert resolution and entry.claim
        claim, old = entry.claim, work.placements.get(entry.claim_id)
        predicate = predicate_of(claim, work.ontology)
        assigned = next((a.entity_id for a in reversed(assignments) if _on_value(a.anchor, entry, predicate)), None)
        if old and old.live and not (assigned and _is_unclear(claim, old.entities)):
            placed = old.entities
        else:
            placed = resolution.resolve(entry, claim, assigned)
        rejected = max((_rejects(work, anchor, entry, predicate, placed) for anchor in rejections), default=Match.NONE)
        _put(work, entry, predicate, placed, live=rejected is Match.NONE)
        if rejected is Match.DOUBTFUL:
            _ask(work, ReviewKind.UNPLACED_VERDICT, entry, predicate, tuple(filter(None, placed[:1])), now)
        elif rejected is Match.NONE and _is_unclear(claim, placed):
            if (old is None or not old.live) and _worth_asking(claim):
                _ask(work, ReviewKind.UNCLEAR_SUBJECT, entry, predicate, resolution.doubts, now)
        elif old and _is_unclear(claim, old.entities):
            _close_reviews(work, entry)

    stands = {entry.claim_id for entry in standing}
    for entry in entries:
        if entry.claim_id not in stands and (old := work.placements.get(entry.claim_id)):
            _put(work, entry, old.topic, old.entities, live=False)
            if entry.claim and (rejections or _is_unclear(entry.claim, old.entities)):
                _close_reviews(work, entry)


def _live_reading(entries: Sequence[Entry], chain: Sequence[str]) -> list[Entry]:
    """The latest revision, as the foremost run that has read it last read it. What no run read always stands."""
    if any(isinstance(entry.item, SourceWithdrawn) for entry in entries):
        return []

    def rank(entry: Entry) -> tuple[int, int, int] | None:
        origin, runs = entry.origin, entry.origin.pinned or chain
        if origin.run is None or origin.run not in runs:
            return None
        return origin.revision, -runs.index(origin.run), origin.reading or entry.seq

    best = max(filter(None, map(rank, entries)), default=None)
    live = [entry for entry in entries if entry.claim and (entry.origin.run is None or (best and rank(entry) == best))]
    return sorted(live, key=lambda entry: (entry.seq, len(entry.claim_id), entry.claim_id))


def _put(work: Workspace, entry: Entry, predicate: str, placed: tuple[str | None, ...], *, live: bool) -> None:
    old = work.placements.get(entry.claim_id)
    if old and (old.topic, old.entities, old.live) == (predicate, placed, live):
        return
    former = tuple(sorted({*old.former, *filter(None, old.entities)} - set(placed))) if old else ()
    target_id = old.target_id if old else None
    value_group = old.strand if old else value_group_of(work.space, entry.claim, work.ontology)
    new = Placement(
        claim_id=entry.claim_id,
        topic=predicate,
        entities=placed,
        live=live,
        target_id=target_id,
        former=former,
        strand=value_group,
    )
    work.place(new)
    if value_group and placed[0] and not old:
        if (value_groups := work.dirty.setdefault((placed[0], predicate), set())) is not None:
            value_groups.add(value_group)
    else:
        for placement in filter(None, (old, new)):
            mark_dirty(work, entry, placement)
    released = (*(old.entities if old and old.live else ()), *(() if live else placed))
    work.to_recheck.update(dict.fromkeys(filter(None, released)))


def mark_dirty(work: Workspace, entry: Entry, placement: Placement) -> None:
    """Marks the timeline or the relations that a claim bears on."""
    claim = entry.claim
    if claim is None or isinstance(claim, NameClaim):
        return
    if group := item_group_of(work.space, entry):
        work.dirty_items[group] = None
        return
    affected = principals(claim, placement.entities)
    if isinstance(claim, RelationClaim) and placement.topic != claim.relation_type:
        employer = work.ontology.relations.get(claim.relation_type)
        roles = [member.role for member in claim.members]
        affected = affected if employer is None else (affected[roles.index(employer.roles[0])],)
    work.dirty.update(dict.fromkeys((entity_id, placement.topic) for entity_id in affected if entity_id))


def principals(claim: Claim, placed: tuple[str | None, ...]) -> tuple[str | None, ...]:
    """The subject, or the members."""
    return placed[: len(claim.members) if isinstance(claim, RelationClaim) else 1]


def _is_unclear(claim: Claim, placed: tuple[str | None, ...]) -> bool:
    return None in principals(claim, placed)


def _worth_asking(claim: Claim) -> bool:
    """ "My brother", from someone with two known brothers, adds no relation whichever is meant."""
    if isinstance(claim, RelationClaim):
        return all(member.entity.name or not member.entity.via for member in claim.members)
    return isinstance(claim, FactClaim) or (isinstance(claim, ItemClaim) and not claim.opened_in)


def value_of(entry: Entry, predicate: str) -> str:
    """What an anchor knows a claim by. For an employment, that is the employer's name."""
    claim = entry.claim
    if isinstance(claim, RelationClaim) and claim.relation_type != predicate:
        return next((m.entity.name or "" for m in claim.members if m.entity.kind != "person"), "")
    if isinstance(claim, ItemClaim):
        return claim.text or ""
    return claim.value if isinstance(claim, FactClaim) else ""


def _on_value(anchor: Anchor, entry: Entry, predicate: str) -> Match:
    if isinstance(entry.item, ItemClaim) and anchor.of_item:
        return _on_item(anchor, entry, entry.item)
    if anchor.topic != predicate:
        return Match.NONE
    value = value_of(entry, predicate)
    if value_key(value) == value_key(anchor.value):
        return Match.SURE
    if entry.origin.revision != anchor.revision or any(alike(value, spared) for spared in anchor.spared):
        return Match.NONE
    return Match.SURE if alike(value, anchor.value) else Match.DOUBTFUL


def _on_item(anchor: Anchor, entry: Entry, claim: ItemClaim) -> Match:
    """Another run may word an item differently, and take it for another predicate."""
    if claim.opened_in or not anchor.value:
        return Match.SURE if (anchor.topic, anchor.value) == (claim.predicate, claim.text or "") else Match.NONE
    meant = likeness(anchor.value, claim)
    if any(likeness(spared, claim) > meant for spared in anchor.spared):
        return Match.NONE
    if meant[0] > SAME_THING:
        return Match.SURE
    unchanged = (anchor.topic, anchor.revision) == (claim.predicate, entry.origin.revision)
    return Match.DOUBTFUL if unchanged and not anchor.spared else Match.NONE


def _rejects(work: Workspace, anchor: Anchor, entry: Entry, predicate: str, placed: tuple[str | None, ...]) -> Match:
    assert entry.claim
    match = _on_value(anchor, entry, predicate)
    if not match:
        return match
    then = {work.root(entity_id) if entity_id else None for entity_id in anchor.entities}
    now = {work.root(entity_id) if entity_id else None for entity_id in principals(entry.claim, placed)}
    if then <= now or now <= then:
        return match
    # It is about someone else. If the message only ever had this one claim, that may be just another wording.
    renamed = all(not (row := work.entity(entity_id or "")) or not row.producer_id for entity_id in then ^ now)
    alone = anchor.value not in anchor.spared and entry.origin.revision == anchor.revision
    return Match.DOUBTFUL if renamed and alone else Match.NONE


def _ask(work: Workspace, kind: ReviewKind, entry: Entry, predicate: str, who: tuple[str, ...], now: datetime) -> None:
    reviews.ask(work, kind, [entry.claim_id], now, predicate=predicate, candidate_ids=who, claim_id=entry.claim_id)


def review_ids_of(work: Workspace, entry: Entry) -> list[str]:
    kinds = (ReviewKind.UNCLEAR_SUBJECT, ReviewKind.UNPLACED_VERDICT)
    return [reviews.review_id(work, kind, entry.claim_id) for kind in kinds]


def _close_reviews(work: Workspace, entry: Entry) -> None:
    for review_id in review_ids_of(work, entry):
        reviews.resolve(work, work.review(review_id))
