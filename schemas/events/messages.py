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
    generation: int | None = Field(default=None, description="Set when an erased message had this id before")

    def stream_key(self) -> str:
        return self.chat

    def subjects(self, space: str) -> tuple[str, ...]:
        return (self.source,)


class Revision(MessageEvent):
    """One text of a message."""

    text: str
    expired: str | None = Field(default=None, description="Set once the text has expired: the hash that it had")
    redacted: str | None = Field(default=None, description="Set once an erasure has blanked words: the same hash")

    def content(self, space: str) -> str:
        return self.expired or self.redacted or ids.digest(space, self.text)

    def _receipts(self, space: str, edited_at: datetime | None, *keys: str) -> list[Receipt]:
        revision, content = ids.revision(edited_at), self.content(space)
        return [Receipt(self.source, f"{key} {revision}", content) for key in keys]


class MessagePosted(Revision):
    NAME = "message.posted"

    sender: Sender
    sent_at: StoredTime
    edited_at: StoredTime | None = None
    reply_to: str | None = None
    mentions: tuple[Named, ...] = ()
    forwarded_from: Named | None = None
    attachments: tuple[Attachment, ...] | None = None
    chat_title: str | None = None
    metadata: dict[str, JsonValue] | None = None

    def receipts(self, space: str) -> list[Receipt]:
        keys = ("posted", "edited") if self.edited_at else ("posted",)
        return self._receipts(space, self.edited_at, *keys)

    def blocklist_keys(self, space: str) -> tuple[tuple[str, ...], datetime | None]:
        seat = ids.seat(space, self.chat, self.sender.id)
        return (ids.chat_id(space, self.chat), ids.entity_id(space, self.sender.id), seat), self.sent_at


class MessageEdited(Revision):
    NAME = "message.edited"

    edited_at: StoredTime
    metadata: dict[str, JsonValue] | None = None

    def receipts(self, space: str) -> list[Receipt]:
        return self._receipts(space, self.edited_at, "edited")

    def blocklist_keys(self, space: str) -> tuple[tuple[str, ...], datetime | None]:
        return (ids.chat_id(space, self.chat), ids.seat(space, self.chat, "")), self.edited_at


class MessageDeleted(MessageEvent):
    NAME = "message.deleted"

    deleted_at: StoredTime

    def receipts(self, space: str) -> list[Receipt]:
        return [Receipt(self.source, "deleted")]
