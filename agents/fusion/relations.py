"""Relations: groups their claims, which gives the same in any order, and decides on each difference from before."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from retold.agents.fusion.assertion import GUESS, best_source, confidence_of
from retold.agents.fusion.outcome import Step, lasting_ids, retarget, take_placements
from retold.agents.fusion.sizes import fitted_relation
from retold.agents.fusion.state import Entry
from retold.agents.fusion.workspace import Workspace
from retold.schemas.claims import Member, Reading, RelationClaim
from retold.schemas.dates import Moment, Precision
from retold.schemas.events.decisions import DecisionKind, DecisionMade
from retold.schemas.ontology import RelationType
from retold.schemas.rows import MemberRow, RelationRow, Rows, period_of

_NEGATIVE = Reading.ENDED, Reading.DENIED


@dataclass(frozen=True, slots=True, eq=False)
class ResolvedClaim:
    """A relation claim once its members are known."""

    entry: Entry
    claim: RelationClaim
    members: dict[str, Member]  # by entity


@dataclass(slots=True, eq=False)
class Group:
    """A relation without its id. A member who left and came back has two periods."""

    claims: list[ResolvedClaim] = field(default_factory=list)
    periods: dict[str, list[MemberRow]] = field(default_factory=dict)

    @property
    def members(self) -> tuple[MemberRow, ...]:
        return tuple(period for entity_id in sorted(self.periods) for period in self.periods[entity_id])

    def present(self, at: datetime) -> dict[str, MemberRow]:
        last = {entity_id: periods[-1] for entity_id, periods in self.periods.items()}
        return {key: row for key, row in last.items() if not row.over_by(at)}


def groups(claims: Iterable[ResolvedClaim], kind: RelationType) -> list[Group]:
    found: list[Group] = []
    by_member: dict[str, list[Group]] = defaultdict(list)
    for resolved in _undenied(sorted(claims, key=lambda resolved: resolved.entry.order)):
        # A group that fits shares two members, so the member who is in most groups need not be asked.
        asked = sorted(resolved.members, key=lambda member: len(by_member[member]))[:-1]
        near = dict.fromkeys(group for entity_id in sorted(asked) for group in by_member[entity_id])
        fitting = [group for group in near if _fits(resolved, group, kind)]
        named = resolved.members.keys()
        group = max(fitting, key=lambda fit: (len(named & fit.periods), fit.claims[-1].entry.order), default=None)
        if group is None:
            if resolved.claim.reading is Reading.DENIED:
                continue
            found.append(group := Group())
        for entity_id in named - group.periods.keys():
            by_member[entity_id].append(group)
        _apply(resolved, group, kind)
    return found


def _undenied(claims: Sequence[ResolvedClaim]) -> list[ResolvedClaim]:
    """Drops what was read from a chat and then denied by its speaker or by one of its members.

    Also drops a guess that would end what a member had plainly said.
    """
    revoked: set[ResolvedClaim] = set()
    for index, denial in enumerate(claims):
        ends = denial.claim.reading in _NEGATIVE or any(member.valid_until for member in denial.claim.members)
        if ends and _is_guess(denial) and any(_is_firm_on(earlier, denial) for earlier in claims[:index]):
            revoked.add(denial)
        elif denial.claim.reading is Reading.DENIED:
            speaker = denial.entry.origin.speaker_id
            revoked.update(
                resolved
                for resolved in claims[:index]
                if resolved.entry.origin.kind == "extracted"
                and resolved.members.keys() == denial.members.keys()
                and resolved.entry.origin.speaker_id not in resolved.members
                and (speaker in resolved.members or speaker == resolved.entry.origin.speaker_id)
            )
    return [resolved for resolved in claims if resolved not in revoked]


def _is_guess(resolved: ResolvedClaim) -> bool:
    return resolved.entry.origin.kind == "extracted" and resolved.claim.confidence <= GUESS


def _is_firm_on(resolved: ResolvedClaim, guess: ResolvedClaim) -> bool:
    origin = resolved.entry.origin
    own = origin.kind != "extracted" or origin.speaker_id in resolved.members
    return own and not _is_guess(resolved) and len(resolved.members.keys() & guess.members.keys()) > 1


def _fits(resolved: ResolvedClaim, group: Group, kind: RelationType) -> bool:
    known, named = group.periods.keys(), resolved.members.keys()
    shared = known & named
    if len(shared) < 2 or len(known | named) > max(kind.max_members, len(known)):
        return False
    if kind.max_members == 2:
        return all(group.periods[member][-1].role == resolved.members[member].role for member in shared)
    if shared in (known, named):
        return True
    leads = {member for member in known if group.periods[member][-1].role == kind.anchor}
    new_leads = {member for member in named if resolved.members[member].role == kind.anchor}
    if leads and new_leads and not (leads | new_leads) & shared:
        return False
    return 2 * len(shared) > min(len(known), len(named))


def _apply(resolved: ResolvedClaim, group: Group, kind: RelationType) -> None:
    group.claims.append(resolved)
    said_at = resolved.entry.origin.said_at
    said = Moment.observed(said_at)
    ended = resolved.claim.reading in _NEGATIVE
    ends = {key: Moment.of(m.valid_until, said_at) for key, m in resolved.members.items() if m.valid_until}
    if ended and not ends:
        # Someone who leaves a larger group is named with one who stays, so only the speaker can be meant.
        speaker = resolved.entry.origin.speaker_id
        part = len(resolved.members) < len(group.periods) and speaker in resolved.members
        ends = dict.fromkeys([speaker] if part and speaker else resolved.members, said)
    if ends and kind.max_members == 2 and resolved.entry.origin.kind != "imported":
        ends = dict.fromkeys(resolved.members, min(ends.values())) | ends
    for entity_id, member in resolved.members.items():
        periods = group.periods.setdefault(entity_id, [])
        start, end = Moment.of(member.valid_from, said_at) if member.valid_from else None, ends.get(entity_id)
        left = periods[-1].valid_until if periods else None
        back = left is not None and not ended and (start or said).at >= left and not (end and start is None)
        if back or not periods:
            periods.append(MemberRow(entity_id=entity_id, role=member.role, **period_of(said, None)))
        keep_end = end is said and left is not None and left <= said.at
        periods[-1] = _updated(periods[-1], member, start, None if keep_end else end)


def _updated(period: MemberRow, member: Member, start: Moment | None, end: Moment | None) -> MemberRow:
    changes: dict[str, object] = {"role": member.role, "label": member.label or period.label}
    if member.properties:
        changes["properties"] = (period.properties or {}) | member.properties
    start, end = start or period.start, end or period.end
    if end and end.at < start.at:
        if start.precision is Precision.OBSERVED:
            start = Moment(end.at, Precision.OBSERVED)
        else:
            end = start
    return period.model_copy(update=changes | period_of(start, end))


def resolved_claims(work: Workspace, root: str, relation_type: str) -> list[ResolvedClaim]:
    """The entity's claims of this type whose members are all known, and are at least two."""
    claims = []
    for entry, placement in work.on_subject(root, relation_type):
        claim = entry.claim
        if isinstance(claim, RelationClaim) and all(placed := placement.entities[: len(claim.members)]):
            members = dict(zip(map(work.root, filter(None, placed)), claim.members, strict=True))
            if root in members and len(members) > 1:
                claims.append(ResolvedClaim(entry, claim, members))
    return claims


