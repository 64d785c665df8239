"""Withdraws a fact, a relation or an item, and takes its words out of what else they gave."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Annotated

from pydantic import Field

from retold.agents.fusion.state import StoredClaim
from retold.agents.recall.terms import terms
from retold.features.arguments import Key
from retold.features.memory.assistant import ASSISTANTS
from retold.features.memory.verdicts import Decided, EventBuilder, give
from retold.features.operation import Call
from retold.features.work.arguments import IdempotencyKey
from retold.projections.facts.entities import identities_of
from retold.projections.items.reading import ItemReader
from retold.schemas import ids
from retold.schemas.claims import Claim, FactClaim, ItemClaim
from retold.schemas.errors import Conflict, NotFound
from retold.schemas.events.claims import ClaimsMade
from retold.schemas.verdicts import Verdict


@ASSISTANTS.route("POST /forget", destructive=True, example={"id": "…"})
def forget(
    call: Call,
    id: Annotated[Key, Field(description="Of a fact, a relation or an item")],
    *,
    user_id: Annotated[
        Key | None, Field(description="Only if it is about this user; else only their own word for it")
    ] = None,
    idempotency_key: IdempotencyKey = None,
) -> Decided:
    """Withdraw a fact or an item, and keep the words that it quoted from assistants. The message stays until erased."""
    return give(call, idempotency_key, ("forget", id), lambda builder: _forget(builder, id, user_id))


def _forget(builder: EventBuilder, row_id: str, user_id: str | None) -> Iterator[Verdict | ClaimsMade]:
    history = ItemReader(builder.connection, builder.space).history(row_id)
    evidence: list[StoredClaim] = []
    with suppress(NotFound):
        evidence = builder.evidence(history[-1] if history else builder.row(row_id))
    if not (theirs := _theirs(builder, evidence, user_id) if user_id else evidence):
        whose = f"of the user {user_id!r}" if user_id else f"of the space {builder.space!r}"
        raise NotFound(f"no fact or item {whose} has the id {row_id!r}; recall and profile give ids")
    opened_it = any(not getattr(entry.claim, "opened_in", None) for entry, _ in theirs) or theirs == evidence
    if history and opened_it and history[-1].ended is None:
        yield builder.follow_up(history[-1], ends="withdrawn")
    elif not (history and history[-1].ended == "withdrawn"):
        yield from builder.reject(theirs, forgets=True)
    for other in builder.state.of_sources({entry.origin.source for entry, _ in theirs}):
        beside = [
            entry.claim for entry, _ in theirs if entry.claim and entry.origin.source == other.entry.origin.source
        ]
        if other not in evidence and other.placement and other.placement.live:
            yield from _without_the_words(builder, other, beside)


def _theirs(builder: EventBuilder, evidence: list[StoredClaim], user_id: str) -> list[StoredClaim]:
    """All that is said of them. Of what is said of someone else, only their own word."""
    own = set(identities_of(builder.connection, builder.space, ids.entity_id(builder.space, user_id)))
    is_about_them = any(placed and placed.entities[0] in own for _, placed in evidence)
    return evidence if is_about_them else [one for one in evidence if one.entry.origin.speaker_id in own]


def _without_the_words(
    builder: EventBuilder, other: StoredClaim, forgotten: Sequence[Claim]
) -> Iterator[Verdict | ClaimsMade]:
    """What says the same goes too. An item whose sentence says more keeps the rest."""
    claim, target_id = other.entry.claim, other.placement and other.placement.target_id
    if isinstance(claim, FactClaim) and claim.quote:
        texts = (one.text or "" for one in forgotten if isinstance(one, ItemClaim))
        if any(_says_little(text.replace(claim.quote, "")) for text in texts if claim.quote in text):
            yield from builder.reject([other], forgets=True)
    elif isinstance(claim, ItemClaim) and target_id:
        with suppress(Conflict):  # it has ended already
            text = (item := builder.item(target_id)).text
            for one in forgotten:
                for words in filter(None, (one.quote, getattr(one, "value", None)) if one.type != "item" else ()):
                    text = re.sub(rf"(?<!\w){re.escape(words)}", "…", text, flags=re.IGNORECASE)
            if text != item.text:
                yield builder.follow_up(item, **({"ends": "withdrawn"} if _says_little(text) else {"text": text}))


def _says_little(text: str) -> bool:
    return len(terms(text)) < 2
