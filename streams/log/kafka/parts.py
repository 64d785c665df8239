"""Carries an event that is too large for one record, as 0.1.0 could store, in several.

Each part is an event of its own with `seq` 0, which consumers pass over. The last has the event's key.
"""

from base64 import b64decode, b64encode
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import ceil

import orjson

from retold.schemas import ids
from retold.schemas.events.envelope import MAX_STORED_BYTES, Event, UnreadableEvent, decode, encode
from retold.schemas.events.payload import Erased, Part
from retold.streams.log.interface import Record

_PART_BYTES = 700_000  # before Base64
_MARK = b'"type":' + orjson.dumps(Part.event_type())


def _count(size: int) -> int:
    return ceil(size / _PART_BYTES) if size > MAX_STORED_BYTES else 1


def records_of(event_id: str, body: bytes) -> Iterator[tuple[str, bytes]]:
    """The keys and values in which an event is published."""
    if (count := _count(len(body))) == 1:
        yield event_id, body
        return
    event, whole = decode(body), ids.digest(body.decode())
    for number in range(1, count + 1):
        piece = b64encode(body[(number - 1) * _PART_BYTES : number * _PART_BYTES]).decode()
        key = event_id if number == count else f"{event_id}/{number}"
        part = Part(whole=whole, number=number, count=count, piece=piece)
        yield key, encode(replace(event, id=key, seq=0, data=part))


def stubs_for(record: Record, event: Event) -> list[Event]:
    """What makes compaction drop the earlier parts of a record that is overwritten."""
    numbers = range(1, _count(len(record.body)))
    return [replace(event, id=f"{event.id}/{number}", seq=0, data=Erased()) for number in numbers]


def part_in(record: Record) -> Part | None:
    if _MARK not in record.body[:400]:
        return None
    try:
        data = decode(record.body, record.partition.topic).data
    except UnreadableEvent:
        return None
    return data if isinstance(data, Part) else None


def joined(last: Part, before: Iterable[Record]) -> bytes | None:
    """None if a part is gone, as while compaction drops an event that was overwritten."""
    parts = {part.number: part for part in (*map(part_in, before), last) if part and part.whole == last.whole}
    if len(parts) != last.count:
        return None
    return b"".join(b64decode(parts[number].piece) for number in sorted(parts))
