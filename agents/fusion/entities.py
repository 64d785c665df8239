"""An entity's row as the sum of its mentions, and the links that merge entities."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

from retold.agents import names
from retold.agents.fusion import keys, reviews
from retold.agents.fusion.state import Entry, mentions_of
from retold.agents.fusion.workspace import Workspace
from retold.agents.values import tidy
from retold.schemas.claims import PERSON, Mention, NameClaim, RelationClaim
from retold.schemas.rows import EntityRow, Placement, ReviewKind

UNNAMED = "unnamed"
_STATUS_ORDER = ("gone", "pending", "active")
_SMALL_GROUP = 20  # in a larger group, being a member says little about whom a first name means


def blank(entity_id: str, kind: str) -> EntityRow:
    return EntityRow(entity_id=entity_id, root_id=entity_id, name=UNNAMED, kind=kind, status="gone")


def absorb(work: Workspace, row: EntityRow, mention: Mention, entry: Entry, anchor_id: str | None) -> EntityRow:
    """The row with what this mention adds, or the very same row if it adds nothing."""
    confirmed = entry.origin.kind == "manual" and isinstance(entry.item, NameClaim)
    sure = mention.id or confirmed or row.kind != PERSON or entry.origin.kind == "imported"
    handle = mention.handle.lstrip("@") if mention.handle else None
    given = [tidy(name) for name in (mention.name, *mention.aliases) if name and name.strip()]
    changes: dict[str, object] = {
        "status": "active" if sure or row.status == "active" else "pending",
        "producer_id": row.producer_id or mention.id,
        "gender": row.gender or mention.gender or (mention.via and names.gender_of_label(mention.via.label)),
        "handles": _with(row.handles, [handle] if handle else []),
        "aliases": _with(row.aliases, given),
        "scopes": _with(row.scopes, _scopes(work, row, mention, entry, anchor_id)),
    }
    name, rank = _naming(work, row, mention, entry, anchor_id)
    if name and (rank, name) > (row.name_rank, row.name) and (name != row.name or _is_news(row, rank, entry)):
        changes |= {"name": name, "name_rank": rank}
        if mention.id and entry.origin.statement_id and mention.kind != PERSON:
            changes["kind"] = mention.kind
    if all(getattr(row, field) == value for field, value in changes.items()):
        return row
    return row.model_copy(update=changes)


def _is_news(row: EntityRow, rank: str, entry: Entry) -> bool:
    """A sender's every message repeats their name, which is not worth a new version of the row."""
    return rank[0] != row.name_rank[:1] or entry.origin.run is None


def _with(known: tuple[str, ...], more: Iterable[str]) -> tuple[str, ...]:
    new = [item for item in more if item not in known]
    return tuple(sorted({*known, *new})) if new else known


def _naming(
    work: Workspace, row: EntityRow, mention: Mention, entry: Entry, anchor_id: str | None
) -> tuple[str | None, str]:
    """The name that a mention offers, and its authority. Ranks are stored, so their form is fixed."""
    origin, name = entry.origin, tidy(mention.name or "")
    if not name:
        anchor = work.entity(anchor_id) if anchor_id else None
        if mention.via and anchor:
            return f"{mention.via.label} ({anchor.name})", "0"
        return mention.handle or mention.id, "1"
    if origin.kind == "manual" and isinstance(entry.item, NameClaim):
        return name, f"5{origin.said_at.astimezone(UTC).isoformat()}"
    if mention.id:
        themselves = origin.speaker_id == row.entity_id or origin.statement_id
        return name, f"{4 if themselves else 3}{origin.said_at.astimezone(UTC).isoformat()}"
    cased = not (name.islower() or name.isupper())
    return name, f"2{min(len(name.split()), 9)}{cased:d}{min(len(name), 999):03}"


def _scopes(work: Workspace, row: EntityRow, mention: Mention, entry: Entry, anchor_id: str | None) -> list[str]:
    origin, scopes = entry.origin, []
    if row.kind != PERSON:
        return []
    if origin.chat and origin.speaker_id:
        if mention.id and (origin.speaker_id == row.entity_id or not origin.forwarded):
            scopes.append(keys.scope(keys.PRESENT, origin.chat))
        else:
            scopes += [keys.scope(keys.NAMED_IN, origin.chat), keys.scope(keys.NAMED_BY, origin.speaker_id)]
    if mention.via and anchor_id:
        scopes += [keys.via_scope(anchor_id, mention.via), keys.scope(keys.RELATED_TO, anchor_id)]
        kind = work.ontology.relations.get(mention.via.relation_type or "")
        if kind and kind.family:
            scopes.append(keys.FAMILY)
        if kind and not kind.definite and not mention.name:
            scopes.append(keys.scope(keys.SAME_DAY, str(origin.said_at.date())))
    return scopes


def relate(row: EntityRow, claim: RelationClaim, members: tuple[str | None, ...]) -> EntityRow:
    """The row with what its place in a relation says of it."""
    members = members[: len(claim.members)]
    if row.kind != PERSON or row.entity_id not in members or len(members) > _SMALL_GROUP:
        return row
    label = claim.members[members.index(row.entity_id)].label
    gender = row.gender or (names.gender_of_label(label) if label else None)
    others = (keys.scope(keys.RELATED_TO, member) for member in members if member and member != row.entity_id)
    scopes = _with(row.scopes, others)
    if (gender, scopes) == (row.gender, row.scopes):
        return row
    return row.model_copy(update={"gender": gender, "scopes": scopes})


