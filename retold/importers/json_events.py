"""Reads inbound events from JSON Lines, a JSON array, or objects one after another."""

from collections.abc import Iterator
from contextlib import suppress

from retold.agents.intake import read_json
from retold.importers import columns
from retold.importers.contacts import contact_in, read_contacts
from retold.importers.json_lines import arrivals_in
from retold.importers.json_stream import Cursor, MalformedJson, check_limits, cursor_on
from retold.importers.normalizer import Normalizer
from retold.importers.reading import Reading, refused
from retold.importers.records import Json, Record
from retold.importers.sources import Source
from retold.schemas.errors import InvalidInput
from retold.streams.stages.intake import Arrival

WRAPPERS = ("events", "messages", "data", "items", "records", "rows", "results")


def read_lines(source: Source, reading: Reading) -> Iterator[Record]:
    normalizer = Normalizer(
        source, reading, lambda: ((line.location, found) for line, found in _lines(source) if found)
    )
    for arrival, record in _lines(source):
        yield normalizer.event(arrival.location, record, arrival.body) if record else arrival


def _lines(source: Source) -> Iterator[tuple[Arrival, Json | None]]:
    """A line that is no JSON object goes on as it is, for intake to name its fault."""
    with source.text(keep_bad_bytes=True) as text:
        for arrival in arrivals_in(text, source.name):
            if arrival.body.startswith((b"```", b"//")):
                continue
            if arrival.body.endswith(b"},"):
                arrival = arrival._replace(body=arrival.body[:-1])
            try:
                record = read_json(arrival.body)
            except InvalidInput:
                record = None
            yield arrival, record


def read_array(source: Source, reading: Reading) -> Iterator[Record]:
    def again() -> Iterator[tuple[str, Json]]:
        with suppress(MalformedJson):
            yield from ((location, value) for location, value in _values(source) if isinstance(value, dict))

    check_limits(source)
    first = next(again(), ("", {}))[1]
    if "type" not in first and columns.are_contacts(first):
        yield from read_contacts(lambda: ((at, contact_in(_as_cells(value))) for at, value in again()), reading)
        for _ in _values(source):  # to say so if it is cut off
            pass
        return
    normalizer = Normalizer(source, reading, again)
    for location, value in _values(source):
        if isinstance(value, dict):
            yield normalizer.event(location, value)
        else:
            yield refused(location, value, "the event is not a JSON object; send one object for each event")


def _as_cells(record: Json) -> Json:
    listed = {key: value if isinstance(value, list) else [value] for key, value in record.items()}
    return {key: "; ".join(str(v) for v in value if isinstance(v, str | int)) for key, value in listed.items()}


def _values(source: Source) -> Iterator[tuple[str, object]]:
    with cursor_on(source) as cursor:
        for _ in cursor.documents():
            if cursor.peek() == "[":
                yield from _numbered(cursor)
            elif cursor.peek() == "{":
                yield from _unwrapped(cursor)
            else:
                yield cursor.location, cursor.value()


def _numbered(cursor: Cursor) -> Iterator[tuple[str, object]]:
    """A whole array may stand on one line."""
    return ((f"{location} (item {number})", item) for number, (location, item) in enumerate(cursor.values(), 1))


def _unwrapped(cursor: Cursor) -> Iterator[tuple[str, object]]:
    location, own, wrapped = cursor.location, dict[str, object](), False
    for key in cursor.fields():
        if key in WRAPPERS and cursor.peek() == "[" and not own.keys() & {"text", "sender", "predicate"}:
            wrapped, shared = True, {key: own[key] for key in ("space", "chat") if key in own}
            yield from ((at, shared | item if isinstance(item, dict) else item) for at, item in _numbered(cursor))
        else:
            own[key] = cursor.value()
    if not wrapped:
        yield location, own
