"""The CloudEvents 1.0 envelope, and the bytes of an event."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

import orjson

from retold.schemas import ids
from retold.schemas.errors import Misconfigured, RetoldError
from retold.schemas.events import calls, claims, dead_letters, decisions, messages, work
from retold.schemas.events.payload import Erased, Payload
from retold.schemas.topics import Topic
from retold.schemas.work import kinds

PAYLOADS: dict[str, type[Payload]] = {
    payload.event_type(): payload
    for module in (messages, calls, claims, decisions, work, dead_letters, *kinds.MODULES)
    for payload in (Erased, *vars(module).values())
    if isinstance(payload, type) and issubclass(payload, Payload) and hasattr(payload, "NAME")
}

UPGRADES: dict[str, Callable[[dict[str, Any]], Payload]] = {}
"""For each retired event type, what reads its `data` as today's payload."""


class UnreadableEvent(RetoldError):
    """Not one of our events."""


class Draft(NamedTuple):
    """An event before its commit gives it a `seq` and, unless it has one, a time."""

    space: str
    id: str
    data: Payload
    time: datetime | None = None

    @property
    def stream(self) -> str:
        return ids.digest(self.space, "stream", self.data.stream_key())


@dataclass(frozen=True, slots=True)
class Event:
    space: str
    id: str
    topic: Topic
    stream: str
    seq: int
    time: datetime
    data: Payload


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
            "data": orjson.Fragment(data.__pydantic_serializer__.to_json(data, exclude_none=True)),
        },
        option=orjson.OPT_UTC_Z,
    )


def decode(body: bytes) -> Event:
    try:
        raw = orjson.loads(body)
        name = raw["type"]
        if name not in PAYLOADS and name not in UPGRADES:
            if name.startswith("retold.") and "seq" in raw:
                raise Misconfigured(f"a later Retold wrote the event type {name!r:.80}; upgrade Retold")
            raise UnreadableEvent("not a Retold event; producers publish to the inbox topic")
        data = PAYLOADS[name].model_validate(raw["data"]) if name in PAYLOADS else UPGRADES[name](raw["data"])
        topic = Topic(raw["source"].removeprefix("retold/"))
        return Event(
            raw["space"], raw["id"], topic, raw["stream"], raw["seq"], datetime.fromisoformat(raw["time"]), data
        )
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableEvent("not a Retold event; producers publish to the inbox topic") from error
