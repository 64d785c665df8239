"""The `dead-letters` topic: what failed, with the reason and the original bytes."""

from base64 import b64decode
from typing import Literal

from pydantic import Field

from retold.schemas import ids
from retold.schemas.events.payload import Impersonal, Payload, Receipt
from retold.schemas.topics import Topic


def as_text(body: bytes) -> str:
    return body.decode(errors="replace").replace("\0", "\ufffd")


class DeadLetterRecorded(Payload):
    NAME = "dead_letter.recorded"
    TOPIC = Topic.DEAD_LETTERS

    stage: str
    reason: str
    location: str = Field(description="A file and line, or a partition and offset")
    payload: str = Field(description="The bytes as text. With `original`, perhaps only their start")
    original: str | None = Field(default=None, description="The bytes in Base64, where `payload` cannot hold them")
    zone: str | None = Field(default=None, description="The zone in which its times were to be read")
    run: str | None = None
    context: str | None = Field(default=None, description="Of a source's record: its key, headers and time, as JSON")
    identities: tuple[str, ...] = Field(default=(), description="Hashes of its bytes, source, chat and sender")
    updates: str | None = Field(default=None, description="The dead letter that a retry has given this new reason")

    def text(self) -> str:
        return as_text(b64decode(self.original)) if self.original else self.payload

    def subjects(self, space: str) -> tuple[str, ...]:
        return self.identities

    def receipts(self, space: str) -> list[Receipt]:
        return [Receipt(self.identities[0], ids.digest(space, self.location))] if self.identities else []


class DeadLetterClosed(Impersonal):
    NAME = "dead_letter.closed"
    TOPIC = Topic.DEAD_LETTERS

    dead_letter_id: str
    outcome: Literal["retried", "discarded"]
