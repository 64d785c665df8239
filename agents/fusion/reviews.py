"""Opens and closes the questions that fusion leaves to a person."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from retold.agents.fusion.workspace import Workspace
from retold.schemas import ids
from retold.schemas.rows import ReviewKind, ReviewRow


def review_id(work: Workspace, kind: ReviewKind, *about: str) -> str:
    return ids.digest(work.space, "review", kind, *about)


def ask(work: Workspace, kind: ReviewKind, about: Sequence[str], now: datetime, **fields: Any) -> str:
    """Opens the review of these ids, or brings it up to date, unless a person has dismissed it. Returns its id."""
    review = ReviewRow(review_id=review_id(work, kind, *about), kind=kind, opened_at=now, **fields)
    if review.entity_id:
        work.load_reviews(entity_ids=[review.entity_id])
    known = work.reviews.get(review.review_id) if review.entity_id else work.review(review.review_id)
    if known and known.status == "open":
        review = review.model_copy(update={"opened_at": known.opened_at, "version": known.version})
    if known is None or (known.status != "dismissed" and known != review):
        work.put_review(review)
    return review.review_id


def resolve(work: Workspace, review: ReviewRow | None) -> None:
    if review and review.status == "open":
        work.put_review(review.model_copy(update={"status": "resolved"}))


def ask_if_same(work: Workspace, one: str, other: str, now: datetime) -> None:
    """Also opens one again that was closed because their name is common, since the caller has another reason."""
    first, second = sorted((one, other), key=lambda member: (work.entities[member].status != "pending", member))
    kind = ReviewKind.DUPLICATE
    known = work.review(row_id := review_id(work, kind, *sorted((one, other))))
    if known is None or (known.status == "resolved" and not kept_apart(work, one, other)):
        work.put_review(ReviewRow(review_id=row_id, kind=kind, entity_id=first, candidate_ids=(second,), opened_at=now))


def propose(work: Workspace, one: str, other: str, now: datetime) -> None:
    if _may_be_duplicates(work, one, other):
        ask_if_same(work, work.root(one), work.root(other), now)


def _may_be_duplicates(work: Workspace, one: str, other: str) -> bool:
    rows = [work.entity(work.root(entity_id)) for entity_id in (one, other)]
    both_shown = rows[0] is not rows[1] and all(row and row.status != "gone" for row in rows)
    return both_shown and not kept_apart(work, one, other)


def kept_apart(work: Workspace, one: str, other: str) -> bool:
    others = work.cluster(other)
    rows = (work.entity(member) for member in work.cluster(one))
    return any(row and not others.isdisjoint(row.distinct_from) for row in rows)


def review_identities(work: Workspace, now: datetime) -> None:
    """Brings the reviews of each changed entity in line with it."""
    changed = list(work.changed_entities)
    work.load_reviews(entity_ids=changed)
    for entity_id in changed:
        row = work.entities[entity_id]
        # "My mom" is known by whose she is, and leaves a person nothing to decide.
        if row.status == "pending" and row.merged_into is None and (row.aliases or row.handles):
            ask(work, ReviewKind.PENDING_ENTITY, [entity_id], now, entity_id=entity_id)
        else:
            resolve(work, work.reviews.get(review_id(work, ReviewKind.PENDING_ENTITY, entity_id)))
    for review in work.reviews_of(changed):
        one = review.entity_id
        if review.kind is ReviewKind.DUPLICATE and one and not _may_be_duplicates(work, one, review.candidate_ids[0]):
            resolve(work, review)
