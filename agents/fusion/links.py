"""How one timeline bears on another: opposites, a title announced with its job, and `married` with its marriage."""

from collections.abc import Iterable, Iterator, Sequence

from retold.agents.fusion.assertion import Assertion
from retold.agents.fusion.relations import groups, resolved_claims
from retold.agents.fusion.timeline import Span
from retold.agents.fusion.workspace import Workspace
from retold.agents.values import value_key
from retold.schemas.claims import Reading


def opposed(spans: Iterable[Span]) -> Iterator[Assertion]:
    """The endings that the opposite predicate's facts imply: "I hate sushi" ends "I love sushi"."""
    for said in (assertion for span in spans if not span.lost_to for assertion in span.assertions):
        if not (said.ends or said.end or said.reading is Reading.ENDED):
            yield Assertion(
                said.entry,
                said.value,
                said.key,
                said.confidence,
                Reading.ENDED,
                end=said.start,
                own=said.own,
                implied=True,
            )


def parted(
    work: Workspace, root: str, relation_type: str, value: str, said: Sequence[Assertion]
) -> Iterator[Assertion]:
    """The endings of a value that chats gave, one for each such relation that ended and left no other."""
    key = value_key(value)
    if relation_type not in work.ontology.relations or not any(one.key == key for one in said):
        return
    found = groups(resolved_claims(work, root, relation_type), work.ontology.relations[relation_type])
    for group in found:
        ends = [periods[-1].end for periods in group.periods.values()]
        if not (end := min(filter(None, ends), default=None)):
            continue
        if any(
            other is not group and len(other.present(end.at)) > 1 and other.periods[root][0].valid_from <= end.at
            for other in found
        ):
            continue
        last, sources = group.claims[-1], frozenset(resolved.entry.origin.source for resolved in group.claims)
        yield Assertion(
            last.entry, value, key, last.claim.confidence, Reading.ENDED, end=end, implied=True, follows=sources
        )
