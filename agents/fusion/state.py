"""What fusion knows of one space before a batch, and the protocol through which it reads it."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol

from retold.agents.values import item_key, value_key
from retold.schemas import ids
from retold.schemas.claims import Claim, FactClaim, ItemClaim, Mention, NameClaim, Reading, RelationClaim
from retold.schemas.events.claims import BLANK, ClaimsMade, Origin, SourceWithdrawn, VerdictGiven
from retold.schemas.events.envelope import Event
from retold.schemas.ontology import Ontology, Rule
from retold.schemas.rows import EntityRow, FactRow, ItemRow, Placement, RelationRow, ReviewRow
from retold.schemas.verdicts import Assignment, Rejection

_ERASED_KEY = re.compile(rf"{re.escape(BLANK)} ([0-9a-f]{{24}})")

Ruling = SourceWithdrawn | Rejection | Assignment
Subject = tuple[str, str]
"""An entity's id, and a predicate or a relation type."""
ANY_VALUE = ""
"""In the place of a value group, for a claim that may bear on any value."""


@dataclass(frozen=True, slots=True)
class Entry:
    """What is stored for a source: a claim, a reading that found none, a withdrawal or a verdict."""

    claim_id: str
    seq: int
    origin: Origin
    item: Claim | Ruling | None

    @property
    def claim(self) -> Claim | None:
        return self.item if isinstance(self.item, Claim) else None

    @property
    def order(self) -> tuple[datetime, str, int, str, str]:
        """Time said, chat, then message id. The id's length puts 9 before 10."""
        origin = self.origin
        name = origin.message_id or origin.statement_id or ""
        return origin.said_at, origin.chat or "", len(name), name, self.claim_id


def entries_of(event: Event) -> list[Entry]:
    match event.data:
        case ClaimsMade(origin=origin) as made:
            items: Sequence[tuple[int, Claim | None]] = made.numbered() or [(0, None)]
            return [Entry(f"{event.id}.{n}", event.seq, origin, item) for n, item in items]
        case SourceWithdrawn(source=source) as withdrawal:
            return [Entry(event.id, event.seq, Origin(source=source, kind="manual", said_at=event.time), withdrawal)]
        case VerdictGiven(verdict=Rejection() | Assignment() as verdict):
            origin = Origin(source=verdict.anchor.source, kind="manual", said_at=event.time)
            return [Entry(event.id, event.seq, origin, verdict)]
    return []


def mentions_of(claim: Claim, ontology: Ontology) -> list[Mention | None]:
    """A claim's mentions, in the order of `Placement.entities`. A fact's second one is its value."""
    match claim:
        case FactClaim(subject=subject, value=value):
            predicate = ontology.predicates.get(claim.predicate)
            kind = predicate.value_kind if predicate and value else None
            mentions = [subject, Mention(name=value, kind=kind) if kind else None]
        case RelationClaim():
            mentions = [member.entity for member in claim.members]
        case ItemClaim():
            mentions = [claim.subject, *claim.parties.values()]
        case NameClaim():
            mentions = [claim.subject]
    for mention in mentions:  # grows as it goes, to reach "my wife's brother"
        if mention and mention.via:
            mentions.append(mention.via.of)
    return mentions


def predicate_of(claim: Claim, ontology: Ontology) -> str:
    """The predicate or the relation type under which the claim is fused. Stored events call it `topic`."""
    match claim:
        case FactClaim() | ItemClaim():
            return claim.predicate
        case RelationClaim():
            return ontology.mirrored_by(claim.relation_type) or claim.relation_type
    return ""


def identity_of(space: str, mention: Mention) -> str | None:
    """The entity's id, where the mention alone gives it."""
    return ids.entity_id(space, mention.id) if mention.id else mention.entity_id


def has_value_groups(ontology: Ontology, predicate: str) -> bool:
    """Not where two wordings may turn out to be one value: a phone number, or the name of an entity."""
    definition = ontology.predicates.get(predicate)
    if definition is None or definition.value_kind:
        return False
    return definition.rule is Rule.MANY and definition.format in ("text", "email")


