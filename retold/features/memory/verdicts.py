"""A person's decisions. Each returns once it is logged and projected."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime

from retold.agents.fusion.standing import principals, value_of
from retold.agents.fusion.state import Filed
from retold.agents.validation import validated
from retold.features.memory.consolidate import summarise_if_free
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection
from retold.projections.facts import claims, entities
from retold.schemas import ids
from retold.schemas.claims import Claim, FactClaim, Member, Mention, NameClaim, Reading, RelationClaim
from retold.schemas.errors import Ambiguous, Conflict, InvalidInput, NotFound
from retold.schemas.events.claims import ClaimsEvent, ClaimsMade, Origin, VerdictGiven
from retold.schemas.events.envelope import Draft
from retold.schemas.ontology import Rule
from retold.schemas.rows import EntityRow, FactRow, RelationRow
from retold.schemas.verdicts import Anchor, DistinctFrom, Rejection, SameAs, Verdict
from retold.streams.runtime.settle import settle_decisions
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.fusion import FUSION
from retold.system import System


class Bench:
    """Turns what a person points at into events that anchor on what reprocessing leaves alone."""

    def __init__(self, connection: Connection, space: str, now: datetime) -> None:
        self.connection, self.space, self._now = connection, space, now
        self.state = claims.latest_state(connection, space)
        self._ontology = settings_of(connection, [space])[space].ontology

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

    def evidence(self, row: FactRow | RelationRow) -> list[Filed]:
        return claims.supporting(
            self.connection, self.space, row.fact_id if isinstance(row, FactRow) else row.relation_id
        )

    def mention(self, entity_id: str) -> Mention:
        """With the name, which the entity keeps if a later run stops mentioning it."""
        row = self.identity(entity_id)
        return Mention(entity_id=entity_id, name=row.name if row.name in row.aliases else None, kind=row.kind)

    def manual(self, claim: Claim, about: Sequence[Filed] = (), said_at: datetime | None = None) -> ClaimsMade:
        cites = tuple(sorted({entry.origin.source for entry, _ in about}))
        source = ids.digest(self.space, "manual", secrets.token_hex(12))
        origin = Origin(source=source, kind="manual", said_at=said_at or self._now, cites=cites)
        return ClaimsMade(origin=origin, claims=(validated(claim, self._ontology),))

    def anchor(self, one: Filed) -> Anchor:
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
        )

    def reject(self, evidence: Iterable[Filed]) -> Iterator[Verdict]:
        return (Rejection(anchor=self.anchor(each)) for each in evidence)

    def set(self, name: str, predicate: str, value: str, since: str | None, also: bool) -> Iterator[ClaimsMade]:
        rule = self._ontology.predicates[predicate].rule if predicate in self._ontology.predicates else None
        reading = Reading.CORRECTION if rule is Rule.LIFE else Reading.ALSO if also else Reading.PLAIN
        subject = self.mention(self.entity(name).entity_id)
        yield self.manual(
            FactClaim(
                subject=subject, predicate=predicate, value=value, confidence=1, reading=reading, valid_from=since
            )
        )

    def restate(self, fact: FactRow, reading: Reading, until: str | None = None) -> ClaimsMade:
        evidence = self.evidence(fact)
        own = next((p.entities[0] for entry, p in evidence if p and isinstance(entry.claim, FactClaim)), None)
        claim = FactClaim(
            subject=self.mention(own or fact.entity_id),
            predicate=fact.predicate,
            value=fact.value,
            confidence=1,
            reading=reading,
            valid_until=until,
        )
        # A confirmation takes the time of what it confirms, so that it doesn't move the fact.
        return self.manual(claim, evidence, None if reading is Reading.ENDED else fact.last_confirmed_at)

    def end(self, row_id: str, until: str | None, leaver: str | None) -> Iterator[ClaimsMade]:
        row = self.row(row_id)
        if isinstance(row, FactRow):
            if row.status == "disputed" or (row.valid_until and row.valid_until <= self._now and not until):
                raise InvalidInput("that fact does not hold now, so it cannot be ended; reject it if it was never true")
            yield self.restate(row, Reading.ENDED, until)
            return
        seats = {member.entity_id: member.role for member in row.members}
        leaving = {self.entity(leaver).entity_id} if leaver else set(seats)
        if not leaving <= seats.keys():
            raise InvalidInput(f"{leaver!r} is not a member of that relation")
        date = until or (f"{self._now:%Y-%m-%d}" if leaver else None)
        members = tuple(
            Member(entity=self.mention(each), role=role, valid_until=date if each in leaving else None)
            for each, role in seats.items()
        )
        claim = RelationClaim(relation_type=row.relation_type, members=members, confidence=1, reading=Reading.ENDED)
        yield self.manual(claim, self.evidence(row))

    def confirm(self, entity_id: str, name: str | None) -> ClaimsMade:
        mention = self.mention(entity_id)
        return self.manual(NameClaim(subject=mention.model_copy(update={"name": name}) if name else mention))

    def merge(self, one: EntityRow, other: EntityRow) -> Iterator[Verdict]:
        if one.root_id == other.root_id:
            raise InvalidInput(f"{one.name} and {other.name} are one entity already")
        if one.kind != other.kind:
            raise InvalidInput(
                f"{one.name} is a {one.kind} and {other.name} a {other.kind}; only one kind can be merged"
            )
        if one.producer_id and not other.producer_id:  # a producer's id is the one that outside programs know
            one, other = other, one
        yield SameAs(entity_id=one.entity_id, into=other.entity_id)

    def unmerge(self, name: str, other: str | None) -> Iterator[Verdict]:
        root = self.entity(name)
        cluster = self.state.entities([root.entity_id])
        merged = [row for row in cluster if row.merged_into]
        if not merged or (other and self.entity(other).root_id != root.root_id):
            raise InvalidInput(f"{root.name} is not merged with {repr(other) if other else 'anyone'}")
        named = [row for row in merged if {name, other} & {row.entity_id, row.producer_id}]
        named = named or [row for row in merged if {name, other} & set(row.aliases)] or merged
        if len(named) == 2 and other:
            yield DistinctFrom(entity_id=named[0].entity_id, other=named[1].entity_id)
        elif len(named) == 1:
            yield DistinctFrom(entity_id=named[0].entity_id, other=named[0].merged_into or root.entity_id)
        else:
            listed = "; ".join(f"{row.entity_id} {row.name}" for row in named)
            raise Ambiguous(f"several entities are merged into {root.name}; give the id of the one to part: {listed}")


Ruling = Callable[[Bench], Iterable[Verdict | ClaimsMade]]


def give(system: System, space: str, ruling: Ruling, key: str | None = None, request: str = "") -> list[str]:
    """Logs the events that `ruling` makes, in one commit, and returns their ids.

    With an idempotency `key` that has been used for the same `request`, it returns the ids of that time.
    """
    store = system.store
    catch_up(store, FUSION)
    with store.commit([space]) as commit:
        asked = (ids.digest(space, "key", key), ids.digest(space, key, request)) if key else None
        if (made := asked and _answered(commit.connection, *asked)) is None:
            for each in ruling(Bench(commit.connection, space, commit.now)):
                data: ClaimsEvent = each if isinstance(each, ClaimsMade) else VerdictGiven(verdict=each)
                commit.emit(Draft(space, ids.digest(space, "verdict", secrets.token_hex(12)), data))
            made = [draft.id for draft in commit.drafts]
            if asked:
                commit.connection.execute("INSERT INTO answered VALUES (%s, %s, %s)", (*asked, made))
    settle_decisions(store)
    summarise_if_free(system)
    return made


def _answered(connection: Connection, key: str, request: str) -> list[str] | None:
    row = connection.execute("SELECT request, event_ids FROM answered WHERE key = %s", (key,)).fetchone()
    if row and row[0] != request:
        raise Conflict("this idempotency key was used for another request; give each request its own")
    return list(row[1]) if row else None
