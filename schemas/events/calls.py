"""The `tool-calls` topic: tool and model calls, ours and outside agents', ordered by session."""

from pydantic import Field, JsonValue

from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.dates import StoredTime
from retold.schemas.events.payload import Impersonal, Payload, Receipt, content_hash
from retold.schemas.topics import Topic
from retold.schemas.usage import Usage


class CallEvent(Payload):
    TOPIC = Topic.TOOL_CALLS

    session: str

    def stream_key(self) -> str:
        return self.session


class Outcome(Frozen):
    result: JsonValue = None
    error: str | None = None
    at: StoredTime


class ToolEvent(CallEvent):
    call_id: str
    sources: tuple[str, ...] = Field(default=(), description="The messages whose words it may hold")
    entity_ids: tuple[str, ...] = Field(default=(), description="The entities that it speaks of")
    metadata: dict[str, JsonValue] | None = None
    generation: int | None = Field(default=None, description="Set when an erased call had this id before")

    def identity(self, space: str) -> str:
        """Shared by a call and its return."""
        return ids.digest(space, "tool", self.session, self.call_id)

    def subjects(self, space: str) -> tuple[str, ...]:
        return self.identity(space), *self.sources, *self.entity_ids


class ToolCalled(ToolEvent):
    NAME = "tool.called"

    tool: str
    arguments: JsonValue = None
    at: StoredTime
    outcome: Outcome | None = Field(default=None, description="Set when the call had returned before it was logged")

    def receipts(self, space: str) -> list[Receipt]:
        if self.outcome:
            return []
        return [Receipt(self.identity(space), "called", content_hash(space, (self.tool, self.arguments)))]


class ToolReturned(ToolEvent):
    NAME = "tool.returned"

    outcome: Outcome

    def receipts(self, space: str) -> list[Receipt]:
        content = content_hash(space, (self.outcome.result, self.outcome.error))
        return [Receipt(self.identity(space), "returned", content)]


class ModelCalled(CallEvent, Impersonal):
    """The prompt is logged by reference: `window_id` leads to its messages."""

    NAME = "model.called"

    stage: str
    run: str | None = None
    window_id: str | None = None
    provider: str
    model: str
    stop_reason: str
    usage: Usage
    batched: bool = False
    cost: float | None = Field(default=None, description="In US dollars at that day's prices. Null with no price set")
