"""Whose words a text may repeat, so that erasing them takes the text too."""

import re
from dataclasses import dataclass

from pydantic import JsonValue

from retold.schemas import ids

_NAME_WORDS = 4
_MAX_NAMES = 5000


@dataclass(frozen=True)
class Trace:
    sources: frozenset[str] = frozenset()  # messages, and records of work memory
    entity_ids: frozenset[str] = frozenset()

    def __or__(self, other: "Trace") -> "Trace":
        return Trace(self.sources | other.sources, self.entity_ids | other.entity_ids)

    @property
    def identities(self) -> tuple[str, ...]:
        return tuple(sorted(self.sources | self.entity_ids))


def trace_of(space: str, result: JsonValue) -> Trace:
    """The messages, memories and entities anywhere in what an operation gave."""
    sources, entities, waiting = set[str](), set[str](), [result]
    while waiting:
        match waiting.pop():
            case list(items):
                waiting += items
            case dict(fields):
                waiting += fields.values()
                chat, message = fields.get("chat"), fields.get("message_id") or fields.get("id")
                if isinstance(chat, str) and isinstance(message, str):
                    sources.add(ids.message_source(space, chat, message))
                sources.update(_texts(fields.get("memory_id")))
                for key in ("entity_id", "entity_ids", "sender_entity_id"):
                    entities.update(_texts(fields.get(key)))
    return Trace(frozenset(sources), frozenset(entities))


def _texts(value: JsonValue) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


def possible_names(text: str) -> list[str]:
    """Each run of a few words that starts with a capital."""
    words = re.findall(r"\w+(?:-\w+)*", re.sub(r"\\[nrt]", " ", text))
    runs = (
        " ".join(words[at : at + length])
        for length in range(1, _NAME_WORDS + 1)
        for at, word in enumerate(words)
        if word[0].isupper()
    )
    return list(dict.fromkeys(runs))[:_MAX_NAMES]
