"""The relations of one type among some entities: a function of the set of their claims."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from retold.agents.fusion.state import Entry
from retold.schemas.claims import Member, Reading, RelationClaim
from retold.schemas.dates import Moment, Precision
from retold.schemas.ontology import RelationType
from retold.schemas.rows import MemberRow


@dataclass(frozen=True, slots=True, eq=False)
class Tie:
    """A relation claim once its members are known."""

    entry: Entry
    claim: RelationClaim
    members: dict[str, Member]  # by entity


@dataclass(slots=True, eq=False)
class Group:
    """A relation without its id. A member who left and came back has two stints."""

    ties: list[Tie] = field(default_factory=list)
    stints: dict[str, list[MemberRow]] = field(default_factory=dict)

    @property
    def members(self) -> tuple[MemberRow, ...]:
        return tuple(stint for entity_id in sorted(self.stints) for stint in self.stints[entity_id])

    def present(self, at: datetime) -> dict[str, MemberRow]:
        last = {entity_id: stints[-1] for entity_id, stints in self.stints.items()}
        return {key: row for key, row in last.items() if row.valid_until is None or row.valid_until > at}


def groups(ties: Iterable[Tie], kind: RelationType) -> list[Group]:
    found: list[Group] = []
    by_member: dict[str, list[Group]] = defaultdict(list)
    for tie in _undenied(sorted(ties, key=lambda tie: tie.entry.order)):
        # A group that fits shares two members, so the member who is in most groups need not be asked.
        asked = sorted(tie.members, key=lambda member: len(by_member[member]))[:-1]
        near = dict.fromkeys(group for entity_id in sorted(asked) for group in by_member[entity_id])
        fitting = [group for group in near if _fits(tie, group, kind)]
        group = max(fitting, key=lambda g: (len(tie.members.keys() & g.stints), g.ties[-1].entry.order), default=None)
        if group is None:
            if tie.claim.reading is Reading.DENIED:
                continue
            found.append(group := Group())
        for entity_id in tie.members.keys() - group.stints.keys():
            by_member[entity_id].append(group)
        _apply(tie, group, kind)
    return found


def _undenied(ties: Sequence[Tie]) -> list[Tie]:
    """Drops what was read from a chat and then denied by its speaker or by one of its members."""
    struck: set[Tie] = set()
    for index, denial in enumerate(ties):
        if denial.claim.reading is Reading.DENIED:
            speaker = denial.entry.origin.speaker_id
            struck.update(
                tie
                for tie in ties[:index]
                if tie.entry.origin.kind == "extracted"
                and tie.members.keys() == denial.members.keys()
                and tie.entry.origin.speaker_id not in tie.members
                and (speaker in tie.members or speaker == tie.entry.origin.speaker_id)
            )
    return [tie for tie in ties if tie not in struck]


def _fits(tie: Tie, group: Group, kind: RelationType) -> bool:
    known, named = group.stints.keys(), tie.members.keys()
    shared = known & named
    if len(shared) < 2 or len(known | named) > max(kind.max_members, len(known)):
        return False
    if kind.max_members == 2:
        return all(group.stints[member][-1].role == tie.members[member].role for member in shared)
    if shared in (known, named):
        return True
    leads = {member for member in known if group.stints[member][-1].role == kind.anchor}
    new_leads = {member for member in named if tie.members[member].role == kind.anchor}
    if leads and new_leads and not (leads | new_leads) & shared:
        return False
    return 2 * len(shared) > min(len(known), len(named))


def _apply(tie: Tie, group: Group, kind: RelationType) -> None:
    group.ties.append(tie)
    said = Moment.observed(tie.entry.origin.said_at)
    ended = tie.claim.reading in (Reading.ENDED, Reading.DENIED)
    ends = {key: Moment.of(member.valid_until) for key, member in tie.members.items() if member.valid_until}
    if ended and not ends:
        # Someone who leaves a larger group is named with one who stays, so only the speaker can be meant.
        speaker = tie.entry.origin.speaker_id
        part = len(tie.members) < len(group.stints) and speaker in tie.members
        ends = dict.fromkeys([speaker] if part and speaker else tie.members, said)
    if ends and kind.max_members == 2 and tie.entry.origin.kind != "imported":
        ends = dict.fromkeys(tie.members, min(ends.values())) | ends
    for entity_id, member in tie.members.items():
        stints = group.stints.setdefault(entity_id, [])
        start, end = Moment.of(member.valid_from) if member.valid_from else None, ends.get(entity_id)
        left = stints[-1].valid_until if stints else None
        back = left is not None and not ended and (start or said).at >= left and not (end and start is None)
        if back or not stints:
            stints.append(
                MemberRow(entity_id=entity_id, role=member.role, valid_from=said.at, from_precision=said.precision)
            )
        keep_end = end is said and left is not None and left <= said.at
        stints[-1] = _updated(stints[-1], member, start, None if keep_end else end)


def _updated(stint: MemberRow, member: Member, start: Moment | None, end: Moment | None) -> MemberRow:
    changes: dict[str, object] = {"role": member.role, "label": member.label or stint.label}
    if member.properties:
        changes["properties"] = (stint.properties or {}) | member.properties
    if start:
        changes |= {"valid_from": start.at, "from_precision": start.precision}
    if end:
        changes |= {"valid_until": end.at, "until_precision": end.precision}
    row = stint.model_copy(update=changes)
    if row.valid_until and row.valid_until < row.valid_from:
        observed = row.from_precision is Precision.OBSERVED
        return row.model_copy(update={"valid_from": row.valid_until} if observed else {"valid_until": row.valid_from})
    return row
