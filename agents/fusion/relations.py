"""Settles relations: computes them again from their claims, and decides on each difference."""

from collections.abc import Iterable, Iterator

from retold.agents.fusion.assertion import best_source, confidence_of
from retold.agents.fusion.groups import Group, Tie, groups
from retold.agents.fusion.outcome import Step, lasting_ids, retarget, take_placements
from retold.agents.fusion.sizes import fitted_relation
from retold.agents.fusion.workspace import Workspace
from retold.schemas.claims import Reading, RelationClaim
from retold.schemas.events.decisions import DecisionKind, DecisionMade
from retold.schemas.rows import MemberRow, RelationRow, Rows


def ties_of(work: Workspace, root: str, relation_type: str) -> list[Tie]:
    """The entity's claims of this type whose members are all known, and are at least two."""
    ties = []
    for entry, placement in work.on_subject(root, relation_type):
        claim = entry.claim
        if isinstance(claim, RelationClaim) and all(placed := placement.entities[: len(claim.members)]):
            members = {
                work.root(entity_id or ""): member for entity_id, member in zip(placed, claim.members, strict=True)
            }
            if root in members and len(members) > 1:
                ties.append(Tie(entry, claim, members))
    return ties


def settle_relations(work: Workspace, step: Step, relation_type: str, roots: Iterable[str]) -> Iterator[DecisionMade]:
    kind = work.ontology.relations[relation_type]
    ties: dict[str, Tie] = {}
    reached, frontier = set(roots), set(roots)
    while frontier:  # a pair stands alone, but larger groups hang together through shared members
        work.load_subjects((root, relation_type) for root in sorted(frontier))
        ties |= {tie.entry.claim_id: tie for root in frontier for tie in ties_of(work, root, relation_type)}
        frontier = (
            {member for tie in ties.values() for member in tie.members} - reached if kind.max_members > 2 else set()
        )
        reached |= frontier

    old = {row.relation_id: row for root in sorted(reached) for row in work.relations_on(root, relation_type)}
    found = groups(ties.values(), kind)
    supports = [(_key(group.members), [tie.entry.claim_id for tie in group.ties]) for group in found]
    row_ids = lasting_ids(work, step, supports, {row_id: _key(row.members) for row_id, row in old.items()})

    for group, (_, claim_ids), row_id in zip(found, supports, row_ids, strict=True):
        before = old.pop(row_id, None)
        moved = retarget(work, claim_ids, row_id)
        new = _row(row_id, relation_type, group, before, step)
        row = step.changed(row_id, before, fitted_relation(work, new, (tie.entry for tie in group.ties)))
        if row:
            work.put_relation(row)
        if row or moved:
            decision, reason = _why(before, work.relations[row_id], bool(moved))
            rows = Rows(relations=(work.relations[row_id],), placements=take_placements(work, step, moved))
            claim_id = moved[-1] if moved else None
            yield DecisionMade(kind=decision, reason=reason, relation_id=row_id, claim_id=claim_id, rows=rows)

    grouped = {claim_id for _, claim_ids in supports for claim_id in claim_ids}
    mentioned = (entry.claim_id for root in sorted(reached) for entry, _ in work.on_subject(root, relation_type))
    retarget(
        work,
        [
            claim_id
            for claim_id in mentioned
            if claim_id in ties or _lost_row(work, claim_id, old)
            if claim_id not in grouped
        ],
        None,
    )
    for row_id, before in old.items():
        if row_id not in step.restated:
            row = fitted_relation(work, before, ()).model_copy(update={"status": "retracted", "version": step.version})
            work.put_relation(row)
            reason = "its evidence no longer stands"
            yield DecisionMade(
                kind=DecisionKind.RETRACT, reason=reason, relation_id=row_id, rows=Rows(relations=(row,))
            )
        else:
            work.forget(row_id)


def _lost_row(work: Workspace, claim_id: str, retracted: dict[str, RelationRow]) -> bool:
    return work.placements[claim_id].target_id in retracted


def _key(members: Iterable[MemberRow]) -> str:
    return " ".join(sorted({f"{member.entity_id}:{member.role}" for member in members}))


def _row(row_id: str, relation_type: str, group: Group, before: RelationRow | None, step: Step) -> RelationRow:
    holding = [tie for tie in group.ties if tie.claim.reading not in (Reading.ENDED, Reading.DENIED)] or group.ties
    return RelationRow(
        version=before.version if before else step.version,
        relation_id=row_id,
        relation_type=relation_type,
        members=group.members,
        source=best_source([tie.entry for tie in holding]),
        confidence=confidence_of([(tie.entry, tie.claim.confidence, tie.claim.quote) for tie in holding]),
        metadata={key: value for tie in group.ties for key, value in (tie.claim.metadata or {}).items()} or None,
    )


def _why(before: RelationRow | None, row: RelationRow, new_evidence: bool) -> tuple[DecisionKind, str]:
    def leavers(relation: RelationRow) -> int:
        return sum(member.valid_until is not None for member in relation.members)

    if before is None:
        return DecisionKind.CREATE, "a new relation"
    if not new_evidence:
        return DecisionKind.RESTATE, "its evidence or its members changed"
    if leavers(row) > leavers(before):
        return DecisionKind.END, "a member left"
    if row.members != before.members:
        return DecisionKind.ENRICH, "more is known of its members"
    return DecisionKind.CONFIRM, "the same relation, from new evidence"
