"""What the updates of facts and of relations share: lasting ids, versions, and where each claim ends up."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import TypeVar

from retold.agents.fusion.state import ANY_VALUE, Subject, has_value_groups
from retold.agents.fusion.workspace import Workspace
from retold.schemas import ids
from retold.schemas.rows import Placement, Row

AnyRow = TypeVar("AnyRow", bound=Row)


@dataclass(frozen=True, slots=True)
class Step:
    """One round of decisions in a space. Its rows share a version and a knowledge time."""

    version: int
    now: datetime
    restated: frozenset[str] = frozenset()  # rows whose earlier versions were just erased

    def changed(self, row_id: str, old: AnyRow | None, new: AnyRow) -> AnyRow | None:
        """The row to log, if `new`, made with the version of `old`, says anything new."""
        if new == old and row_id not in self.restated:
            return None
        return new if new.version == self.version else new.model_copy(update={"version": self.version})


def take_dirty(work: Workspace) -> dict[Subject, set[str] | None]:
    """Loads what must be recomputed: each subject under its root, with its value groups if those alone will do."""
    work.load_entities(entity_id for entity_id, _ in work.dirty)
    subjects: dict[Subject, set[str] | None] = {}
    predicates = work.ontology.predicates
    followers = defaultdict(list)
    for name, definition in predicates.items():
        for topic in filter(None, (definition.opposite, *definition.ends_with)):
            followers[topic].append(name)
    for (entity_id, topic), value_groups in work.dirty.items():
        for predicate in (topic, *followers[topic]) if topic else ():
            known = subjects.setdefault(subject := (work.root(entity_id), predicate), set())
            whole = known is None or value_groups is None or not has_value_groups(work.ontology, predicate)
            subjects[subject] = None if whole else {*(known or ()), *(value_groups or ())}
    work.dirty.clear()
    apart = {subject: value_groups for subject, value_groups in subjects.items() if value_groups}
    work.load_value_groups(apart)
    for root, predicate in apart:
        if any(work.on_subject(root, topic, [ANY_VALUE]) for topic in (predicate, *predicates[predicate].links)):
            subjects[root, predicate] = None
    work.load_subjects(subject for subject, value_groups in subjects.items() if value_groups is None)
    wholes = [(name, definition.part_of) for name, definition in predicates.items() if definition.part_of]
    for (root, predicate), (part, parent) in product(list(subjects), wholes):
        if predicate == parent and any(getattr(e.claim, "valid_from", None) for e, _ in work.on_subject(root, parent)):
            subjects[root, part] = None  # only what has a date can be called off
    work.load_subjects(subject for subject, value_groups in subjects.items() if value_groups is None)
    return subjects


def lasting_ids(
    work: Workspace, step: Step, supports: Sequence[tuple[str, Sequence[str]]], known: dict[str, str]
) -> list[str]:
    """An id for each (key, claims): that of a row which its claims supported, or which had its key.

    `known` has the key of each row as it was. So an edit or a new run that says the same keeps the id.
    Rows with one key, such as two stays in a city, are paired with the supports in the order given.
    """
    free = dict(known)
    found: list[str | None] = []
    for _, claim_ids in supports:
        row_id = next((t for claim_id in claim_ids if (t := work.placements[claim_id].target_id) in free), None)
        free.pop(row_id or "", None)
        found.append(row_id)
    by_key = defaultdict(list)
    for row_id, key in reversed(free.items()):
        by_key[key].append(row_id)
    return [
        row_id or (by_key[key].pop() if by_key[key] else ids.digest(work.space, "row", claim_ids[0], step.version))
        for row_id, (key, claim_ids) in zip(found, supports, strict=True)
    ]


def retarget(work: Workspace, claim_ids: Iterable[str], target_id: str | None) -> list[str]:
    """Points claims at the row that they support, and returns those that pointed elsewhere."""
    moved = []
    for claim_id in claim_ids:
        old = work.placements[claim_id]
        if old.target_id != target_id:
            former = tuple(sorted({*old.former, old.target_id})) if old.target_id else old.former
            work.place(old.model_copy(update={"target_id": target_id, "former": former}))
        if claim_id in work.changed_placements:
            moved.append(claim_id)
    return moved


def take_placements(work: Workspace, step: Step, claim_ids: Iterable[str]) -> tuple[Placement, ...]:
    """The changed placements among these, for a decision to carry."""
    taken = []
    for claim_id in claim_ids:
        if claim_id in work.changed_placements:
            del work.changed_placements[claim_id]
            work.placements[claim_id] = work.placements[claim_id].model_copy(update={"version": step.version})
            taken.append(work.placements[claim_id])
    return tuple(taken)
