"""Holds a claim to the ontology, whoever made it."""

from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

from retold.agents.values import MAX_VALUE_LENGTH, item_key, normalise, one_of, tidy
from retold.schemas.claims import Claim, FactClaim, ItemClaim, Mention, NameClaim, Reading, RelationClaim
from retold.schemas.dates import Moment
from retold.schemas.errors import InvalidInput
from retold.schemas.ontology import Ontology, Predicate, Rule

MAX_NAME_LENGTH = 1000


def validated(claim: Claim, ontology: Ontology) -> Claim:
    """The claim with its value in stored form. Raises `InvalidInput` with what to mend."""
    match claim:
        case FactClaim():
            return _fact(claim, ontology)
        case ItemClaim():
            return _item(claim, ontology)
        case RelationClaim():
            _check_relation(claim, ontology)
        case NameClaim():
            _check_mention(claim.subject, ontology)
    return claim


def _fact(claim: FactClaim, ontology: Ontology) -> FactClaim:
    predicate = _predicate(claim, ontology)
    _check_dates(claim.valid_from, claim.valid_until)
    if claim.reading in (Reading.ENDED, Reading.DENIED) and not claim.value:
        return claim
    if claim.replaces:
        with suppress(InvalidInput):  # what is corrected may well have been no valid value
            claim = claim.model_copy(update={"replaces": normalise(claim.replaces, predicate)})
    value = normalise(claim.value, predicate)
    return claim if value == claim.value else claim.model_copy(update={"value": value})


def _predicate(claim: FactClaim | ItemClaim, ontology: Ontology) -> Predicate:
    name, is_item = claim.predicate, isinstance(claim, ItemClaim)
    if (predicate := ontology.predicates.get(name)) is None:
        raise _unknown("predicate", name, ontology.item_predicates if is_item else ontology.fact_predicates)
    if is_item != (predicate.rule is Rule.ITEM):
        wanted, given = ("a fact", "an item") if is_item else ("an item", "a fact")
        raise InvalidInput(f"{name} is the predicate of {wanted}, not of {given}; state it as {wanted}")
    _check_mention(claim.subject, ontology)
    if predicate.subject_kind not in (None, claim.subject.kind):
        raise InvalidInput(f"{name} is about an entity of the kind {predicate.subject_kind}, not {claim.subject.kind}")
    return predicate


def _item(claim: ItemClaim, ontology: Ontology) -> ItemClaim:
    name, predicate = claim.predicate, _predicate(claim, ontology)
    text, key, given = tidy(claim.text or ""), tidy(claim.key or ""), dict(claim.properties)
    if not (text or claim.opened_in):
        raise InvalidInput("text is empty; say in a few words what the item is")
    if max(len(text), len(key)) > MAX_VALUE_LENGTH:
        raise InvalidInput(f"text or key is longer than {MAX_VALUE_LENGTH} characters; state one item at a time")
    if claim.status and not predicate.statuses:
        raise InvalidInput(f"{name} has no statuses; leave the status out")
    if predicate.key:
        own = tidy(str(given.get(predicate.key, "")))
        if key and own and item_key(key) != item_key(own):
            raise InvalidInput(f"the key and the property {predicate.key} differ; give one of them")
        if key := key or own:
            given[predicate.key] = key
    for party, mention in claim.parties.items():
        if predicate.properties.get(party) != "entity":
            raise InvalidInput(f"{name} has no property {party[:64]!r} that names an entity")
        _check_mention(mention, ontology)
    properties = {field: _property(name, predicate, field, value) for field, value in given.items()}
    stored = {
        "text": text or None,
        "status": one_of(claim.status, predicate.statuses, "status") if claim.status else None,
        "key": str(properties.get(predicate.key or "", key)) or None,
        "properties": dict(sorted(properties.items())),
        "parties": dict(sorted(claim.parties.items())),
    }
    return claim.model_copy(update=stored)


def _property(name: str, predicate: Predicate, field: str, value: str | int | float) -> str | int | float:
    kind = predicate.properties.get(field, "text" if field == predicate.key else None)
    if kind is None:
        known = f"use one of {', '.join(predicate.properties)}" if predicate.properties else "it has none"
        raise InvalidInput(f"unknown property of {name}: {field[:64]!r}; {known}, or extend the ontology")
    if kind == "entity":
        raise InvalidInput(f"the property {field} names an entity, not text")
    try:
        written = f"{Decimal(str(value)):f}" if isinstance(value, float) else str(value)
        stored = normalise(written, Predicate(rule=Rule.ONE, format=kind))
    except InvalidInput as error:
        raise InvalidInput(f"the property {field}: {error}") from None
    if kind != "number":
        return stored
    return float(stored) if "." in stored or len(stored) > 18 else int(stored)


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
        raise _unknown(what, term, known)


def _unknown(what: str, term: str, known: Iterable[str]) -> InvalidInput:
    return InvalidInput(f"unknown {what}: {term[:64]!r}; use one of {', '.join(known)}, or extend the ontology")


def _check_dates(start: str | None, end: str | None) -> None:
    if start and end and Moment.of(end).end <= Moment.of(start).at:
        raise InvalidInput(f"valid_until {end} is before valid_from {start}")
