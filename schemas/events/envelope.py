"""The CloudEvents 1.0 envelope, and the bytes of an event."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from retold.schemas import ids
from retold.schemas.errors import Misconfigured, RetoldError
from retold.schemas.events import calls, claims, dead_letters, decisions, messages, work
from retold.schemas.events.payload import Erased, Part, Payload
from retold.schemas.topics import PERMANENT, AnyTopic, Topic
from retold.schemas.tracing import traceparent_in
from retold.schemas.work import kinds

PAYLOADS: dict[str, type[Payload]] = {
    payload.event_type(): payload
    for module in (messages, calls, claims, decisions, work, dead_letters, *kinds.MODULES)
    for payload in (Erased, Part, *vars(module).values())
    if isinstance(payload, type) and issubclass(payload, Payload) and hasattr(payload, "NAME")
}

UPGRADES: dict[str, Callable[[dict[str, Any]], Payload]] = {}
"""For each retired event type, what reads its `data` as today's payload."""


MAX_STORED_BYTES = 990_000
"""The most that a new event takes, so that it fits a stock broker's `max.message.bytes` and a stock client's."""

_FOREIGN = "not a Retold event; producers publish to the inbox topic"
_TOPICS = {f"retold/{topic}": topic for topic in PERMANENT}


class UnreadableEvent(RetoldError):
    """Not one of our events."""


class DamagedEvent(UnreadableEvent):
    """One of our events, by its envelope, whose data cannot be read. `event` has the envelope alone."""

    def __init__(self, event: "Event", name: str) -> None:
        super().__init__(f"the data of this {name} event is damaged")
        self.event = event


class Draft(NamedTuple):
    """An event before its commit gives it a `seq` and, unless it has one, a time."""

    space: str
    id: str
    data: Payload
    time: datetime | None = None
    traceparent: str | None = None

    @property
    def stream(self) -> str:
        return ids.stream_id(self.space, self.data.stream_key())


@dataclass(frozen=True, slots=True)
class Event:
    space: str
    id: str
    topic: Topic
    stream: str
    seq: int
    time: datetime
    data: Payload
    traceparent: str | None = None  # the producer's, of the inbound event that led to this one


def encode(event: Event) -> bytes:
    data = event.data
    return orjson.dumps(
        {
            "specversion": "1.0",
            "id": event.id,
            "source": f"retold/{event.topic}",
            "type": data.event_type(),
            "time": event.time,
            "space": event.space,
            "stream": event.stream,
            "seq": event.seq,
            **({"traceparent": event.traceparent} if event.traceparent and not isinstance(data, Erased) else {}),
            "data": orjson.Fragment(data.__pydantic_serializer__.to_json(data, exclude_none=True)),
        },
        option=orjson.OPT_UTC_Z,
    )


def decode(body: bytes, found_on: AnyTopic | None = None, only_space: str | None = None) -> Event:
    """A record is ours only with a whole envelope, and on the topic that the envelope names.

    An event that is not of `only_space` comes as its envelope alone.
    """
    try:
        raw = orjson.loads(body)
        name, space, id_, stream, seq = raw["type"], raw["space"], raw["id"], raw["stream"], raw["seq"]
        topic, time, names = _TOPICS[raw["source"]], datetime.fromisoformat(raw["time"]), space + id_ + stream
        whole = (
            raw["specversion"] == "1.0"
            and name.startswith("retold.")
            and found_on in (None, topic)
            and isinstance(raw["data"], dict)
            and type(seq) is int
            and 0 <= seq < 2**62
            and time.tzinfo == UTC
            and type(names) is str
            and "" not in (space, id_, stream)
            and len(names) <= 400
            and "\0" not in names
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableEvent(_FOREIGN) from error
    if not whole:
        raise UnreadableEvent(_FOREIGN)
    if only_space not in (None, space):
        return Event(space, id_, topic, stream, seq, time, Erased())
    if not (payload := PAYLOADS.get(name)) and name not in UPGRADES:
        raise Misconfigured(f"a later Retold wrote the event type {name!r:.80}; upgrade Retold")
    try:
        data = (payload.__pydantic_validator__.validate_python if payload else UPGRADES[name])(raw["data"])
    except (ValueError, KeyError, TypeError) as error:
        raise DamagedEvent(Event(space, id_, topic, stream, seq, time, Erased()), name) from error
    if getattr(data, "TOPIC", topic) is not topic:
        raise UnreadableEvent(_FOREIGN)
    trace = traceparent_in(raw["traceparent"]) if "traceparent" in raw else None
    return Event(space, id_, topic, stream, seq, time, data, trace)
