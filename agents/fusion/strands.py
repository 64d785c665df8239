"""Splits a timeline of many values into strands, one a value, so that a new claim costs the same however long it is.

Plain, undated claims of different values have no bearing on each other. While a timeline holds no other kind,
a strand settles alone to just what the whole would. An ending, a correction or a date ties them all together.
"""

from retold.agents.values import value_key
from retold.schemas import ids
from retold.schemas.claims import Claim, FactClaim, Reading
from retold.schemas.ontology import Ontology, Rule

TIED = ""
"""In the place of a strand, for a claim that may bear on any value."""


def splits(ontology: Ontology, topic: str) -> bool:
    """Not where two wordings may turn out to be one value: a phone number, or the name of an entity."""
    predicate = ontology.predicates.get(topic)
    if predicate is None or predicate.value_kind:
        return False
    return predicate.rule is Rule.MANY and predicate.format in ("text", "email")


def strand_of(space: str, claim: Claim | None, ontology: Ontology) -> str | None:
    if not (isinstance(claim, FactClaim) and splits(ontology, claim.predicate)):
        return None
    if claim.reading not in (Reading.PLAIN, Reading.ALSO) or claim.valid_from or claim.valid_until:
        return None
    # Short, since values that share a strand are only settled together.
    return ids.digest(space, "strand", value_key(claim.value))[:6]
