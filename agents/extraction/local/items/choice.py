"""Decides whether a passage is worth keeping, as what, and how surely."""

from itertools import dropwhile, takewhile
from typing import NamedTuple

from retold.agents.extraction.local.items.classifier import PREDICATES, Odds
from retold.agents.extraction.local.items.passages import FIRST_PERSON, Passage

# How sure it must be that a passage is any item at all. People tell an assistant little about themselves that they
# don't want kept, and tell each other much. What names a day, a place or a diagnosis is seldom small talk.
_ASSISTANT_PERSONAL, _ASSISTANT, _CONCRETE, _OTHER = 0.4, 0.55, 0.8, 0.92
_SURE = 0.6
_SHORT = 14  # terms
_LEAD_IN = 10
_WEIGHTY = frozenset({"AILMENT", "MEDICINE"})
_CONCRETE_KINDS = frozenset({"DATE", "PLACE", "MILESTONE", "DEVICE", "PREFER", "DECIDE"})
_NO_PERSON = frozenset({"IT", "THEY", "YOU", "ASK", "IF", "WOULD"})
# Without a word of these kinds, the classifier must be sure of the predicate.
_SIGNS = {
    "health": {"AILMENT", "MEDICINE", "BODY"},
    "decision": {"DECIDE"},
    "possession": {"OWN", "DEVICE"},
    "commitment": {"WILL", "PROMISE", "DELIVER"},
    "instruction": {"ALWAYS", "REPLY", "NOT", "INSTEAD", "ME"},
    "preference": {"LIKE", "PREFER", "WANT", "ALWAYS"},
}
_AHEAD = frozenset({"WILL", "INTEND", "WANT", "MUST", "GO", "DATE", "PROMISE", "DELIVER", "MILESTONE", "OCCASION"})
_BEFORE_VERB = frozenset({"ALWAYS", "NOT", "FILLER"})
_WISHED = frozenset({"чтобы", "чтоб"})  # the past tense after these tells of nothing that happened


class Choice(NamedTuple):
    predicate: str
    confidence: float


def may_matter(passage: Passage, *, to_assistant: bool) -> bool:
    """False for most of a chat, which then costs no classifying."""
    if to_assistant:
        return True
    if passage.is_question:
        return bool(passage.dates) or passage.has("request")
    return len(passage.terms) <= _SHORT or passage.is_personal or not passage.kinds.isdisjoint(("DATE", "AILMENT"))


def choose(passage: Passage, odds: Odds, *, to_assistant: bool, elaborates: bool) -> Choice | None:
    """`elaborates` is for a passage after one that was kept: it has to bring something of its own."""
    odds = _as_news(passage, odds)
    fitting = [name for name in PREDICATES if _fits(passage, name, odds[name])]
    predicate = max(fitting, key=odds.__getitem__)
    if to_assistant and passage.has("remember") and len(passage.terms) > 3:
        is_asked = passage.is_question and not passage.has("request")
        return None if is_asked else Choice(predicate if odds[predicate] > _SURE else "note", 0.9)
    if passage.is_question and not (predicate == "instruction" and odds[predicate] > _SURE):
        return None
    if passage.body[0].kind == "IF" and predicate != "instruction":
        return None
    worth = sum(odds[name] for name in PREDICATES)
    if to_assistant:
        is_told = _opens_with(passage) in FIRST_PERSON or passage.body[0].form.endswith("1")
        least = _OTHER if passage.body[0].kind in ("YOU", "ASK") and not passage.is_personal else _ASSISTANT
        if worth < (_ASSISTANT_PERSONAL if is_told and passage.topics else least):
            return None
        return Choice(predicate, 0.9 if worth > _OTHER else 0.7 if worth > _CONCRETE else 0.5)
    if worth < _SURE:
        return None
    if predicate == "instruction":  # to a person, it is a wish or mere advice
        predicate = "preference"
    if not _is_news(passage, predicate, worth, elaborates):
        return None
    return Choice(predicate, 0.8 if worth > _OTHER and passage.kinds & _CONCRETE_KINDS else 0.7)


def _fits(passage: Passage, predicate: str, odds: float) -> bool:
    """An event has happened and a plan has not, whatever their words suggest."""
    if predicate == "event":
        told = takewhile(lambda term: term.word not in _WISHED, passage.terms)
        return any("PAST" in term.tags for term in told) or any(date.way < 0 for date in passage.dates)
    if predicate == "plan":
        return bool(passage.kinds & _AHEAD) or any(term.form.startswith(("ING", "FUTURE")) for term in passage.terms)
    if predicate == "instruction" and _only_tells(passage):
        return False
    return odds > _SURE or bool(passage.kinds & _SIGNS.get(predicate, passage.kinds))


def _only_tells(passage: Passage) -> bool:
    """Whether it opens as an order does, with a verb that gives none: "never had a car", "don't know why"."""
    if passage.body[0].kind not in ("ALWAYS", "NOT") and passage.body[0].word != "do":
        return False
    rest = list(dropwhile(lambda term: term.kind in _BEFORE_VERB or term.word == "do", passage.body))
    if not rest or any(term.kind in ("YOU", "REPLY") or "@imperative" in term.tags for term in rest):
        return False
    verb = rest[0]
    is_past = verb.form.startswith("PAST") and "BASE" not in verb.tags
    is_told = is_past or verb.form.endswith("1") or verb.kind == "LIKE" or verb.word == "know"
    return is_told and not any(term.kind in ("SIGN", "JOINT") for term in rest[:-1])  # an order may follow


def _is_news(passage: Passage, predicate: str, worth: float, elaborates: bool) -> bool:
    """Whether, among people, a friend would remember it, and understand it without the words around it."""
    if passage.has("chatter") or not (passage.topics or (passage.dates and predicate == "commitment")):
        return False
    if predicate == "commitment":
        return "WOULD" not in passage.kinds
    if _opens_with(passage) in _NO_PERSON and not (passage.dates and predicate == "plan" and "IF" not in passage.kinds):
        return False
    if predicate in ("event", "plan") and any(term.kind == "NOT" for term in passage.body[1:4]):
        return False
    if any(not date.is_today for date in passage.dates) or passage.kinds & _WEIGHTY:
        return worth > _CONCRETE or not elaborates
    is_named = any(term.kind == "NAME" for term in passage.body[1:-1])  # at either end, it may be who is spoken to
    if is_named or passage.kinds & _CONCRETE_KINDS:
        return worth > (_OTHER if elaborates else _CONCRETE)
    return worth > _OTHER and (len(passage.topics) > 1 or "IT" not in passage.kinds) and not elaborates


def _opens_with(passage: Passage) -> str | None:
    """The kind of the first word that says who or what it is about."""
    kinds = (term.kind for term in passage.body[:_LEAD_IN] if term.word != "one")
    return next((kind for kind in kinds if kind in FIRST_PERSON or kind in _NO_PERSON or kind == "KIN"), None)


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
