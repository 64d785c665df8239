"""The `messages` topic: valid posts, edits and deletions, ordered by chat."""

from datetime import datetime

from pydantic import Field, JsonValue

from retold.schemas import ids
from retold.schemas.dates import StoredTime
from retold.schemas.events.payload import Payload, Receipt
from retold.schemas.people import Attachment, Named, Sender
from retold.schemas.topics import Topic


class MessageEvent(Payload):
    TOPIC = Topic.MESSAGES

    source: str = Field(description="The hash of space, chat and id, by which other events name the message")
    chat: str
    id: str

    def stream_key(self) -> str:
        return self.chat

    def subjects(self, space: str) -> tuple[str, ...]:
        return (self.source,)

    def _revision_receipts(self, space: str, text: str, edited_at: datetime | None, *keys: str) -> list[Receipt]:
        revision, content = ids.revision(edited_at), ids.digest(space, text)
        return [Receipt(self.source, f"{key} {revision}", content) for key in keys]


class MessagePosted(MessageEvent):
    NAME = "message.posted"

    sender: Sender
    sent_at: StoredTime
    text: str
    edited_at: StoredTime | None = None
    reply_to: str | None = None
    mentions: tuple[Named, ...] = ()
    forwarded_from: Named | None = None
    attachments: tuple[Attachment, ...] | None = None
    chat_title: str | None = None
    metadata: dict[str, JsonValue] | None = None

    def receipts(self, space: str) -> list[Receipt]:
        keys = ("posted", "edited") if self.edited_at else ("posted",)
        return self._revision_receipts(space, self.text, self.edited_at, *keys)

    def blocklist_keys(self, space: str) -> tuple[tuple[str, ...], datetime | None]:
        return (ids.chat_id(space, self.chat), ids.entity_id(space, self.sender.id)), self.sent_at


class MessageEdited(MessageEvent):
    NAME = "message.edited"

    text: str
    edited_at: StoredTime
    metadata: dict[str, JsonValue] | None = None

    def receipts(self, space: str) -> list[Receipt]:
        return self._revision_receipts(space, self.text, self.edited_at, "edited")

    def blocklist_keys(self, space: str) -> tuple[tuple[str, ...], datetime | None]:
        return (ids.chat_id(space, self.chat),), self.edited_at


class MessageDeleted(MessageEvent):
    NAME = "message.deleted"

    deleted_at: StoredTime

    def receipts(self, space: str) -> list[Receipt]:
        return [Receipt(self.source, "deleted")]
