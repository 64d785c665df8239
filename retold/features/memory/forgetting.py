"""Withdraws a fact, a relation or an item, with whatever else the same words gave."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from retold.agents.fusion.state import StoredClaim
from retold.features.arguments import Key
from retold.features.memory.assistant import ASSISTANTS
from retold.features.memory.verdicts import Decided, EventBuilder, give
from retold.features.operation import Call
from retold.features.work.arguments import IdempotencyKey
from retold.projections.facts.entities import identities_of
from retold.projections.items.reading import ItemReader
from retold.schemas import ids
from retold.schemas.claims import FactClaim, ItemClaim
from retold.schemas.errors import Conflict, NotFound
from retold.schemas.events.claims import ClaimsMade
from retold.schemas.verdicts import Verdict


@ASSISTANTS.route("POST /forget", destructive=True, example={"id": "…"})
def forget(
    call: Call,
    id: Annotated[Key, Field(description="Of a fact, a relation or an item")],
    *,
    user_id: Annotated[Key | None, Field(description="Refuse unless it is about this user, or their word")] = None,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """Withdraw a fact or an item, and keep the words that it quoted from assistants. The message stays until erased."""
    return give(call, idempotency_key, ("forget", id), lambda builder: _forget(builder, id, user_id))


def _forget(builder: EventBuilder, row_id: str, user_id: str | None) -> Iterator[Verdict | ClaimsMade]:
    history = ItemReader(builder.connection, builder.space).history(row_id)
    evidence: Sequence[StoredClaim] = ()
    with suppress(NotFound):
        evidence = builder.evidence(history[-1] if history else builder.row(row_id))
    if not evidence or (user_id and not _is_theirs(builder, evidence, user_id)):
        whose = f"of the user {user_id!r}" if user_id else f"of the space {builder.space!r}"
        raise NotFound(f"no fact or item {whose} has the id {row_id!r}; recall and profile give ids")
    others = builder.state.of_sources({entry.origin.source for entry, _ in evidence})
    gone = {one.entry.claim_id: one for one in (*evidence, *others) if one in evidence or _repeats(one, evidence)}
    of_items = [one.placement for one in gone.values() if isinstance(one.entry.claim, ItemClaim)]
    for item_id in sorted({placement.target_id for placement in of_items if placement and placement.target_id}):
        with suppress(Conflict):  # it has ended already
            yield builder.follow_up(builder.item(item_id), ends="withdrawn")
    # A replaced item cannot be withdrawn, so its claims are rejected.
    was_replaced = bool(history) and history[-1].ended == "replaced"
    rejected = (one for one in gone.values() if was_replaced or not isinstance(one.entry.claim, ItemClaim))
    yield from builder.reject(rejected, forgets=True)


def _is_theirs(builder: EventBuilder, evidence: Sequence[StoredClaim], user_id: str) -> bool:
    theirs = set(identities_of(builder.connection, builder.space, ids.entity_id(builder.space, user_id)))
    return any(theirs & {entry.origin.speaker_id, placed and placed.entities[0]} for entry, placed in evidence)


def _repeats(other: StoredClaim, evidence: Sequence[StoredClaim]) -> bool:
    """Whether it would keep showing the words: an item whose sentence holds the fact, or a fact from the item's."""
    claim, placement = other.entry.claim, other.placement
    if not (claim and claim.quote and placement and placement.live and placement.target_id):
        return False
    beside = [entry.claim for entry, _ in evidence if entry.origin.source == other.entry.origin.source]
    if isinstance(claim, ItemClaim):
        values = (one.value.casefold() for one in beside if isinstance(one, FactClaim) and one.value)
        quotes = (one.quote for one in beside if one and one.quote and not isinstance(one, ItemClaim))
        text = claim.text or ""
        return any(value in text.casefold() for value in values) or any(quote in text for quote in quotes)
    texts = (one.text or "" for one in beside if isinstance(one, ItemClaim))
    return any(claim.quote.rstrip(".!") in text for text in texts)
