"""What all events' data have in common."""

from typing import ClassVar

from pydantic import Field

from retold.schemas.base import Frozen
from retold.schemas.topics import Topic


class Payload(Frozen):
    """The `data` of an event. A change that old readers cannot ignore takes a new `VERSION` and an upgrade."""

    NAME: ClassVar[str]
    TOPIC: ClassVar[Topic]
    VERSION: ClassVar[int] = 1

    @classmethod
    def event_type(cls) -> str:
        return f"retold.{cls.NAME}.v{cls.VERSION}"

    def stream_key(self) -> str:
        """What orders the event within its space and topic. Empty: the space itself."""
        return ""


class Erased(Payload):
    """The stub that erasure leaves in an event's place, on any topic."""

    NAME = "event.erased"


class Part(Payload):
    """A piece of an event that is too large for one Kafka record. Only 0.1.0 stored such events."""

    NAME = "event.part"

    whole: str = Field(description="A hash of the event's bytes")
    number: int = Field(description="From 1")
    count: int = Field(le=10_000)
    piece: str = Field(description="In Base64", pattern="^[A-Za-z0-9+/]*={0,2}$")
