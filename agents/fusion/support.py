"""Looks again at entities that have lost claims or changed company."""

from datetime import datetime

from retold.agents.fusion import entities, reviews
from retold.agents.fusion.workspace import Workspace
from retold.schemas.rows import EntityRow, ReviewKind, ReviewRow

_STATUS_ORDER = ("gone", "pending", "active")


def recheck(work: Workspace, now: datetime, *, promoting: bool = False) -> None:
    """Takes from each the names that nothing supports any more, and hides one that nothing mentions."""
    work.load_entities(work.unsupported)
    doubted = [entity_id for entity_id in work.unsupported if entity_id in work.entities]
    work.unsupported.clear()
    roots = list(dict.fromkeys(work.root(entity_id) for entity_id in doubted))
    work.load_mentions([*doubted, *roots])
    for entity_id in dict.fromkeys([*doubted, *roots]):
        row = work.entities[entity_id]
        fresh = entities.recomputed(work, row)
        if fresh.status == "gone":
            # Its names stay on file, so that it is found again with its merges if a later claim mentions it.
            fresh = row.model_copy(update={"status": "gone"})
            if promoting and row.status != "gone" and len(work.cluster(entity_id)) > 1:
                _ask_about_merge(work, row, now)
        if entity_id in roots:
            others = (work.entities[member].status for member in work.cluster(entity_id) - {entity_id})
            fresh = fresh.model_copy(update={"status": max([fresh.status, *others], key=_STATUS_ORDER.index)})
        if fresh != row:
            work.put_entity(fresh, "its claims changed")
    for root in roots:  # a root comes before some of its members in the loop above
        row = work.entities[root]
        if row.status != "gone" and not any(work.mentioning(member) for member in work.cluster(root)):
            work.put_entity(row.model_copy(update={"status": "gone"}), "its claims changed")


def _ask_about_merge(work: Workspace, row: EntityRow, now: datetime) -> None:
    kind = ReviewKind.UNPLACED_VERDICT
    review_id = reviews.review_id(work, kind, row.entity_id)
    reviews.ask(
        work,
        ReviewRow(review_id=review_id, kind=kind, entity_id=row.root_id, candidate_ids=(row.entity_id,), opened_at=now),
    )