def settle_relations(work: Workspace, step: Step, relation_type: str, roots: Iterable[str]) -> Iterator[DecisionMade]:
    kind = work.ontology.relations[relation_type]
    claims: dict[str, ResolvedClaim] = {}
    reached, frontier = set(roots), set(roots)
    while frontier:  # a pair stands alone, but larger groups hang together through shared members
        work.load_subjects((root, relation_type) for root in sorted(frontier))
        for root in frontier:
            claims |= {resolved.entry.claim_id: resolved for resolved in resolved_claims(work, root, relation_type)}
        members = {member for resolved in claims.values() for member in resolved.members}
        frontier = members - reached if kind.max_members > 2 else set()
        reached |= frontier

    old = {row.relation_id: row for root in sorted(reached) for row in work.relations_on(root, relation_type)}
    found = groups(claims.values(), kind)
    supports = [(_key(group.members), [resolved.entry.claim_id for resolved in group.claims]) for group in found]
    row_ids = lasting_ids(work, step, supports, {row_id: _key(row.members) for row_id, row in old.items()})

    for group, (_, claim_ids), row_id in zip(found, supports, row_ids, strict=True):
        before = old.pop(row_id, None)
        moved = retarget(work, claim_ids, row_id)
        new = _row(row_id, relation_type, group, before, step)
        row = step.changed(row_id, before, fitted_relation(work, new, (resolved.entry for resolved in group.claims)))
        if row:
            work.put_relation(row)
        if row or moved:
            decision, reason = _why(before, work.relations[row_id], bool(moved))
            rows = Rows(relations=(work.relations[row_id],), placements=take_placements(work, step, moved))
            claim_id = moved[-1] if moved else None
            yield DecisionMade(kind=decision, reason=reason, relation_id=row_id, claim_id=claim_id, rows=rows)

    grouped = {claim_id for _, claim_ids in supports for claim_id in claim_ids}
    placements = (placement for root in sorted(reached) for _, placement in work.on_subject(root, relation_type))
    affected = (placed.claim_id for placed in placements if placed.claim_id in claims or placed.target_id in old)
    retarget(work, [claim_id for claim_id in affected if claim_id not in grouped], None)
    for row_id, before in old.items():
        if row_id in step.restated:
            work.forget(row_id)
            continue
        row = fitted_relation(work, before, ()).model_copy(update={"status": "retracted", "version": step.version})
        work.put_relation(row)
        reason = "its evidence no longer stands"
        yield DecisionMade(kind=DecisionKind.RETRACT, reason=reason, relation_id=row_id, rows=Rows(relations=(row,)))


def _key(members: Iterable[MemberRow]) -> str:
    return " ".join(sorted({f"{member.entity_id}:{member.role}" for member in members}))


def _row(row_id: str, relation_type: str, group: Group, before: RelationRow | None, step: Step) -> RelationRow:
    holding = [resolved for resolved in group.claims if resolved.claim.reading not in _NEGATIVE] or group.claims
    witnessed = [(resolved.entry, resolved.claim.confidence, resolved.claim.quote) for resolved in holding]
    given = (resolved.claim.metadata or {} for resolved in group.claims)
    return RelationRow(
        version=before.version if before else step.version,
        relation_id=row_id,
        relation_type=relation_type,
        members=group.members,
        source=best_source([resolved.entry for resolved in holding]),
        confidence=confidence_of(witnessed),
        metadata={key: value for metadata in given for key, value in metadata.items()} or None,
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
