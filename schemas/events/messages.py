"""The `messages` topic: valid posts, edits and deletions, ordered by chat."""

from pydantic import Field, JsonValue

from retold.schemas.dates import StoredTime
from retold.schemas.events.payload import Payload
from retold.schemas.people import Named, Sender
from retold.schemas.topics import Topic


class MessageEvent(Payload):
    TOPIC = Topic.MESSAGES

    source: str = Field(description="The hash of space, chat and id, by which other events name the message")
    chat: str
    id: str

    def stream_key(self) -> str:
        return self.chat


class MessagePosted(MessageEvent):
    NAME = "message.posted"

    sender: Sender
    sent_at: StoredTime
    text: str
    edited_at: StoredTime | None = None
    reply_to: str | None = None
    mentions: tuple[Named, ...] = ()
    forwarded_from: Named | None = None
    metadata: dict[str, JsonValue] | None = None


class MessageEdited(MessageEvent):
    NAME = "message.edited"

    text: str
    edited_at: StoredTime
    metadata: dict[str, JsonValue] | None = None


class MessageDeleted(MessageEvent):
    NAME = "message.deleted"

    deleted_at: StoredTime
