"""Finds the records and the tool calls that hold a name, or once did. Only the log knows their earlier versions."""

import re
from collections.abc import Collection, Iterator

import orjson

from retold.schemas.events.calls import ToolEvent
from retold.schemas.topics import Topic
from retold.schemas.work.record import Change
from retold.streams.log.interface import Log, Record, scan
from retold.streams.runtime.stage import events_in

_WORD = re.compile(r"[^\W_]{2,}")


def identities_naming(log: Log, space: str, names: Collection[str]) -> set[str]:
    """A name of one word must match in case too: "Apple" is not in "an apple"."""
    if not (names := [name for name in names if _WORD.search(name)]):
        return set()
    spelt = (r"\s+".join(map(re.escape, name.split())) for name in names)
    either = "|".join(f"(?i:{spelling})" if r"\s+" in spelling else spelling for spelling in spelt)
    # A letter before the name is no part of it if it ends an escape, in a text that quotes JSON.
    pattern = re.compile(rf"(?:(?<![^\W_])|(?<=\\[nrt]))(?:{either})(?![^\W_])")
    mark, words = b'"space":' + orjson.dumps(space), [max(_WORD.findall(name), key=len).lower() for name in names]

    def worth_decoding(record: Record) -> bool:
        text = record.body.decode(errors="replace").lower() if mark in record.body else ""
        return any(word in text for word in words)

    found = set()
    log.flush()
    for records in scan(log, {}, log.ends([Topic.WORK, Topic.TOOL_CALLS])):
        for event in events_in(filter(worth_decoding, records), "erasure", None):
            if event.space == space and isinstance(data := event.data, Change | ToolEvent):
                told = data.record if isinstance(data, Change) else data
                if any(map(pattern.search, _texts([*told.model_dump().values()]))):
                    found.add(data.subjects(space)[0])
    return found


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts(item)
