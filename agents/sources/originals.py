"""The record behind a source's events: what a dead letter keeps of it, and by what erasure finds that."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, product

from retold.agents.inbound.field_names import Json
from retold.agents.intake import json_in, named_space, subjects_of
from retold.agents.sources.definition import Source
from retold.agents.sources.expressions import Context
from retold.schemas import ids
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import event_bytes

_SECRET = re.compile("authorization|cookie|password|secret|token|api.?key", re.IGNORECASE)
_MAX_GUESSES = 600


@dataclass
class Original:
    source: Source
    location: str
    context: Context
    raw: bytes | None = None  # None: the value's JSON stands for it
    value: object = None
    events: list[Json] = field(default_factory=list)  # as far as they could be mapped

    @cached_property
    def space(self) -> str:
        """That of its events. If they have several, or it is unknown, the source's own, which is no tenant's."""
        spaces = {named_space(event) for event in self.events}
        return (spaces.pop() if len(spaces) == 1 else None) or self.source.stage

    @cached_property
    def body(self) -> bytes:
        return event_bytes(self.value) if self.raw is None else self.raw

    def kept_context(self) -> str:
        headers = {name: value[:1000] for name, value in self.context.headers.items() if not _SECRET.search(name)}
        key, is_json = self.context.key and self.context.key[:1000], self.context.is_json or self.raw is None
        kept = self.context.model_copy(update={"key": key, "headers": dict(islice(headers.items(), 20))})
        return kept.model_copy(update={"is_json": is_json}).model_dump_json(exclude_defaults=True)

    @cached_property
    def subjects(self) -> list[str]:
        """The first is the letter's alone. Where the mapping gave no id, any value of the record may be that id."""
        space, found = self.space, [ids.digest(self.space, self.location, self.body.hex())]
        if self.value is None:
            return found
        around = [self.context.key, self.context.headers, self.value]
        values = list(islice(dict.fromkeys(_short_values(around)), _MAX_GUESSES))
        found += [subject for event in self.events for subject in subjects_of(space, event)]
        for event in self.events:
            chat, id_, who = (event.get(name) for name in ("chat", "id", "sender"))
            is_post, who = event.get("type") in (None, "message.posted"), who or event.get("entity")
            if not (who.get("id") if isinstance(who, dict) else who):
                found += [ids.entity_id(space, value) for value in values]
            if is_post and None in (chat, id_):
                chats = values if chat is None else [str(chat)]
                pairs = islice(product(chats, values if id_ is None else [str(id_)]), _MAX_GUESSES)
                found += [ids.chat_id(space, one) for one in chats] + [ids.message_source(space, *p) for p in pairs]
                break  # the others' guesses would be the same
        return list(dict.fromkeys(found))


def _short_values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _short_values(inner)
    elif isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(InvalidInput):
            yield from _short_values(json_in(value.encode()))
    elif type(value) in (str, int) and 0 < len(text := str(value)) <= 256:
        yield text
