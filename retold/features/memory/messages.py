"""Operations that add events, and read messages back."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from retold.features.arguments import Key
from retold.features.memory import publish as publishing
from retold.features.memory.publish import Published
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page, after, page
from retold.projections.messages import conversations
from retold.projections.messages.conversations import Chat, Message
from retold.projections.messages.receipts import MessageReceipt, receipt
from retold.projections.visible.bounds import visibility_of
from retold.schemas.errors import Conflict, InvalidInput, NotFound
from retold.schemas.inbound import MAX_EVENT_BYTES, Time, event_bytes
from retold.streams.runtime.stage import catch_up
from retold.streams.stages.intake import Status
from retold.streams.stages.projection import PROJECTION

MESSAGES = Part("Messages")
Wait = Annotated[bool, Field(description="Answer only once facts, relations and search reflect it")]
_EXAMPLE = {"chat": "team", "id": "1", "sender": "Ivan", "sent_at": "2025-03-04T10:15:00Z", "text": "I live in Riga"}


@MESSAGES.route("POST /events", example={"events": [dict(_EXAMPLE)]})
def publish(call: Call, events: Sequence[Mapping[str, Any]], *, wait: Wait = False) -> Published:
    """Append inbound events, and get a result for each once they are in the log.

    A bad event is kept as a dead letter, and the others are stored. An event's own `space` wins.
    """
    bodies = [event_bytes(each) for each in events]
    return publishing.publish(call.system, call.space, bodies, wait=wait, only=call.access.space)


@MESSAGES.route("POST /messages", example={"text": "I moved to Lisbon in May", "sender": "Ivan"})
def add_message(
    call: Call,
    text: Annotated[str, Field(max_length=MAX_EVENT_BYTES)],
    sender: Annotated[Key, Field(description="The sender's name, which is also their id unless `sender_id` is given")],
    *,
    chat: Key = "default",
    id: Annotated[Key | None, Field(description="Give one to make a retry safe. By default, a new one")] = None,
    sender_id: Key | None = None,
    role: Literal["user", "assistant", "system"] = "user",
    sent_at: Time | None = None,
    reply_to: Key | None = None,
    wait: Wait = True,
) -> MessageReceipt:
    """Add one message, and get the facts that it gave."""
    id = id or secrets.token_hex(12)
    said_by = {"id": sender_id or sender, "name": sender, "role": role}
    event = {"chat": chat, "id": id, "sender": said_by, "text": text, "reply_to": reply_to}
    [result] = publish.function(call, [event | {"sent_at": sent_at or datetime.now(UTC)}], wait=wait).results
    if result.status is Status.REJECTED:
        raise InvalidInput(f"{result.reason}. It is kept as a dead letter")
    if result.status is Status.ERASED:
        raise Conflict("this message, or its chat or sender at that time, has been erased, so it is not stored")
    return get_receipt.function(call, chat, id)


@MESSAGES.route("GET /messages/receipt", example={"chat": "team", "id": "1"})
def get_receipt(call: Call, chat: Key, id: Key) -> MessageReceipt:
    """Tell what became of a message: pending, which facts, none, or failed and why."""
    with suppress(NotFound), call.system.database.snapshot() as connection:
        return receipt(connection, call.space, chat, id)
    catch_up(call.system.store, PROJECTION)  # for the dead letter of one that was rejected a moment ago
    with call.system.database.snapshot() as connection:
        return receipt(connection, call.space, chat, id)


@MESSAGES.route("GET /messages", example={"chat": "team"})
def list_messages(call: Call, chat: Key, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[Message]:
    """List a chat's messages, oldest first."""
    with call.system.database.connection() as connection:
        found = conversations.messages(connection, call.space, chat, after(cursor, 2), limit + 1)
    return page(found, limit, lambda each: (each.sent_at, each.seq))


@MESSAGES.route("GET /messages/around", example={"chat": "team", "id": "1"})
def get_conversation(
    call: Call, chat: Key, id: Key, *, reach: Annotated[int, Field(ge=0, le=100)] = 5
) -> Page[Message]:
    """Get a message with up to `reach` before it and after it."""
    with call.system.database.snapshot() as connection:
        visibility = visibility_of(connection, call.space, call.viewer) if call.viewer else None
        return Page(items=conversations.around(connection, call.space, chat, id, reach, visibility))


@MESSAGES.route("GET /chats")
def list_chats(call: Call, *, cursor: Cursor | None = None, limit: Limit = 100) -> Page[Chat]:
    """List the chats that have been read."""
    with call.system.database.connection() as connection:
        found = conversations.chats(connection, call.space, (after(cursor, 1) or [""])[0], limit + 1)
    return page(found, limit, lambda each: [each.chat])
