"""Decides whether a passage is worth keeping, and as what."""

from retold.agents.extraction.local.items.classifier import PREDICATES, Odds
from retold.agents.extraction.local.items.passages import Passage

# How sure it must be that a passage is any item at all. People tell an assistant little about themselves that they
# don't want kept, and tell each other much. What names a day, a place or a diagnosis is seldom small talk.
_ASSISTANT_PERSONAL, _ASSISTANT, _CONCRETE, _OTHER = 0.3, 0.55, 0.6, 0.85
_SURE = 0.6
_SHORT = 14  # terms
_CONCRETE_KINDS = frozenset({"DATE", "PLACE", "NAME", "MILESTONE", "AILMENT", "MEDICINE", "DEVICE", "PREFER", "DECIDE"})
# Without a word of these kinds, the classifier must be sure of the predicate.
_SIGNS = {
    "health": {"AILMENT", "MEDICINE", "BODY"},
    "decision": {"DECIDE"},
    "possession": {"OWN", "DEVICE"},
    "commitment": {"WILL", "PROMISE", "DELIVER"},
    "preference": {"LIKE", "PREFER", "WANT", "ALWAYS"},
}


def predicate_of(passage: Passage, odds: Odds, *, to_assistant: bool, elaborates: bool) -> str | None:
    """`elaborates` is for a passage after one that was kept: it has to bring something of its own."""
    odds = _as_news(passage, odds)
    likely = (name for name in PREDICATES if odds[name] > _SURE or passage.kinds & _SIGNS.get(name, passage.kinds))
    predicate, worth = max(likely, key=odds.__getitem__), sum(odds[name] for name in PREDICATES)
    if to_assistant and passage.has("remember") and len(passage.terms) > 3:
        is_asked = passage.is_question and not passage.has("request")
        return None if is_asked else predicate if odds[predicate] > _SURE else "note"
    if passage.is_question and not (predicate == "instruction" and odds[predicate] > _SURE):
        return None
    if to_assistant:
        is_told = any(term.kind in ("I", "WE", "MY") for term in passage.body[:3]) and bool(passage.topics)
        return predicate if worth > (_ASSISTANT_PERSONAL if is_told else _ASSISTANT) else None
    if predicate == "instruction":  # to a person, it is a wish or mere advice
        return "preference" if worth > _OTHER and passage.is_personal else None
    if not (passage.topics or (passage.dates and odds["commitment"] > _SURE)):
        return None
    if passage.kinds & _CONCRETE_KINDS or predicate == "commitment":
        return predicate if worth > (_OTHER if elaborates and len(passage.terms) > _SHORT else _CONCRETE) else None
    is_clear = len(passage.topics) > 1 or (odds[predicate] > _OTHER and "IT" not in passage.kinds)
    return predicate if worth > _OTHER and is_clear and odds[predicate] > _SURE and not elaborates else None


def _as_news(passage: Passage, odds: Odds) -> Odds:
    """A follow-up of nothing that is known is still an event, or a plan for the new date."""
    is_deed = len(passage.topics) > 1 and passage.is_personal
    return {
        **odds,
        "event": odds["event"] + odds["done"] * is_deed,
        "plan": odds["plan"] + odds["moved"] * bool(passage.dates and passage.topics),
    }


def is_own(passage: Passage, predicate: str) -> bool:
    """Among people and without an "I" or a "my", only a short report or a date can be about the speaker."""
    if passage.is_personal:
        return True
    verb = next((term for term in passage.body if term.kind not in ("LATELY", "DATE", "FILLER")), passage.body[0])
    is_report = "PAST" in verb.tags or verb.kind in ("WILL", "GO", "AILMENT") or "AILMENT" in passage.kinds
    is_dated = bool(passage.dates) and predicate in ("plan", "event")
    return len(passage.terms) <= _SHORT and (is_report or is_dated or predicate == "commitment")
