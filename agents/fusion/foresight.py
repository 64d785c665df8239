"""What a batch of claims will most likely ask of the state, so that many spaces can be read together beforehand."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from retold.agents.fusion.state import Position, Subject, entries_of, identity_of, mentions_of
from retold.agents.fusion.strands import TIED, strand_of
from retold.schemas.claims import FactClaim
from retold.schemas.events.envelope import Event


@dataclass
class Foresight:
    """Only a guess: the decider asks for whatever else it needs."""

    space: str
    through_seq: int
    sources: set[str] = field(default_factory=set)
    entities: set[str] = field(default_factory=set)
    timelines: set[Subject] = field(default_factory=set)
    strands: set[tuple[str, str, str]] = field(default_factory=set)


def foresee(position: Position, events: Iterable[Event]) -> Foresight:
    space, ontology = position.space, position.ontology
    sight = Foresight(space, position.through_seq)
    for entry in (entry for event in events if event.seq > position.through_seq for entry in entries_of(event)):
        sight.sources.add(entry.origin.source)
        if (claim := entry.claim) is None:
            continue
        identities = [identity_of(space, mention) if mention else None for mention in mentions_of(claim, ontology)]
        sight.entities.update(filter(None, identities))
        if isinstance(claim, FactClaim) and (subject := identities[0]):
            if strand := strand_of(space, claim, ontology):
                sight.strands.update((subject, claim.predicate, each) for each in (strand, TIED))
            else:
                sight.timelines.add((subject, claim.predicate))
    return sight
