"""Holds a claim to the ontology, whoever made it."""

from collections.abc import Iterable
from contextlib import suppress

from retold.agents.values import normalise
from retold.schemas.claims import Claim, FactClaim, Mention, NameClaim, Reading, RelationClaim
from retold.schemas.dates import Moment
from retold.schemas.errors import InvalidInput
from retold.schemas.ontology import Ontology

MAX_NAME_LENGTH = 1000


def validated(claim: Claim, ontology: Ontology) -> Claim:
    """The claim with its value in stored form. Raises `InvalidInput` with what to mend."""
    match claim:
        case FactClaim():
            return _fact(claim, ontology)
        case RelationClaim():
            _check_relation(claim, ontology)
        case NameClaim():
            _check_mention(claim.subject, ontology)
    return claim


def _fact(claim: FactClaim, ontology: Ontology) -> FactClaim:
    _check_term("predicate", claim.predicate, ontology.predicates)
    _check_mention(claim.subject, ontology)
    _check_dates(claim.valid_from, claim.valid_until)
    if claim.reading is Reading.ENDED and not claim.value:
        return claim
    predicate = ontology.predicates[claim.predicate]
    if claim.replaces:
        with suppress(InvalidInput):  # what is corrected may well have been no valid value
            claim = claim.model_copy(update={"replaces": normalise(claim.replaces, predicate)})
    value = normalise(claim.value, predicate)
    return claim if value == claim.value else claim.model_copy(update={"value": value})


def _check_relation(claim: RelationClaim, ontology: Ontology) -> None:
    name, members = claim.relation_type, claim.members
    _check_term("relation type", name, ontology.relations)
    kind = ontology.relations[name]
    if not kind.min_members <= len(members) <= kind.max_members:
        allowed = " to ".join(map(str, sorted({kind.min_members, kind.max_members})))
        raise InvalidInput(f"{name} takes {allowed} members, not {len(members)}")
    for member in members:
        _check_term(f"role of {name}", member.role, kind.roles)
        _check_mention(member.entity, ontology)
        _check_dates(member.valid_from, member.valid_until)
    if kind.max_members == len(kind.roles) and {member.role for member in members} != set(kind.roles):
        raise InvalidInput(f"{name} takes one member in each role: {', '.join(kind.roles)}")
    if len({m.entity.entity_id or m.entity.id or m.entity for m in members}) < len(members):
        raise InvalidInput(f"{name} names the same member twice")


def _check_mention(mention: Mention, ontology: Ontology) -> None:
    _check_term("entity kind", mention.kind, ontology.kinds)
    if not (mention.entity_id or mention.id or mention.handle or mention.via or mention.name or mention.unclear):
        raise InvalidInput("a mention needs an id, a name or someone that it is related to")
    if any(len(name or "") > MAX_NAME_LENGTH for name in (mention.name, *mention.aliases)):
        raise InvalidInput(f"a name is longer than {MAX_NAME_LENGTH} characters")
    if mention.via:
        _check_mention(mention.via.of, ontology)


def _check_term(what: str, term: str, known: Iterable[str]) -> None:
    if term not in known:
        raise InvalidInput(f"unknown {what}: {term[:64]!r}; use one of {', '.join(known)}, or extend the ontology")


def _check_dates(start: str | None, end: str | None) -> None:
    if start and end and Moment.of(end).end <= Moment.of(start).at:
        raise InvalidInput(f"valid_until {end} is before valid_from {start}")
