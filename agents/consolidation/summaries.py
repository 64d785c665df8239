"""Writes a summary: by a model if there is one, else out of the sources' own words."""

from collections import Counter
from collections.abc import Sequence
from importlib.resources import files
from math import log, sqrt

from retold.agents.memory import KnownFact, Profile, Quote
from retold.agents.memory_lines import item_line
from retold.agents.memory_text import literal, profile_text
from retold.agents.models.interface import Reply, Request, Stop, UserTurn
from retold.agents.recall.terms import terms

MAX_CHARACTERS = 2000
_MAX_LINE, _LINES, _ITEMS = 240, 3, 6
_MAX_PROMPT_LINE = 600


def _request(kind: str, prompt: str) -> Request:
    system = (files(__package__) / f"{kind}.txt").read_text("utf-8")
    return Request(system, (UserTurn(prompt),), max_tokens=2000, effort="low")


def entity_request(profile: Profile) -> Request:
    # Who a promise was made to is no source of the summary, so it would outlast their erasure.
    items = (item_line(item.model_copy(update={"properties": {}}), profile.entity_id) for item in profile.items)
    return _request("entity", "\n  ".join((profile_text(profile, lambda entity_id, name: "-"), *items)))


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
        what if member.name.startswith(f"{(what := member.label or member.role)} (") else f"{member.name} ({what})"
        for relation in profile.relations
        if relation.current
        for member in relation.members
        if member.entity_id != profile.entity_id and member.current
    ]
    told = [
        (item.is_open, _cut(item.text).rstrip(".")) for item in profile.items if item.status is None or item.is_open
    ]
    parts = {
        "": listed(profile.facts),
        "Open: ": "; ".join([text for is_open, text in told if is_open][:_LINES]),
        "Lately: ": "; ".join([text for is_open, text in told if not is_open][:_LINES]),
        "Related: ": ", ".join(related),
        "Earlier: ": listed(profile.history),
    }
    return f"{profile.name}: {' '.join(f'{title}{text}.' for title, text in parts.items() if text)}"[:MAX_CHARACTERS]


def chat_extract(messages: Sequence[Quote], kept: Sequence[Quote] = ()) -> str:
    """The words behind its items, and while those are few, the messages that cover most. In their order."""
    shown = list(dict.fromkeys(kept))[:_ITEMS]
    used = {quote.message_id for quote in shown}
    shown += _most_telling([message for message in messages if message.message_id not in used], _LINES - len(shown))
    order = {message.message_id: at for at, message in enumerate(messages)}
    return "\n".join(f"{one.sender}: {_cut(one.text)}" for one in sorted(shown, key=lambda one: order[one.message_id]))


def _most_telling(messages: Sequence[Quote], count: int) -> list[Quote]:
    """Those that best cover what the stretch keeps coming back to."""
    if count <= 0:
        return []
    own = [set(terms(message.text)) for message in messages]
    weights = {term: log(1 + count) for term, count in Counter(term for words in own for term in words).items()}
    chosen: list[int] = []
    for _ in range(min(count, len(messages))):
        left = (at for at in range(len(messages)) if at not in chosen)
        chosen.append(max(left, key=lambda at: sum(sorted(weights[t] for t in own[at])) / sqrt(len(own[at]) + 4)))
        weights.update(dict.fromkeys(own[chosen[-1]], 0))
    return [messages[at] for at in chosen]


def _cut(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _MAX_LINE else line[:_MAX_LINE].rpartition(" ")[0] + "…"
