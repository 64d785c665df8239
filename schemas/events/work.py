"""The `work` topic: what agents made of the memory."""

from typing import Literal

from pydantic import AwareDatetime, Field

from retold.schemas.base import Frozen
from retold.schemas.events.payload import Impersonal, Payload, Receipt
from retold.schemas.topics import Topic

SummaryKind = Literal["entity", "chat"]


class SummarySource(Frozen):
    type: Literal["message", "fact", "relation", "item", "entity"]
    id: str
    mark: str = Field(default="", description="A revision, or a hash of the row. The summary falls when it changes")


class SummaryWritten(Payload):
    """Takes the place of the entity's earlier summary, or of those of the chat that it overlaps."""

    NAME = "summary.written"
    TOPIC = Topic.WORK

    summary_id: str
    kind: SummaryKind
    subject: str = Field(description="The entity's id, or the chat")
    text: str
    method: Literal["extractive", "model"]
    model: str | None = None
    first_at: AwareDatetime | None = None
    last_at: AwareDatetime | None = None
    sources: tuple[SummarySource, ...]

    def stream_key(self) -> str:
        return "summaries"

    def subjects(self, space: str) -> tuple[str, ...]:
        return (self.summary_id,)


class SourceStarted(Impersonal):
    """Where a source that was told to start now began to read."""

    NAME = "source.started"
    TOPIC = Topic.WORK

    source: str
    topic_id: str
    offsets: tuple[int, ...] = Field(description="By partition")

    def stream_key(self) -> str:
        return f"{self.source} {self.topic_id}"

    def receipts(self, space: str) -> list[Receipt]:
        return [Receipt(self.NAME, self.stream_key(), str(list(self.offsets)))]


class KeysRequired(Impersonal):
    """An API key has been made, so no server of this log answers without one again. The keys are not in the log."""

    NAME = "keys.required"
    TOPIC = Topic.WORK

    key_id: str

    def stream_key(self) -> str:
        return self.key_id  # a stream of its own, so that another log's export can be restored beside it

    def receipts(self, space: str) -> list[Receipt]:
        return [Receipt(self.NAME, self.key_id)]
