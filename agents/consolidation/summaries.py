"""Writes a summary: by a model if there is one, else out of the sources' own words."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from math import log, sqrt

from retold.agents.memory import KnownFact, Profile, Quote
from retold.agents.memory_text import literal, profile_text
from retold.agents.models.interface import Reply, Request, Stop, UserTurn
from retold.agents.recall.terms import terms

MAX_CHARACTERS = 2000
_MAX_LINE, _LINES = 240, 3
_MAX_PROMPT_LINE = 600


def _request(kind: str, prompt: str) -> Request:
    system = (files(__package__) / f"{kind}.txt").read_text("utf-8")
    return Request(system, (UserTurn(prompt),), max_tokens=2000, effort="low")


def entity_request(profile: Profile) -> Request:
    return _request("entity", profile_text(profile, lambda entity_id, name: "-"))


def chat_request(messages: Sequence[Quote]) -> Request:
    lines = (f"{m.sent_at:%Y-%m-%d %H:%M} {literal(m.sender)}: {literal(m.text, _MAX_PROMPT_LINE)}" for m in messages)
    return _request("chat", "\n".join(lines))


def text_of(reply: Reply) -> str | None:
    """None if the model refused, or was cut short."""
    text = reply.text.encode(errors="replace").decode().replace("\0", "").strip()[:MAX_CHARACTERS]
    return text if text and reply.stop is Stop.END_TURN else None


def entity_extract(profile: Profile) -> str:
    def listed(facts: Sequence[KnownFact]) -> str:
        values: dict[str, list[str]] = {}
        for fact in facts:
            until = f" until {fact.valid_until}" if fact.valid_until else ""
            values.setdefault(fact.predicate.replace("_", " "), []).append(fact.value[:_MAX_LINE] + until)
        return "; ".join(f"{predicate} {', '.join(group)}" for predicate, group in values.items())

    related = [
        f"{member.name} ({member.label or member.role})"
        for relation in profile.relations
        if relation.current
        for member in relation.members
        if member.entity_id != profile.entity_id and member.current
    ]
    parts = {"": listed(profile.facts), "Related: ": ", ".join(related), "Earlier: ": listed(profile.history)}
    return f"{profile.name}: {' '.join(f'{title}{text}.' for title, text in parts.items() if text)}"[:MAX_CHARACTERS]


def chat_extract(messages: Sequence[Quote]) -> str:
    """The few messages that best cover what the stretch keeps coming back to, in their order."""
    own = [set(terms(message.text)) for message in messages]
    weights = {term: log(1 + count) for term, count in Counter(term for words in own for term in words).items()}
    chosen: list[int] = []
    for _ in range(min(_LINES, len(messages))):
        left = (at for at in range(len(messages)) if at not in chosen)
        chosen.append(max(left, key=lambda at: sum(sorted(weights[t] for t in own[at])) / sqrt(len(own[at]) + 4)))
        weights.update(dict.fromkeys(own[chosen[-1]], 0))
    return "\n".join(f"{messages[at].sender}: {_cut(messages[at].text)}" for at in sorted(chosen))


def _cut(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MAX_LINE else line[:_MAX_LINE].rpartition(" ")[0] + "…"
