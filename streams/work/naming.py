"""Finds the records that hold a name, or once did. Only the log knows their earlier versions."""

import re
from collections.abc import Collection, Iterator

import orjson

from retold.schemas.topics import Topic
from retold.schemas.work.record import Change
from retold.streams.log import Log, scan
from retold.streams.stage import events_in


def records_naming(log: Log, space: str, names: Collection[str]) -> set[str]:
    """A name of one word must match in case too: "Apple" is not in "an apple"."""
    spelt = [r"\s+".join(map(re.escape, name.split())) for name in names if len(name.strip()) > 1]
    if not spelt:
        return set()
    either = "|".join(f"(?i:{each})" if r"\s+" in each else each for each in spelt)
    # A letter before the name is no part of it if it ends an escape, in a text that quotes JSON.
    pattern = re.compile(rf"(?:(?<![^\W_])|(?<=\\[nrt]))(?:{either})(?![^\W_])")
    mark, found = b'"space":' + orjson.dumps(space), set()
    log.flush()
    for records in scan(log, {}, log.ends([Topic.WORK])):
        for event in events_in((each for each in records if mark in each.body), "erasure", None):
            if event.space == space and isinstance(event.data, Change):
                record = event.data.record
                if any(map(pattern.search, _texts([*record.model_dump().values()]))):
                    found.add(record.id)
    return found


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            yield from _texts(each)
