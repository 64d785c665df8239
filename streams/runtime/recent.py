"""The events that this process has lately written or read, so that each of its stages need not decode them again."""

from collections import OrderedDict
from collections.abc import Iterable

from retold.schemas.events.envelope import Event, decode
from retold.schemas.topics import AnyTopic, Topic

_MOST, _SMALL_BYTES = 6000, 2000
_events = OrderedDict[bytes, Event]()


def keep(encoded: Iterable[tuple[Event, bytes]]) -> None:
    """Not claims: fusion decides from their stored form, in which a time has lost its zone and kept its offset."""
    for event, body in encoded:
        if len(body) < _SMALL_BYTES and event.topic is not Topic.CLAIMS:
            _events[body] = event
            if len(_events) > _MOST:
                _events.popitem(last=False)


def decoded(body: bytes, found_on: AnyTopic) -> Event:
    if (event := _events.get(body)) is None or event.topic is not found_on:
        keep([(event := decode(body, found_on), body)])
    return event
