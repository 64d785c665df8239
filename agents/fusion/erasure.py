"""Takes erased sources and claims out of a space, and finds every row that ever held their words."""

from dataclasses import replace

from retold.agents.fusion import entities, standing
from retold.agents.fusion.state import mirror_id
from retold.agents.fusion.workspace import Workspace
from retold.agents.redaction import Cut, origin_left
from retold.schemas.events.claims import ErasureRequested
from retold.schemas.rows import ReviewKind

_REASON = "stated again after an erasure"


def erase(work: Workspace, request: ErasureRequested) -> tuple[set[str], set[str]]:
    """The ids of the claims and rows whose versions so far must go, and of the entities that go for good.

    What survives is marked to be stated again. The vanished entities are the caller's to forget, once
    the rows that stood under their ids are recomputed.
    """
    _pin(work, request)
    whole = dict.fromkeys((*request.identities, *request.reusable))
    work.load_sources([*whole, *request.claims])
    entries = [entry for source in whole for entry in work.of_source(source)]
    entries += [e for source, own in request.claims.items() for e in work.of_source(source) if e.claim_id in own]
    placed = [(entry, work.placements[entry.claim_id]) for entry in entries if entry.claim_id in work.placements]
    touched = {row_id for _, p in placed for row_id in (*p.entities, p.target_id, *p.former) if row_id}
    work.load_entities(touched)
    touched |= _named_after(work, touched & work.entities.keys())
    work.load_entities(touched)
    named = sorted(touched & work.entities.keys())
    work.load_mentions(named)
    for entry, placement in placed:
        standing.mark_dirty(work, entry, placement)
    # A claim may have left a row behind it, in a timeline where it no longer is.
    work.dirty.update(dict.fromkeys(work.subjects_of(touched.difference(named))))
    work.load_subjects(work.dirty)

    gone = {entry.claim_id for entry in entries}
    review_ids = [review_id for entry in entries for review_id in standing.review_ids_of(work, entry)]
    work.load_reviews(review_ids)
    gone.update(review_id for review_id in review_ids if review_id in work.reviews)
    for row_id in gone:
        work.forget(row_id)

    fresh = {entity_id: entities.recomputed(work, work.entities[entity_id]) for entity_id in named}
    vanished = {entity_id for entity_id, row in fresh.items() if row.status == "gone"}
    for entity_id in sorted(vanished):
        _unlink(work, entity_id)
    for review in work.reviews_of({*named, *(work.root(entity_id) for entity_id in named)}):
        about = {review.entity_id, *review.candidate_ids}
        if about & vanished or (review.kind is ReviewKind.CONFLICT and touched.intersection(review.fact_ids)):
            gone.add(review.review_id)
    for row_id in gone:
        work.forget(row_id)
    for entity_id in vanished:
        work.changed_entities.pop(entity_id, None)
        work.to_recheck.pop(entity_id, None)
    for entity_id in named:
        if entity_id not in vanished:
            work.put_entity(entities.recomputed(work, work.entities[entity_id]), _REASON)
            work.to_recheck[work.root(entity_id)] = None
    return gone | touched | {mirror_id(work.space, row_id) for row_id in touched.difference(named)}, vanished


def _pin(work: Workspace, request: ErasureRequested) -> None:
    """The stored claims of redacted and expired messages are pinned already. Those of this batch are not."""
    through = {one.subject: one.through for one in request.redacted} | request.expired
    for entry in [entry for entry in work.entries.values() if entry.origin.source in through]:
        cut = Cut(through[entry.origin.source], None, request.chain)
        work.entries[entry.claim_id] = replace(entry, origin=origin_left(entry.origin, cut))


def _named_after(work: Workspace, entity_ids: set[str]) -> set[str]:
    """Those whose name may have held one of these entities' names: "wife (Ivan)"."""
    work.load_mentions(entity_ids)
    return {
        mentioned
        for entity_id in entity_ids
        for entry, placement in work.mentioning(entity_id)
        for mention, mentioned, anchor_id in entities.placed_mentions(work, entry, placement)
        if anchor_id == entity_id and not mention.name
    }


def _unlink(work: Workspace, entity_id: str) -> None:
    """Takes an entity out of its merges, and leaves the others merged."""
    row = work.entities[entity_id]
    children = sorted(member for member in work.cluster(entity_id) if work.entities[member].merged_into == entity_id)
    for child in children:
        entities.detach(work, child, _REASON)
    heirs = [row.merged_into, *children] if row.merged_into else children
    for child in heirs[1:]:
        entities.merge(work, child, heirs[0], _REASON)