def placed_mentions(work: Workspace, entry: Entry, placement: Placement) -> Iterator[tuple[Mention, str, str | None]]:
    """Each resolved mention of a claim, with its entity and its anchor: in "my wife", the speaker."""
    assert entry.claim
    placed = dict(zip(mentions_of(entry.claim, work.ontology), placement.entities, strict=False))
    for mention, entity_id in placed.items():
        if mention and entity_id:
            yield mention, entity_id, placed.get(mention.via.of) if mention.via else None


def recomputed(work: Workspace, row: EntityRow) -> EntityRow:
    """The row made again from its live claims alone. It is `gone`, and nameless, if there are none."""
    links = {"root_id": row.root_id, "merged_into": row.merged_into, "distinct_from": row.distinct_from}
    fresh = blank(row.entity_id, row.kind).model_copy(update=links | {"version": row.version})
    for entry, placement in work.mentioning(row.entity_id):
        for mention, entity_id, anchor_id in placed_mentions(work, entry, placement):
            if entity_id == row.entity_id:
                fresh = absorb(work, fresh, mention, entry, anchor_id)
        if isinstance(entry.claim, RelationClaim):
            fresh = relate(fresh, entry.claim, placement.entities)
    return fresh


def merge(work: Workspace, entity_id: str, into: str, reason: str) -> None:
    """Makes the first entity, with all that is merged with it, a child of the second."""
    if work.root(entity_id) == work.root(into):
        return
    top, root = work.entities[work.root(entity_id)], work.root(into)
    work.put_entity(top.model_copy(update={"merged_into": into}), reason)
    _reroot(work, set(work.cluster(entity_id)), root, reason)
    work.to_recheck[root] = None


def part(work: Workspace, one: str, other: str, reason: str) -> None:
    """Keeps two entities apart. If they are merged, the lower one leaves with its descendants."""
    for entity_id, stranger in ((one, other), (other, one)):
        row = work.entities[entity_id]
        work.put_entity(row.model_copy(update={"distinct_from": _with(row.distinct_from, [stranger])}), reason)
    if work.root(one) == work.root(other):
        detach(work, other if one in _ancestors(work, other) else one, reason)


def detach(work: Workspace, entity_id: str, reason: str) -> None:
    old_root = work.root(entity_id)
    leaving = {member for member in work.cluster(entity_id) if entity_id in _ancestors(work, member)}
    work.put_entity(work.entities[entity_id].model_copy(update={"merged_into": None}), reason)
    _reroot(work, leaving, entity_id, reason)
    work.to_recheck.update({old_root: None, entity_id: None})


def _ancestors(work: Workspace, entity_id: str) -> list[str]:
    """The entity, then each one that it is merged into."""
    line = [entity_id]
    while (row := work.entity(line[-1])) and row.merged_into:
        line.append(row.merged_into)
    return line


def _reroot(work: Workspace, members: set[str], root: str, reason: str) -> None:
    work.load_mentions(members)
    for member in sorted(members):
        for _, placement in work.mentioning(member):
            # The old root's too: until now it held the rows of those who leave it.
            identities = filter(None, placement.entities if placement.topic else ())
            subjects = [(one, placement.topic) for identity in identities for one in (identity, work.root(identity))]
            work.load_subjects(subjects)
            work.dirty.update(dict.fromkeys(subjects))
    for member in sorted(members):
        work.put_entity(work.entities[member].model_copy(update={"root_id": root}), reason)


def recheck(work: Workspace, now: datetime, *, promoting: bool = False) -> None:
    """For entities that lost claims or were merged: drops names that nothing supports, and hides the unmentioned."""
    work.load_entities(work.to_recheck)
    doubted = [entity_id for entity_id in work.to_recheck if entity_id in work.entities]
    work.to_recheck.clear()
    roots = list(dict.fromkeys(work.root(entity_id) for entity_id in doubted))
    work.load_mentions([*doubted, *roots])
    for entity_id in dict.fromkeys([*doubted, *roots]):
        row = work.entities[entity_id]
        fresh = recomputed(work, row)
        if fresh.status == "gone":
            # Its names are kept, so that it is found again with its merges if a later claim mentions it.
            fresh = row.model_copy(update={"status": "gone"})
            if promoting and row.status != "gone" and len(work.cluster(entity_id)) > 1:
                kind = ReviewKind.UNPLACED_VERDICT
                reviews.ask(work, kind, [entity_id], now, entity_id=row.root_id, candidate_ids=(entity_id,))
        if entity_id in roots:
            others = (work.entities[member].status for member in work.cluster(entity_id) - {entity_id})
            fresh = fresh.model_copy(update={"status": max([fresh.status, *others], key=_STATUS_ORDER.index)})
        if fresh != row:
            work.put_entity(fresh, "its claims changed")
    for root in roots:  # a root comes before some of its members in the loop above
        row = work.entities[root]
        if row.status != "gone" and not any(work.mentioning(member) for member in work.cluster(root)):
            work.put_entity(row.model_copy(update={"status": "gone"}), "its claims changed")
