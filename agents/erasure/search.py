"""Looks for an erased entity in any value, and notes the places that may mean someone else."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import BaseModel

from retold.agents.erasure.clauses import Said, joined, spans_about
from retold.agents.erasure.names import Meaning, Setting, Target
from retold.agents.redaction import text_key
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.claims import Mention
from retold.schemas.events.claims import Blanks, Span
from retold.schemas.people import Named

_AROUND = 40
_NO_WORDS = {
    "type",
    "quote",
    "wording",
    "predicate",
    "relation_type",
    "reading",
    "role",
    "kind",
    "gender",
    "status",
    "opened_in",
}


class Place(Frozen):
    """Where a name may be the erased entity's or another's. It is left as it is."""

    kind: Literal["message", "statement", "record", "tool_call", "dead_letter", "chat"]
    chat: str | None = None
    id: str | None = None
    text: str


def _excerpt(text: str, start: int, end: int) -> str:
    """In whole words, where the text has spaces."""
    before, after = text[max(0, start - _AROUND - 1) : start], text[end : end + _AROUND + 1]
    if len(before) > _AROUND:
        before = "…" + re.sub(r"^\S*\s+", "", before)
    if len(after) > _AROUND:
        after = re.sub(r"\s+\S*\Z", "", after) + "…"
    return before + text[start:end] + after


def texts(value: object, key: str = "") -> Iterator[tuple[str, str]]:
    """Each string and whole number in a value, with the key that it stands under."""
    if isinstance(value, str) or type(value) is int:
        yield key, str(value)
    elif isinstance(value, BaseModel):
        yield from (pair for name, item in vars(value).items() for pair in texts(item, name))
    elif isinstance(value, dict):
        for name, item in value.items():
            yield "", name
            yield from texts(item, f"{key} {name}" if name == "id" else name)
    elif isinstance(value, list | tuple):
        yield from (pair for item in value for pair in texts(item, key))


@dataclass
class Search:
    space: str
    target: Target
    doubtful: dict[str, Place] = field(default_factory=dict)  # by subject

    def _names(self, text: str, setting: Setting, subject: str, place: dict[str, Any], key: str = "") -> list[Span]:
        """Where it is surely named. The first doubtful place of each subject is noted."""
        hits = self.target.hits(text, setting, key)
        for start, end, meaning in hits:
            if meaning is Meaning.DOUBTFUL and subject and subject not in self.doubtful:
                self.doubtful[subject] = Place(**place, text=_excerpt(text, start, end))
        return [(start, end) for start, end, meaning in hits if meaning is Meaning.SURE]

    def _spans(
        self, text: str, setting: Setting, names: list[Span], gone: Sequence[Said] = (), kept: Sequence[Said] = ()
    ) -> list[Span]:
        """What stands around a name is said about it. What stands around a quotation is not."""
        quoted = self.target.wrote.quoted_in(text, setting.at)[0] if names else []
        return joined([*spans_about(text, [span for span in names if span not in quoted], gone, kept), *quoted], text)

    def _blanks(self, value: object, setting: Setting, subject: str = "", **place: Any) -> Blanks:
        found = ((text, self._names(text, setting, subject, place, key)) for key, text in texts(value))
        return {text_key(text): tuple(self._spans(text, setting, names)) for text, names in found if names}

    def _is_target(self, named: Named, setting: Setting) -> bool:
        if named.id:
            return ids.entity_id(self.space, named.id) in self.target.identities
        said = (named.name or "", f"@{(named.handle or '').lstrip('@')}")
        return any(self.target.is_sure_in(text, setting) for text in said)

    def _holds_name(self, value: BaseModel, setting: Setting) -> bool:
        """Fusion has not placed the claims of a standby run, and a value is never placed."""
        if isinstance(value, Mention) and value.id:
            return ids.entity_id(self.space, value.id) in self.target.identities
        for name, item in vars(value).items():
            for part in item.values() if name == "parties" else item if isinstance(item, tuple) else [item]:
                if isinstance(part, BaseModel):
                    if self._holds_name(part, setting):
                        return True
                elif name not in _NO_WORDS and any(
                    self.target.is_sure_in(text, setting, key) for key, text in texts(part, name)
                ):
                    return True
        return False
