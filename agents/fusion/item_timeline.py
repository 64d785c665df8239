"""The timelines of a group's items: a function of the set of its claims, and of nothing else."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple

from retold.agents.fusion.state import Entry
from retold.agents.values import words
from retold.schemas import ids
from retold.schemas.claims import Ending, ItemClaim, Mention
from retold.schemas.ontology import Ontology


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


def _meant(follow_up: Said, threads: Mapping[tuple[str, int], Sequence[Said]]) -> tuple[str, int] | None:
    """The item that a follow-up is on. With words of its own, it stands alone where the opening is gone."""
    claim = follow_up.claim
    named = claim.predicate, claim.ordinal
    if claim.about:  # another run may number, word or type the message's items differently
        meant = words(claim.about)

        def likeness(name: tuple[str, int]) -> tuple[float, bool]:
            opening = threads[name][0].claim
            own = (words(text or "") for text in (opening.quote, opening.text))
            return max(len(meant & other) / (min(len(meant), len(other)) or 1) for other in own), name == named

        best = max(sorted(threads), key=likeness, default=None)
        if best and (likeness(best)[0] > 0.5 or (best == named and len(threads) == 1 and claim.key)):
            return best
        named = claim.predicate, -1 - claim.ordinal if threads.get(named) else claim.ordinal
    elif named not in threads and len(threads) == 1:
        ((only, thread),) = threads.items()
        if thread[0].entry.origin.run != follow_up.entry.origin.run and not claim.ordinal:
            return only
    return named if named in threads or claim.text else None


def _states(thread: Sequence[Said], ontology: Ontology) -> list[ItemState]:
    opening, *rest = thread
    predicate = ontology.predicates.get(opening.claim.predicate)
    statuses = predicate.statuses if predicate else ()
    blank = ItemState(opening.subject, "", statuses[0] if statuses else None, opening.at)
    states = [_after(blank, opening)]
    for said in sorted([opening, *rest], key=_in_order):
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
    return states


def _after(state: ItemState, said: Said) -> ItemState:
    claim = said.claim
    reassigns = not (said.extracted or claim.opened_in)  # a producer states whose a keyed item is
    key = state.key or claim.key
    # Another spelling of the key changes nothing.
    properties = {name: key if key and value == claim.key else value for name, value in claim.properties.items()}
    return replace(
        state,
        subject=said.subject if reassigns else state.subject,
        text=claim.text or state.text,
        status=claim.status or state.status,
        date=claim.date or state.date,
        key=key,
        properties={**state.properties, **properties},
        parties={**state.parties, **said.parties},
        since=said.at,
        evidence=[said],
        until=None,
        ended=None,
    )


def _may_end(said: Said, state: ItemState, opening: Said) -> bool:
    """Anyone may report an item done, but only its owner, or whoever told of it, can take it back."""
    return not said.extracted or said.speaker in (state.subject.entity_id, opening.speaker)
