"""Opens and closes the questions that fusion leaves to a person."""

from datetime import datetime

from retold.agents.fusion.workspace import Workspace
from retold.schemas import ids
from retold.schemas.rows import ReviewKind, ReviewRow


def review_id(work: Workspace, kind: ReviewKind, *about: str) -> str:
    return ids.digest(work.space, "review", kind, *about)


def ask(work: Workspace, review: ReviewRow) -> None:
    """Opens the review or brings it up to date, unless a person has dismissed it."""
    if review.entity_id:
        work.load_reviews(entity_ids=[review.entity_id])
    known = work.reviews.get(review.review_id) if review.entity_id else work.review(review.review_id)
    if known and known.status == "open":
        review = review.model_copy(update={"opened_at": known.opened_at, "version": known.version})
    if known is None or (known.status != "dismissed" and known != review):
        work.put_review(review)


def resolve(work: Workspace, review: ReviewRow | None) -> None:
    if review and review.status == "open":
        work.put_review(review.model_copy(update={"status": "resolved"}))


def ask_if_same(work: Workspace, one: str, other: str, now: datetime) -> None:
    """Also opens one again that was closed because their name is common, since the caller has another reason."""
    first, second = sorted((one, other), key=lambda member: (work.entities[member].status != "pending", member))
    duplicate = review_id(work, ReviewKind.DUPLICATE, *sorted((one, other)))
    known = work.review(duplicate)
    if known is None or (known.status == "resolved" and not kept_apart(work, one, other)):
        work.put_review(
            ReviewRow(
                review_id=duplicate, kind=ReviewKind.DUPLICATE, entity_id=first, candidate_ids=(second,), opened_at=now
            )
        )


def propose(work: Workspace, one: str, other: str, now: datetime) -> None:
    rows = [work.entity(work.root(entity_id)) for entity_id in (one, other)]
    if (
        rows[0] is not rows[1]
        and all(row and row.status != "gone" for row in rows)
        and not kept_apart(work, one, other)
    ):
        ask_if_same(work, work.root(one), work.root(other), now)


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
        pending = review_id(work, ReviewKind.PENDING_ENTITY, entity_id)
        if row.status == "pending" and row.merged_into is None:
            ask(work, ReviewRow(review_id=pending, kind=ReviewKind.PENDING_ENTITY, entity_id=entity_id, opened_at=now))
        else:
            resolve(work, work.reviews.get(pending))
    for review in work.reviews_of(changed):
        if review.kind is ReviewKind.DUPLICATE and review.entity_id:
            pair = review.entity_id, review.candidate_ids[0]
            rows = [work.entity(work.root(entity_id)) for entity_id in pair]
            if rows[0] is rows[1] or any(not row or row.status == "gone" for row in rows) or kept_apart(work, *pair):
                resolve(work, review)