def value_group_of(space: str, claim: Claim | None, ontology: Ontology) -> str | None:
    """Groups the claims on a predicate with many values by value, so that a new claim costs the same however many.

    Plain, undated claims of different values have no bearing on each other. While a timeline holds no other kind,
    a group computed alone gives just what the whole would. An ending, a correction or a date is in no group.
    """
    if not (isinstance(claim, FactClaim) and has_value_groups(ontology, claim.predicate)):
        return None
    if claim.reading not in (Reading.PLAIN, Reading.ALSO) or claim.valid_from or claim.valid_until:
        return None
    # Short, since values that share a group are only computed together.
    return ids.digest(space, "strand", value_key(claim.value))[:6]


def item_group_of(space: str, entry: Entry) -> str | None:
    """Item claims are fused in groups: those of one key, or else those on the items that one source opened."""
    if not isinstance(claim := entry.item, ItemClaim):
        return None
    if claim.key and not claim.opened_in:
        if erased := _ERASED_KEY.fullmatch(claim.key):
            return erased[1]
        return ids.digest(space, "item key", claim.predicate, item_key(claim.key))
    return claim.opened_in or entry.origin.source


def holder_of(space: str, entry: Entry) -> str | None:
    """Of a claim that opens an item: its speaker, or whom a producer says it is about."""
    if not isinstance(claim := entry.item, ItemClaim) or claim.opened_in:
        return None
    return entry.origin.speaker_id or identity_of(space, claim.subject)


def erased_key(space: str, entry: Entry) -> str:
    """What stands for an item's key that named an erased entity. It keeps the claim on its item."""
    return f"{BLANK} {item_group_of(space, entry)}"


def mirror_id(space: str, fact_id: str) -> str:
    """The id of the relation that mirrors a fact."""
    return ids.digest(space, "mirror", fact_id)


class StoredClaim(NamedTuple):
    entry: Entry
    placement: Placement | None


@dataclass(frozen=True, slots=True)
class Position:
    """How far fusion has come in a space, and the settings that held there."""

    space: str
    through_seq: int
    version: int
    chain: tuple[str, ...]
    ontology: Ontology
    shared_ontology: Ontology  # what holds once the space is erased


class State(Protocol):
    """Keyed reads of the space as it was at `Position`. None of them scans it, except the last two."""

    def of_sources(self, sources: Collection[str]) -> Sequence[StoredClaim]: ...
    def on_subjects(self, subjects: Collection[Subject]) -> Sequence[StoredClaim]:
        """The live claims that mention the entity under the predicate."""

    def in_value_groups(self, value_groups: Collection[tuple[str, str, str]]) -> Sequence[StoredClaim]:
        """Those among them that are in the value group, for each (entity, predicate, value group)."""

    def in_item_groups(self, groups: Collection[str]) -> Sequence[StoredClaim]: ...
    def items(self, groups: Collection[str]) -> Sequence[ItemRow]:
        """The states of these groups' items that are not retracted."""

    def mentioning(self, entity_ids: Collection[str]) -> Sequence[StoredClaim]:
        """The live claims that mention these entities."""

    def entities(self, entity_ids: Collection[str]) -> Sequence[EntityRow]:
        """These, and all that they are merged with."""

    def by_keys(self, keys: Collection[str], scopes: Collection[str] | None) -> Sequence[str]:
        """Ids of entities with one of the keys and one of the scopes. With no scopes, a few dozen a key."""

    def facts(self, subjects: Collection[Subject]) -> Sequence[FactRow]:
        """Those that are not retracted."""

    def facts_by_id(self, fact_ids: Collection[str]) -> Sequence[FactRow]: ...
    def relations(self, subjects: Collection[Subject]) -> Sequence[RelationRow]: ...
    def mirrors(self, fact_ids: Collection[str]) -> Sequence[RelationRow]: ...
    def reviews(self, review_ids: Collection[str], entity_ids: Collection[str]) -> Sequence[ReviewRow]: ...
    def rows(self, row_ids: Collection[str]) -> Mapping[str, FactRow | RelationRow]: ...
    def sources_read_by(self, runs: Collection[str]) -> Sequence[str]: ...
    def subjects_under(self, predicates: Collection[str]) -> Sequence[Subject]: ...
