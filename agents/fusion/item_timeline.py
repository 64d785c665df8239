"""The timelines of a group's items: a function of the set of its claims, and of nothing else."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from retold.agents.fusion.state import Entry
from retold.agents.recall.terms import terms
from retold.schemas import ids
from retold.schemas.claims import Ending, ItemClaim, Mention
from retold.schemas.ontology import Ontology

SAME_THING = 0.5
"""Two wordings from one message are of one item if they share more than this part of the shorter one's terms."""


class Party(NamedTuple):
    """A mention, with its entity where that is known."""

    mention: Mention
    entity_id: str | None

    @property
    def identity(self) -> object:
        return self.entity_id or self.mention


@dataclass(frozen=True, slots=True)
class Said:
    """An item claim, with the entities of its subject, its parties and its speaker."""

    entry: Entry
    claim: ItemClaim
    subject: Party
    parties: Mapping[str, Party]
    speaker: str | None

    @property
    def at(self) -> datetime:
        return self.entry.origin.said_at

    @property
    def extracted(self) -> bool:
        return self.entry.origin.kind == "extracted"


@dataclass(slots=True, eq=False)
class ItemState:
    """What an item was for a stretch of time. `evidence` starts with the claim that made it so."""

    subject: Party
    text: str
    status: str | None
    since: datetime
    is_open: bool = False  # in its predicate's first status
    date: str | None = None
    key: str | None = None
    properties: Mapping[str, str | int | float] = field(default_factory=dict)
    parties: Mapping[str, Party] = field(default_factory=dict)
    evidence: list[Said] = field(default_factory=list)
    until: datetime | None = None
    ended: Ending | None = None

    @property
    def content(self) -> tuple[object, ...]:
        parties = {name: party.identity for name, party in self.parties.items()}
        return self.subject.identity, self.text, self.status, self.date, self.key, self.properties, parties


@dataclass(frozen=True, slots=True)
class ItemTimeline:
    item_id: str
    group: str
    opening: Said
    states: list[ItemState]


def item_timelines(space: str, group: str, claims: Iterable[Said], ontology: Ontology) -> list[ItemTimeline]:
    said = sorted(claims, key=_in_order)
    threads: dict[tuple[str, int], list[Said]] = {}
    for one in said:
        if not one.claim.opened_in:
            threads.setdefault((one.claim.predicate, 0 if one.claim.key else one.claim.ordinal), []).append(one)
    for one in said:
        if one.claim.opened_in and (meant := _meant(one, threads)):
            threads.setdefault(meant, []).append(one)
    return [
        ItemTimeline(ids.digest(space, "item", group, *name), group, thread[0], _states(thread, ontology))
        for name, thread in sorted(threads.items())
    ]


def _in_order(said: Said) -> tuple[object, ...]:
    *when, claim_id = said.entry.order
    return *when, len(claim_id), claim_id


def likeness(text: str, claim: ItemClaim) -> tuple[float, float]:
    """The terms that a text shares with a claim's text or quote, as a part of the shorter one's and of all."""
    meant = set(terms(text)) or {text}
    wordings = (set(terms(own)) or {own} for own in (claim.text or "", claim.quote or ""))
    return max((len(meant & own) / min(len(meant), len(own)), len(meant & own) / len(meant | own)) for own in wordings)


def _meant(follow_up: Said, threads: Mapping[tuple[str, int], Sequence[Said]]) -> tuple[str, int] | None:
    """The item that a follow-up is on. With a text of its own, it stands alone where the opening is gone."""
    claim, run = follow_up.claim, follow_up.entry.origin.run
    named = claim.predicate, claim.ordinal
    if about := claim.about:  # an operator's word outlasts runs that number, word or type the items differently
        fits = {name: likeness(about, _as_opened(thread[0].claim)) for name, thread in threads.items()}
        best = max(sorted(fits), key=lambda name: (fits[name], name == named), default=named)
        if best in fits and (fits[best][0] > SAME_THING or (len(fits) == 1 and best == named)):
            return best
        return named if named not in threads else (claim.predicate, -1 - claim.ordinal)
    if named not in threads and len(threads) == 1 and not claim.ordinal:
        ((only, thread),) = threads.items()
        if run and thread[0].entry.origin.run not in (run, None):
            return only  # a later run has read the opening alone
    return named if named in threads or claim.text else None


def _as_opened(claim: ItemClaim) -> ItemClaim:
    return claim.model_copy(update={"text": claim.about}) if claim.about else claim


def _states(thread: Sequence[Said], ontology: Ontology) -> list[ItemState]:
    opening = thread[0]
    predicate = ontology.predicates.get(opening.claim.predicate)
    statuses = predicate.statuses if predicate else ()
    blank = ItemState(opening.subject, "", statuses[0] if statuses else None, opening.at)
    states = [_after(blank, opening)]
    for said in sorted(thread, key=_in_order):
        state, ends = states[-1], said.claim.ends
        if said is opening and not ends:
            continue
        if said.at < opening.at:  # late history: it had been said before
            state.evidence.append(said)
            state.since = min(state.since, said.at)
        elif ends:
            if not state.ended and _may_end(said, state, opening):
                state.until, state.ended = said.at, ends
                state.evidence += [] if said is opening else [said]
        elif state.ended and said.extracted and said.claim.opened_in:
            continue  # whoever read it had not seen the ending
        elif (following := _after(state, said)).content == state.content and not state.ended:
            state.evidence.append(said)
        else:
            state.until = state.until or said.at
            states.append(following)
    for state in states:
        state.is_open = state.status in statuses[:1]
    return states


def _after(state: ItemState, said: Said) -> ItemState:
    claim = said.claim
    reassigns = not (said.extracted or claim.opened_in)  # a producer states whose a keyed item is
    key, confirms = state.key or claim.key, claim.repeats and state.text
    # Another spelling of the key changes nothing.
    properties = {name: key if key and value == claim.key else value for name, value in claim.properties.items()}
    return replace(
        state,
        subject=said.subject if reassigns else state.subject,
        text=state.text if confirms else claim.text or state.text or claim.about or "",
        status=claim.status or state.status,
        date=claim.date or state.date,
        key=key,
        properties={**state.properties, **properties},
        parties=state.parties if confirms else {**state.parties, **said.parties},
        since=said.at,
        evidence=[said],
        until=None,
        ended=None,
    )


def _may_end(said: Said, state: ItemState, opening: Said) -> bool:
    """Anyone may report an item done, but only its owner, or whoever told of it, can take it back."""
    return not said.extracted or said.speaker in (state.subject.entity_id, opening.speaker)
