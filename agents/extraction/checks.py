"""The checks that every extracted claim passes before it is logged, whichever extractor made it."""

import re

from retold.agents.extraction.window import Message
from retold.agents.validation import validated
from retold.schemas.claims import Claim, FactClaim, ItemClaim
from retold.schemas.errors import InvalidInput
from retold.schemas.ontology import Ontology

_ALIKE = {char: f"[{group}]" for group in ("'’‘", '"“”«»', "-–—", "её") for char in group}


def checked(claim: Claim, message: Message, ontology: Ontology) -> Claim:
    """The claim with the message's exact words as its quote. Raises `InvalidInput` with what to mend."""
    _check_speaker(claim, message, ontology)
    quote = find_quote(claim.quote or "", message.text)
    if quote is None:
        raise InvalidInput("the quote is not in that message; copy its words exactly")
    return validated(claim if quote == claim.quote else claim.model_copy(update={"quote": quote}), ontology)


def _check_speaker(claim: Claim, message: Message, ontology: Ontology) -> None:
    sender = message.sender
    if isinstance(claim, FactClaim | ItemClaim) and (predicate := ontology.predicates.get(claim.predicate)):
        is_own = claim.subject.id == sender.id and not message.forwarded_from
        if predicate.own_words and not is_own:
            raise InvalidInput(f"only a person's own words make their {claim.predicate}; leave it out")
        if sender.role in predicate.evidence:
            return
        if "user" not in predicate.evidence:
            raise InvalidInput(f"{claim.predicate} counts only from the role {' or '.join(predicate.evidence)}")
    if sender.role != "user":
        raise InvalidInput("an assistant's or a system's message is no evidence; quote a person")


def find_quote(quote: str, text: str) -> str | None:
    """The span of `text` that reads as `quote`, allowing for case, spacing and kinds of quotation mark."""
    quote = quote.strip()
    if not quote:
        return None
    if quote in text:
        return quote
    parts = ("".join(_ALIKE.get(char) or re.escape(char) for char in word) for word in quote.lower().split())
    found = re.search(r"\s+".join(parts), text, re.IGNORECASE)
    return found.group() if found else None
