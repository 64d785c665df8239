"""What all events' data have in common."""

from datetime import datetime
from typing import Any, ClassVar, NamedTuple

import orjson
from pydantic import Field

from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.topics import Topic


class Receipt(NamedTuple):
    """Proof that something came in. Another `content` under one identity and key is a contradiction."""

    identity: str
    key: str
    content: str = ""


def content_hash(space: str, value: object) -> str:
    return ids.digest(space, orjson.dumps(value, option=orjson.OPT_SORT_KEYS).decode())


class Payload(Frozen):
    """The `data` of an event. A change that old readers cannot ignore takes a new `VERSION` and an upgrade."""

    NAME: ClassVar[str]
    TOPIC: ClassVar[Topic]
    VERSION: ClassVar[int] = 1

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if hasattr(cls, "NAME") and cls.subjects is Payload.subjects:
            raise TypeError(
                f"{cls.__name__} does not say whose data it holds, so erasure would miss it;"
                " define subjects(), or inherit Impersonal"
            )

    @classmethod
    def event_type(cls) -> str:
        return f"retold.{cls.NAME}.v{cls.VERSION}"

    def stream_key(self) -> str:
        """What orders the event within its space and topic. Empty: the space itself."""
        return ""

    def subjects(self, space: str) -> tuple[str, ...]:
        """The ids of the sources whose words it holds, and of the entities and records that it is about.

        If one of them is erased, so is the event. Every event type must define this, or inherit `Impersonal`.
        """
        raise NotImplementedError

    def receipts(self, space: str) -> list[Receipt]:
        """How intake recognizes the event if it comes again. The first receipt says whether it is a duplicate."""
        return []

    def blocklist_keys(self, space: str) -> tuple[tuple[str, ...], datetime | None]:
        """The chat and the entities whose erasure keeps the event out, if it is from before then; and its time."""
        return (), None


class Impersonal(Payload):
    """An event that holds nobody's words or names, only hashes, numbers and settings."""

    def subjects(self, space: str) -> tuple[str, ...]:
        return ()


class Erased(Impersonal):
    """The stub that erasure leaves in an event's place, on any topic."""

    NAME = "event.erased"


class Part(Payload):
    """A piece of an event that is too large for one Kafka record. Only 0.1.0 stored such events."""

    NAME = "event.part"

    whole: str = Field(description="A hash of the event's bytes")
    number: int = Field(description="From 1")
    count: int = Field(le=10_000)
    piece: str = Field(description="In Base64", pattern="^[A-Za-z0-9+/]*={0,2}$")

    def subjects(self, space: str) -> tuple[str, ...]:
        return ()  # the pieces are joined as they are read, and erased as the whole event that they make
