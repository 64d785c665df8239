"""Puts records into a few words, and shortens texts with no model."""

import re
from collections import Counter
from collections.abc import Collection
from math import log, sqrt

import orjson
from pydantic import JsonValue

from retold.agents.recall.terms import terms
from retold.schemas.work.actions import Action

_SENTENCE_END = re.compile(r"(?<=[.!?…])\s+|(?<=[。！？])|\n+")
_MOST_SENTENCES = 2000


def clipped(text: str, length: int) -> str:
    """On one line."""
    line = " ".join(text[: 4 * length].split())
    return line if len(line) <= length and len(text) <= 4 * length else line[: length - 1].rstrip() + "…"


def sentence(text: str, length: int = 600) -> str:
    line = clipped(text, length)
    return line if not line or line[-1] in ".!?…。！？" else f"{line}."


def plain(value: JsonValue) -> str:
    return value if isinstance(value, str) else "" if value is None else orjson.dumps(value).decode()


def outcome_of(action: Action) -> str:
    return action.error or action.summary or plain(action.result)


def shortened(text: str, length: int, topic: Collection[str] = ()) -> str:
    """The sentences that best cover the `topic`'s terms and the text's own, in their order."""
    if len(text) <= length:
        return text
    sentences = list(dict.fromkeys(filter(None, map(str.strip, _SENTENCE_END.split(text)))))[:_MOST_SENTENCES]
    own = [set(terms(candidate)) for candidate in sentences]
    counts = Counter(term for own_terms in own for term in own_terms)
    weights = {term: log(1 + count) + 5 * (term in topic) for term, count in counts.items()}

    def worth(at: int) -> float:
        return sum(sorted(weights[term] for term in own[at])) / sqrt(len(own[at]) + 4) * (1.3 if at == 0 else 1)

    left, room, chosen = list(range(len(sentences))), length + 1, list[int]()
    while left:
        best = max(left, key=worth)
        if len(sentences[best]) >= room:  # only the first choice can be too long
            return clipped(sentences[best], length)
        chosen.append(best)
        room -= len(sentences[best]) + 1
        weights.update(dict.fromkeys(own[best], 0))
        left = [at for at in left if at != best and len(sentences[at]) < room and worth(at)]
    return " ".join(sentences[at] for at in sorted(chosen))
