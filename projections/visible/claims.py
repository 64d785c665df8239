"""Fusion's state as one person may see it: with only the claims that are visible to them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from retold.agents.extraction.window import UNSHARED_CHATS
from retold.agents.fusion.state import Entry, Position, StoredClaim, Subject
from retold.projections.db.database import Connection
from retold.projections.facts.fusion_state import ITEM_TYPES, StoredState
from retold.projections.visible.bounds import Visibility
from retold.schemas.claims import Claim, FactClaim, Mention, Reading, RelationClaim
from retold.schemas.events.claims import Origin
from retold.schemas.rows import Placement

STORED_CLAIM = "c.claim_id, c.seq, c.type, c.origin::text, c.item::text, to_json(p)::text"
"""The columns that `stored_claims_of` takes."""


def live_claims(mentions: str) -> str:
    """A FROM and WHERE for the live claims `c`, with placements `p`, behind the rows of `mentions` that fit."""
    return f"""(SELECT * FROM mentions WHERE space = %(space)s AND {mentions} OFFSET 0) n,
        LATERAL (SELECT * FROM placements WHERE space = n.space AND claim_id = n.claim_id OFFSET 0) p,
        LATERAL (SELECT * FROM claims WHERE space = n.space AND claim_id = n.claim_id OFFSET 0) c
        WHERE p.live AND p.topic = n.topic AND n.entity_id = ANY (p.entities)"""


def stored_claims_of(claim_id: str, seq: int, kind: str, origin: str, item: str, placement: str) -> StoredClaim:
    entry = Entry(claim_id, seq, Origin.model_validate_json(origin), ITEM_TYPES[kind].model_validate_json(item))
    return StoredClaim(entry, Placement.model_validate_json(placement))


def is_looked_up(mention: Mention, origin: Origin) -> bool:
    """Whether its name was copied from the memory or from a list of strangers, and is not the source's own word."""
    if mention.id:
        return origin.chat in UNSHARED_CHATS and not (origin.sighting or origin.forwarded)
    return mention.entity_id is not None


class VisibleState(StoredState):
    """The stored rows come through as they are, for their ids: settle a subject before reading any of its rows."""

    def __init__(self, connection: Connection, position: Position, visibility: Visibility) -> None:
        super().__init__(connection, position)
        self._visibility = visibility
        self.loaded: dict[str, list[StoredClaim]] = defaultdict(list)  # by each identity that they mention

    def on_subjects(self, subjects: Collection[Subject]) -> Sequence[StoredClaim]:
        query = f"""SELECT found.* FROM unnest(%(ids)s::text[], %(topics)s::text[]) AS s (id, topic), LATERAL (
                        SELECT {self._visibility.claim} AS is_visible, {STORED_CLAIM}
                        FROM {live_claims("entity_id = s.id AND topic = s.topic")} OFFSET 0) found
                    WHERE is_visible OR origin::json ->> 'kind' = 'manual'"""
        asked = {"ids": [entity_id for entity_id, _ in subjects], "topics": [topic for _, topic in subjects]}
        rows = self._connection.execute(query, self._visibility.parameters | asked).fetchall()
        found = [stored_claims_of(*row) for is_visible, *row in rows if is_visible]
        verdicts = (_on_visible_evidence(stored_claims_of(*row), found) for is_visible, *row in rows if not is_visible)
        for filed in found:
            for entity_id in filter(None, filed.placement.entities if filed.placement else ()):
                self.loaded[entity_id].append(filed)
        return [_without_looked_up_names(filed) for filed in (*found, *filter(None, verdicts))]

    def in_item_groups(self, groups: Collection[str]) -> Sequence[StoredClaim]:
        """An operator's word on an item repeats only its opening, which it cites."""
        query = f"""SELECT {self._visibility.claim}, {STORED_CLAIM} FROM unnest(%(groups)s::text[]) AS s (id),
                    LATERAL (SELECT * FROM claims WHERE space = %(space)s AND item_group = s.id OFFSET 0) c,
                    LATERAL (SELECT * FROM placements WHERE space = c.space AND claim_id = c.claim_id OFFSET 0) p
                    WHERE p.live"""
        rows = self._connection.execute(query, self._visibility.parameters | {"groups": list(groups)})
        found = [(is_visible, stored_claims_of(*row)) for is_visible, *row in rows]
        seen = {filed.entry.origin.source for is_visible, filed in found if is_visible}
        return [filed for is_visible, filed in found if is_visible or not seen.isdisjoint(filed.entry.origin.cites)]


def _without_looked_up_names(filed: StoredClaim) -> StoredClaim:
    """An employer's name becomes a fact's value."""
    entry, claim = filed.entry, filed.entry.claim
    if not (isinstance(claim, RelationClaim) and any(member.entity.entity_id for member in claim.members)):
        return filed
    members = tuple(
        member.model_copy(update={"entity": member.entity.model_copy(update={"name": None})})
        if member.entity.entity_id
        else member
        for member in claim.members
    )
    return filed._replace(entry=replace(entry, item=claim.model_copy(update={"members": members})))


def _on_visible_evidence(verdict: StoredClaim, visible: Iterable[StoredClaim]) -> StoredClaim | None:
    """An operator confirmed or ended a row that hidden words had a part in. It applies to what can be seen of it."""
    entry, placement = verdict
    assert entry.claim and placement
    cited = [
        (other, placed)
        for other, placed in visible
        if placed and other.origin.source in entry.origin.cites and placed.target_id in (placement.target_id, None)
        if placed.topic == placement.topic and (placed.target_id or getattr(entry.claim, "replaces", None))
        if getattr(other.claim, "reading", None) not in (Reading.ENDED, Reading.DENIED)
    ]
    if not cited:
        return None
    evidence, placed = max(cited, key=lambda pair: pair[0].order)
    claim = _restated(evidence.claim, placed, entry.claim, placement)
    if claim is None:
        return None
    return StoredClaim(replace(entry, item=claim), placed.model_copy(update={"claim_id": entry.claim_id}))


def _restated(evidence: Claim | None, placed: Placement, verdict: Claim, verdict_placed: Placement) -> Claim | None:
    """The verdict, in the words of one piece of evidence."""
    changes = {"reading": getattr(verdict, "reading", Reading.PLAIN), "confidence": 1, "quote": None}
    if isinstance(verdict, RelationClaim):
        ends = {one: member.valid_until for one, member in zip(verdict_placed.entities, verdict.members, strict=False)}
    else:
        ends = dict.fromkeys(placed.entities, getattr(verdict, "valid_until", None))
    if isinstance(verdict, FactClaim) and verdict.replaces:
        seen = getattr(evidence, "value", None)  # the operator's new value may be shown, and a hidden old one may not
        own = {"value": seen} if verdict.value == verdict.replaces else {}
        start = {"valid_from": getattr(evidence, "valid_from", None), "replaces": seen}
        return verdict.model_copy(update=own | start) if seen else None
    if isinstance(evidence, FactClaim):
        dates = {"valid_from": None, "valid_until": ends.get(placed.entities[0]), "replaces": None}
        return evidence.model_copy(update=changes | dates)
    if not isinstance(evidence, RelationClaim) or (any(ends.values()) and not any(map(ends.get, placed.entities))):
        return None  # the member who left is not among those who can be seen
    members = tuple(
        member.model_copy(update={"valid_from": None, "valid_until": ends.get(one)})
        for one, member in zip(placed.entities, evidence.members, strict=False)
    )
    return evidence.model_copy(update=changes | {"members": members})
