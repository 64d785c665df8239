"""Turns a person's decisions into events, and returns once they are logged and projected."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from retold.agents.fusion import decide as fusion
from retold.agents.fusion.standing import principals, value_of
from retold.agents.fusion.state import StoredClaim, item_group_of
from retold.agents.memory import KnownItem
from retold.agents.validation import validated
from retold.features.memory.consolidate import summarise_if_free
from retold.features.operation import Call
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection
from retold.projections.facts import claims, entities, reviews
from retold.projections.facts.fusion_state import StoredState, positions
from retold.projections.items.reading import ItemReader
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.claims import Claim, FactClaim, ItemClaim, Mention, NameClaim, Reading
from retold.schemas.errors import Conflict, InvalidInput, NotFound
from retold.schemas.events.claims import ClaimsMade, Origin, VerdictGiven
from retold.schemas.events.decisions import DecisionMade
from retold.schemas.events.envelope import Draft, Event
from retold.schemas.rows import EntityRow, FactRow, RelationRow
from retold.schemas.verdicts import Anchor, Rejection, SameAs, Verdict
from retold.streams.runtime.settle import settle_decisions
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.fusion import FUSION


class EventBuilder:
    """Turns what a person points at into events that anchor on what reprocessing leaves alone."""

    def __init__(self, connection: Connection, space: str, now: datetime) -> None:
        self.connection, self.space, self.now = connection, space, now
        self.state = claims.latest_state(connection, space)
        self.ontology = settings_of(connection, [space])[space].ontology

    def entity(self, name: str) -> EntityRow:
        return self.identity(entities.the_one(self.connection, self.space, name).entity_id)

    def identity(self, entity_id: str) -> EntityRow:
        return next(row for row in self.state.entities([entity_id]) if row.entity_id == entity_id)

    def row(self, row_id: str) -> FactRow | RelationRow:
        """A fact or a relation that stands. For an employment, its company fact."""
        row = self.state.rows([row_id]).get(row_id)
        if row is None or row.status == "retracted":
            raise NotFound(
                f"no fact or relation of the space {self.space!r} has the id {row_id!r}; "
                "see `retold show --ids` or the entity's profile"
            )
        return self.row(row.fact_id) if isinstance(row, RelationRow) and row.fact_id else row

    def item(self, item_id: str) -> KnownItem:
        """One that stands, in its latest state."""
        if not (history := ItemReader(self.connection, self.space).history(item_id)):
            raise NotFound(f"no item of the space {self.space!r} has the id {item_id!r}; see list_items")
        if ended := history[-1].ended:
            raise Conflict(f"that item has been {ended}, so it cannot be changed; state it anew")
        return history[-1]

    def evidence(self, row: FactRow | RelationRow | KnownItem) -> list[StoredClaim]:
        target_id = (
            row.item_id if isinstance(row, KnownItem) else row.fact_id if isinstance(row, FactRow) else row.relation_id
        )
        return self.state.claims(claims.supporting(self.connection, self.space, target_id))

    def follow_up(self, item: KnownItem, **changes: Any) -> ClaimsMade:
        """It names the item by its opening words, which a later run may number and type differently."""
        evidence = sorted(self.evidence(item), key=lambda stored: stored.entry.order)
        opening = next((one for one in evidence if not getattr(one.entry.claim, "opened_in", None)), evidence[0])
        said = opening.entry.claim
        assert isinstance(said, ItemClaim)
        claim = ItemClaim(
            subject=self.mention(item.entity_id),
            predicate=item.predicate,
            confidence=1,
            opened_in=item_group_of(self.space, opening.entry),
            ordinal=0 if said.key else said.ordinal,
            about=said.about or said.text,
            **changes,
        )
        # After all that is known of it, even if a producer's clock ran ahead.
        return self.manual(claim, [opening], max(self.now, evidence[-1].entry.origin.said_at + timedelta.resolution))

    def mention(self, entity_id: str) -> Mention:
        """With the name, which the entity keeps if a later run stops mentioning it."""
        row = self.identity(entity_id)
        return Mention(entity_id=entity_id, name=row.name if row.name in row.aliases else None, kind=row.kind)

    def manual(self, claim: Claim, about: Sequence[StoredClaim] = (), said_at: datetime | None = None) -> ClaimsMade:
        cites = tuple(sorted({source for entry, _ in about for source in (entry.origin.source, *entry.origin.cites)}))
        source = ids.digest(self.space, "manual", secrets.token_hex(12))
        origin = Origin(source=source, kind="manual", said_at=said_at or self.now, cites=cites)
        return ClaimsMade(origin=origin, claims=(validated(claim, self.ontology),))

    def anchor(self, one: StoredClaim) -> Anchor:
        entry, placement = one
        assert entry.claim and placement
        others = (
            value_of(other, placement.topic)
            for other, placed in self.state.of_sources([entry.origin.source])
            if placed and placed.live and placed.topic == placement.topic and other.claim_id != entry.claim_id
        )
        return Anchor(
            source=entry.origin.source,
            revision=entry.origin.revision,
            topic=placement.topic,
            value=value_of(entry, placement.topic),
            spared=tuple(others),
            entities=principals(entry.claim, placement.entities),
            of_item=isinstance(entry.claim, ItemClaim),
        )

    def reject(self, evidence: Iterable[StoredClaim], *, forgets: bool = False) -> Iterator[Verdict]:
        return (Rejection(anchor=self.anchor(one), forgets=one.entry.claim_id if forgets else None) for one in evidence)

    def subject(self, fact: FactRow) -> Mention:
        """The identity that the fact was said of, with which it stays if a merge is undone."""
        own = (p.entities[0] for entry, p in self.evidence(fact) if p and isinstance(entry.claim, FactClaim))
        return self.mention(next(own, None) or fact.entity_id)

    def outcome(self, made: ClaimsMade) -> FactRow | None:
        """The fact that a claim would support, as fusion would leave it. Nothing is logged."""
        position = positions(self.connection, [self.space])[self.space]
        event = Event(self.space, made.origin.source, made.TOPIC, "", position.through_seq + 1, self.now, made)
        drafts = fusion.decide(position, StoredState(self.connection, position), [event], self.now)
        rows = [draft.data.rows for draft in drafts if isinstance(draft.data, DecisionMade)]
        targets = {p.target_id for part in rows for p in part.placements if p.claim_id.startswith(event.id)}
        return next((fact for part in rows for fact in part.facts if fact.fact_id in targets), None)

    def restate(self, fact: FactRow, reading: Reading, until: str | None = None) -> ClaimsMade:
        evidence = self.evidence(fact)
        claim = FactClaim(
            subject=self.subject(fact),
            predicate=fact.predicate,
            value=fact.value,
            confidence=1,
            reading=reading,
            valid_until=until,
        )
        # A confirmation takes the time of what it confirms, so that it doesn't move the fact.
        return self.manual(claim, evidence, None if reading is Reading.ENDED else fact.last_confirmed_at)

    def confirm(self, entity_id: str, name: str | None) -> ClaimsMade:
        if name is not None and not any(letter.isprintable() and not letter.isspace() for letter in name):
            raise InvalidInput("the new name is blank; give the name to show")
        mention = self.mention(entity_id)
        return self.manual(NameClaim(subject=mention.model_copy(update={"name": name}) if name else mention))

    def merge(self, one: EntityRow, other: EntityRow) -> Iterator[Verdict]:
        if one.root_id == other.root_id:
            raise InvalidInput(f"{one.name} and {other.name} are one entity already")
        if one.kind != other.kind:
            kinds = f"{one.name} is a {one.kind} and {other.name} a {other.kind}"
            raise InvalidInput(f"{kinds}; only one kind can be merged")
        if one.producer_id and not other.producer_id:  # a producer's id is the one that outside programs know
            one, other = other, one
        yield SameAs(entity_id=one.entity_id, into=other.entity_id)


class Decided(Frozen):
    """The ids of the events. The views show their effect by now."""

    events: list[str]


def give(
    call: Call, key: str | None, request: object, decide: Callable[[EventBuilder], Iterable[Verdict | ClaimsMade]]
) -> Decided:
    """Logs the events that `decide` makes, in one commit.

    With an idempotency `key` that has been used for the same `request`, it returns the ids of that time.
    The request's `repr` is hashed and stored, so it must not change between releases.
    """
    store, space = call.system.store, call.space
    catch_up(store, FUSION)
    with store.commit([space]) as commit:
        asked = (ids.digest(space, "key", key), ids.digest(space, key, repr(request))) if key else None
        if (made := asked and reviews.answered(commit.connection, *asked)) is None:
            for event in decide(EventBuilder(commit.connection, space, commit.now)):
                data = event if isinstance(event, ClaimsMade) else VerdictGiven(verdict=event)
                commit.emit(Draft(space, ids.digest(space, "verdict", secrets.token_hex(12)), data))
            made = [draft.id for draft in commit.drafts]
            if asked:
                reviews.note_answered(commit.connection, *asked, made)
    settle_decisions(store)
    summarise_if_free(call.system)
    return Decided(events=made)
