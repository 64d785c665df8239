"""Keeps a fact and the relation that mirrors it in agreement: `company` and `employment`."""

from retold.agents.fusion.assertion import Assertion
from retold.agents.fusion.outcome import Step
from retold.agents.fusion.sizes import fitted_relation
from retold.agents.fusion.state import Entry
from retold.agents.fusion.timeline import Span
from retold.agents.fusion.workspace import Workspace
from retold.schemas import ids
from retold.schemas.claims import FactClaim, RelationClaim
from retold.schemas.rows import FactRow, MemberRow, Placement, RelationRow


def as_fact(work: Workspace, entry: Entry, placement: Placement) -> tuple[FactClaim, str | None, str | None] | None:
    """A claim on a timeline as a fact claim, with the identities of its subject and its value."""
    claim = entry.claim
    if isinstance(claim, FactClaim):
        return claim, placement.entities[0], placement.entities[1]
    if not isinstance(claim, RelationClaim) or claim.relation_type not in work.ontology.relations:
        return None
    first = int(claim.members[0].role != work.ontology.relations[claim.relation_type].roles[0])
    holder, held = claim.members[first], claim.members[1 - first]
    value = work.entity(placement.entities[1 - first] or "")
    if value is None:
        return None
    fact = FactClaim(
        subject=holder.entity,
        predicate=placement.topic,
        value=" ".join((held.entity.name or value.name).split()),
        quote=claim.quote,
        confidence=claim.confidence,
        reading=claim.reading,
        valid_from=holder.valid_from or held.valid_from,
        valid_until=holder.valid_until or held.valid_until,
    )
    return fact, placement.entities[first], value.entity_id


def mirror_id(space: str, fact_id: str) -> str:
    return ids.digest(space, "mirror", fact_id)


def mirror(work: Workspace, step: Step, fact: FactRow, span: Span | None) -> tuple[RelationRow, ...]:
    """The fact's relation, if it has changed."""
    old = work.mirror(fact.fact_id)
    predicate = work.ontology.predicates.get(fact.predicate)
    row_id = mirror_id(work.space, fact.fact_id)
    if span and predicate and predicate.relation and fact.value_entity_id and fact.status == "accepted":
        seats = zip(
            (fact.entity_id, fact.value_entity_id), work.ontology.relations[predicate.relation].roles, strict=True
        )
        claims = [
            assertion.entry.claim for assertion in span.assertions if isinstance(assertion.entry.claim, RelationClaim)
        ]
        new = RelationRow(
            version=old.version if old else step.version,
            relation_id=row_id,
            relation_type=predicate.relation,
            members=tuple(_member(fact, entity_id, role, span.assertions) for entity_id, role in seats),
            source=fact.source,
            confidence=fact.confidence,
            metadata={key: value for claim in claims for key, value in (claim.metadata or {}).items()} or None,
            fact_id=fact.fact_id,
        )
    elif old and row_id not in step.restated:
        new = old.model_copy(update={"status": "retracted"})
    else:
        return ()
    new = fitted_relation(work, new, (assertion.entry for assertion in span.assertions) if span else ())
    if row := step.changed(row_id, old, new):
        work.put_relation(row)
    return (row,) if row else ()


def _member(fact: FactRow, entity_id: str, role: str, assertions: list[Assertion]) -> MemberRow:
    claims = (assertion.entry.claim for assertion in assertions)
    stated = [m for claim in claims if isinstance(claim, RelationClaim) for m in claim.members if m.role == role]
    return MemberRow(
        entity_id=entity_id,
        role=role,
        label=next((member.label for member in reversed(stated) if member.label), None),
        properties={key: value for member in stated for key, value in (member.properties or {}).items()} or None,
        valid_from=fact.valid_from,
        from_precision=fact.from_precision,
        valid_until=fact.valid_until,
        until_precision=fact.until_precision,
    )
