"""Corrections by hand: set, replace, end and reject facts and relations."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from retold.agents.values import value_key
from retold.features.arguments import Day, EntityName, Key
from retold.features.memory.verdicts import Decided, EventBuilder, give
from retold.features.operation import Call, Part
from retold.features.work.arguments import IdempotencyKey
from retold.schemas.claims import FactClaim, Member, Reading, RelationClaim
from retold.schemas.dates import Moment, Precision
from retold.schemas.errors import InvalidInput
from retold.schemas.events.claims import ClaimsMade
from retold.schemas.ontology import Rule
from retold.schemas.rows import FactRow, Period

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
    ends: Annotated[Key | None, Field(description="The fact that it takes over from. Their other values stay")] = None,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """State a fact by hand. It outlives any reprocessing."""

    def decide(builder: EventBuilder) -> Iterator[ClaimsMade]:
        rule = builder.ontology.predicates[predicate].rule if predicate in builder.ontology.predicates else None
        entity_id, beside = builder.entity(entity).entity_id, also
        if ends:
            known = {row.fact_id: row for row in builder.state.facts([(entity_id, predicate)])}
            if not (old := known.pop(ends, None)) or value_key(old.value) == value_key(value):
                raise InvalidInput(f"the fact that it takes over from must be another {predicate} of theirs")
            yield from _end(builder, ends, valid_from, None)
            beside = any(row.status == "accepted" and row.holds_at(builder.now) for row in known.values())
        reading = Reading.CORRECTION if rule is Rule.LIFE else Reading.ALSO if beside else Reading.PLAIN
        subject = builder.mention(entity_id)
        claim = FactClaim(
            subject=subject, predicate=predicate, value=value, confidence=1, reading=reading, valid_from=valid_from
        )
        yield builder.manual(claim)

    return give(call, idempotency_key, (entity, predicate, value, valid_from, also, *filter(None, [ends])), decide)


@CORRECTIONS.route("POST /facts/{fact_id}/replace", example={"fact_id": "…", "value": "+351912345678"})
def replace_fact(
    call: Call,
    fact_id: Key,
    *,
    value: Value | None = None,
    valid_from: Day | None = None,
    valid_until: Day | None = None,
    reopen: Annotated[bool, Field(description="Take its end away: it still holds")] = False,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """Correct the value or the dates of one fact, past or present. What is not given stays, and so does its id."""
    if not (value or valid_from or valid_until or reopen) or (valid_until and reopen):
        raise InvalidInput("give what to change: value, valid_from, and valid_until or reopen")
    change = fact_id, value, valid_from, valid_until, reopen
    return give(call, idempotency_key, ("replace", *change), lambda builder: [_replacement(builder, *change)])


def _replacement(
    builder: EventBuilder, fact_id: str, value: str | None, since: str | None, until: str | None, reopen: bool
) -> ClaimsMade:
    fact = builder.row(fact_id)
    if not isinstance(fact, FactRow):
        raise InvalidInput("that is a relation, which can only be ended or rejected")
    if fact.status == "disputed":
        raise InvalidInput("that value lost a conflict; answer its review first")
    others = [row for row in builder.state.facts([(fact.entity_id, fact.predicate)]) if row.fact_id != fact_id]
    is_single = (definition := builder.ontology.predicates.get(fact.predicate)) and definition.rule is Rule.ONE
    follows = is_single and any(row.start == fact.end and row.end != row.start for row in others)
    own_end = str(fact.end) if fact.end and not (follows or reopen) else None  # a successor's start stays its own
    has_start = fact.start.precision is not Precision.OBSERVED or fact.valid_from != fact.valid_until
    claim = FactClaim(
        subject=builder.subject(fact),
        predicate=fact.predicate,
        value=value or fact.value,
        confidence=1,
        reading=Reading.CORRECTION,
        replaces=fact.value,
        valid_from=since or (str(fact.start) if has_start or reopen else None),
        valid_until=until or own_end,
    )
    if since and (end := fact.end) and not (until or reopen) and _is_after(since, end):
        raise InvalidInput(f"it ended in {end}, so it cannot begin in {since}; give its end too, or reopen it")
    if until and (since or has_start):
        _check_order(Moment.of(since) if since else fact.start, until)
    made = builder.manual(claim, builder.evidence(fact))
    stored = made.claims[0]
    assert isinstance(stored, FactClaim)
    new = builder.outcome(made)
    if new is None or new.status != "accepted" or (value and value_key(new.value) != value_key(stored.value)):
        raise InvalidInput(f"another {fact.predicate} of theirs outweighs that value; replace or reject that one first")
    asked = (since, new.start), (until, new.end)
    if (reopen and new.end) or any(date and not _is_on(date, moment) for date, moment in asked):
        raise InvalidInput(f"another {fact.predicate} of theirs holds in that time; replace or reject that one first")
    return made


def _is_on(date: str, moment: Moment | None) -> bool:
    return moment is not None and Moment.of(date).at <= moment.local < Moment.of(date).end


def _is_after(date: str, moment: Moment) -> bool:
    """Whether all of the date lies after the moment, however exact that is."""
    return Moment.of(date).at >= Moment.of(str(moment)).end


def _check_order(start: Moment, until: str) -> None:
    if Moment.of(until).end <= start.local:
        raise InvalidInput(f"it would end in {until}, before its start in {start}; give dates that are in order")


def _check_end(period: Period, until: str | None, builder: EventBuilder) -> None:
    start = period.start
    if Moment.of(until).end <= start.local if until else not start.holds_from(builder.now):
        began = "is known since" if start.precision is Precision.OBSERVED else "holds from"
        advice = "give a later date, replace its dates, or reject it if it was never true"
        raise InvalidInput(f"it {began} {start}, so it cannot end {f'in {until}' if until else 'now'}; {advice}")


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
        if row.status == "disputed" or (row.over_by(builder.now) and not until):
            raise InvalidInput("that fact does not hold now, so it cannot be ended; reject it if it was never true")
        _check_end(row, until, builder)
        made = builder.restate(row, Reading.ENDED, until)
        new = builder.outcome(made)
        if not (new and new.fact_id == row.fact_id and (_is_on(until, new.end) if until else new.end)):
            raise InvalidInput(f"that fact ended earlier, in {row.end}; replace its dates to make it last longer")
        yield made
        return
    roles = {member.entity_id: member.role for member in row.members}
    leaving = {builder.entity(leaver).entity_id} if leaver else set(roles)
    if not leaving <= roles.keys():
        raise InvalidInput(f"{leaver!r} is not a member of that relation")
    stints = {member.entity_id: member for member in row.members if member.entity_id in leaving}.values()  # the latest
    if not until and all(stint.over_by(builder.now) for stint in stints):
        raise InvalidInput("that has ended already; give a date to move its end")
    for stint in stints:
        if stint.from_precision is not Precision.OBSERVED:  # else it may have begun long before it was said
            _check_end(stint, until, builder)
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
