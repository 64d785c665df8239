"""Corrections by hand: set, end and reject facts and relations, and merge and part entities."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from retold.features.arguments import Day, EntityName, Key
from retold.features.memory.verdicts import Decided, EventBuilder, give
from retold.features.operation import Call, Part
from retold.features.work.arguments import IdempotencyKey
from retold.schemas.claims import FactClaim, Member, Reading, RelationClaim
from retold.schemas.errors import Ambiguous, InvalidInput
from retold.schemas.events.claims import ClaimsMade
from retold.schemas.ontology import Rule
from retold.schemas.rows import FactRow
from retold.schemas.verdicts import DistinctFrom, Verdict

CORRECTIONS = Part("Reviews and corrections")
Value = Annotated[str, Field(min_length=1, max_length=1000)]


@CORRECTIONS.route("POST /facts", example={"entity": "Ivan", "predicate": "city", "value": "Porto"})
def set_fact(
    call: Call,
    entity: EntityName,
    predicate: Key,
    value: Value,
    *,
    valid_from: Day | None = None,
    also: Annotated[bool, Field(description="Add it beside the current value")] = False,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """State a fact by hand. It outlives any reprocessing."""

    def decide(builder: EventBuilder) -> Iterator[ClaimsMade]:
        rule = builder.ontology.predicates[predicate].rule if predicate in builder.ontology.predicates else None
        reading = Reading.CORRECTION if rule is Rule.LIFE else Reading.ALSO if also else Reading.PLAIN
        subject = builder.mention(builder.entity(entity).entity_id)
        claim = FactClaim(
            subject=subject, predicate=predicate, value=value, confidence=1, reading=reading, valid_from=valid_from
        )
        yield builder.manual(claim)

    return give(call, idempotency_key, (entity, predicate, value, valid_from, also), decide)


@CORRECTIONS.route("POST /facts/{fact_id}/end")
def end_fact(call: Call, fact_id: Key, *, on: Day | None = None, idempotency_key: IdempotencyKey = None) -> Decided:
    """End a fact that was true once."""
    return give(call, idempotency_key, ("end", fact_id, on), lambda builder: _end(builder, fact_id, on, None))


@CORRECTIONS.route("POST /relations/{relation_id}/end")
def end_relation(
    call: Call,
    relation_id: Key,
    *,
    on: Day | None = None,
    member: Annotated[EntityName | None, Field(description="Only this member leaves")] = None,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """End a relation that held once."""
    ended = (relation_id, on, member)
    return give(call, idempotency_key, ("end", *ended), lambda builder: _end(builder, *ended))


def _end(builder: EventBuilder, row_id: str, until: str | None, leaver: str | None) -> Iterator[ClaimsMade]:
    row = builder.row(row_id)
    if isinstance(row, FactRow):
        if row.status == "disputed" or (row.valid_until and row.valid_until <= builder.now and not until):
            raise InvalidInput("that fact does not hold now, so it cannot be ended; reject it if it was never true")
        yield builder.restate(row, Reading.ENDED, until)
        return
    roles = {member.entity_id: member.role for member in row.members}
    leaving = {builder.entity(leaver).entity_id} if leaver else set(roles)
    if not leaving <= roles.keys():
        raise InvalidInput(f"{leaver!r} is not a member of that relation")
    date = until or (f"{builder.now:%Y-%m-%d}" if leaver else None)
    members = tuple(
        Member(entity=builder.mention(entity_id), role=role, valid_until=date if entity_id in leaving else None)
        for entity_id, role in roles.items()
    )
    claim = RelationClaim(relation_type=row.relation_type, members=members, confidence=1, reading=Reading.ENDED)
    yield builder.manual(claim, builder.evidence(row))


@CORRECTIONS.route("POST /facts/{fact_id}/reject", destructive=True)
def reject_fact(call: Call, fact_id: Key, *, idempotency_key: IdempotencyKey = None) -> Decided:
    """Reject a fact that was never true. It will not come back from the same evidence."""
    return give(
        call,
        idempotency_key,
        ("reject", fact_id),
        lambda builder: builder.reject(builder.evidence(builder.row(fact_id))),
    )


@CORRECTIONS.route("POST /relations/{relation_id}/reject", destructive=True)
def reject_relation(call: Call, relation_id: Key, *, idempotency_key: IdempotencyKey = None) -> Decided:
    """Reject a relation that never held. It will not come back from the same evidence."""
    return reject_fact.function(call, relation_id, idempotency_key=idempotency_key)  # it takes either kind of id


@CORRECTIONS.route("POST /merge", example={"entity": "Vanya", "into": "Ivan Petrov"})
def merge(call: Call, entity: EntityName, into: EntityName, *, idempotency_key: IdempotencyKey = None) -> Decided:
    """Say that two entities are one. The name and id of `into` stay, unless only `entity` is a sender or was stated."""
    request = ("merge", entity, into)
    return give(
        call, idempotency_key, request, lambda builder: builder.merge(builder.entity(entity), builder.entity(into))
    )


@CORRECTIONS.route("POST /unmerge", example={"entity": "Vanya"})
def unmerge(
    call: Call, entity: EntityName, other: EntityName | None = None, *, idempotency_key: IdempotencyKey = None
) -> Decided:
    """Undo a merge, by the name or id that the merged entity had. Each fact goes back to its own mention."""

    def decide(builder: EventBuilder) -> Iterator[Verdict]:
        root = builder.entity(entity)
        cluster = builder.state.entities([root.entity_id])
        merged = [row for row in cluster if row.merged_into]
        if not merged or (other and builder.entity(other).root_id != root.root_id):
            raise InvalidInput(f"{root.name} is not merged with {repr(other) if other else 'anyone'}")
        named = [row for row in merged if {entity, other} & {row.entity_id, row.producer_id}]
        named = named or [row for row in merged if {entity, other} & set(row.aliases)] or merged
        if len(named) == 2 and other:
            yield DistinctFrom(entity_id=named[0].entity_id, other=named[1].entity_id)
        elif len(named) == 1:
            yield DistinctFrom(entity_id=named[0].entity_id, other=named[0].merged_into or root.entity_id)
        else:
            listed = "; ".join(f"{row.entity_id} {row.name}" for row in named)
            raise Ambiguous(f"several entities are merged into {root.name}; give the id of the one to part: {listed}")

    return give(call, idempotency_key, ("unmerge", entity, other), decide)
