"""The extracted claims that fusion places on nobody, whichever extractor made them."""

import re

from retold.agents.fusion.state import Entry, mentions_of
from retold.schemas.claims import FactClaim, Mention, RelationClaim
from retold.schemas.ontology import Ontology

_NOBODY = re.compile(r"(?i)(unknown|anonymous|hidden|deleted)( (author|sender|user|account))?|удал[её]нный аккаунт")
_UNIT = r"(?:team|squad|project|department|division|committee)"
_UNIT_BEFORE = r"(?:team|project|команд|проект|отдел)[а-я]{0,2}"
_TITLE = r"(?! (?:lead|manager|member|head|director|coordinator))"


def is_admitted(entry: Entry, ontology: Ontology) -> bool:
    claim, origin = entry.claim, entry.origin
    if claim is None or origin.kind != "extracted":
        return True
    if origin.forwarded and any(map(_is_nobody, filter(None, mentions_of(claim, ontology)))):
        return False
    if isinstance(claim, FactClaim):
        predicate = ontology.predicates.get(claim.predicate)
        return not (predicate and predicate.relation == "employment" and _is_unit(claim.value, claim.quote or ""))
    if isinstance(claim, RelationClaim) and claim.relation_type == "employment":
        employers = (member.entity.name for member in claim.members if member.role == "employer")
        return not any(_is_unit(name, claim.quote or "") for name in employers if name)
    return True


def _is_nobody(mention: Mention) -> bool:
    """Exports give all the forwards whose author they don't know one such name."""
    return not (mention.id or mention.handle) and _NOBODY.fullmatch(mention.name or "") is not None


def _is_unit(name: str, quote: str) -> bool:
    """Whether it names a team or a project. Capitals can make the word part of a firm's name, as in "Team Liquid"."""
    if re.search(rf"(?:^|\s)(?:{_UNIT}|Team|Squad)$|^{_UNIT_BEFORE} |^(?:Команда|Отдел) ", name):
        return True
    said = [found.span() for found in re.finditer(re.escape(name), quote, re.IGNORECASE)] if name else []
    return bool(said) and all(
        re.match(rf" (?:{_UNIT}|Team)\b{_TITLE}", quote[end:])
        or re.search(rf"\b{_UNIT_BEFORE} [\"«“]?$", quote[:start])
        for start, end in said
    )
