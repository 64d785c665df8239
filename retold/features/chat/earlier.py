"""Reads earlier chats with the assistant again, with the steps, artifacts and errors of each turn."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from retold.agents.chat.outcome import TurnOutcome
from retold.features.arguments import Key, UserId
from retold.features.chat.history import ASSISTANT
from retold.features.memory.viewers import View
from retold.features.operation import Call, Part
from retold.features.paging import Cursor, Limit, Page, after, page
from retold.projections.db.database import Connection
from retold.projections.messages import conversations
from retold.projections.messages.assistant_chats import AssistantChat, assistant_chats, changed_among, senders_of
from retold.projections.messages.conversations import Message
from retold.projections.work.records import Reader
from retold.schemas import ids
from retold.schemas.work.internal import TurnRecord

CHAT = Part("Chat")


class ChatMessage(Message):
    """`turn` is how the assistant answered it: the try that gave the reply, or else the last one."""

    sender_id: str
    turn: TurnOutcome | None = None


@CHAT.route("GET /chat/chats")
def list_assistant_chats(
    call: Call,
    search: Annotated[str | None, Field(max_length=1000, description="A part of one of its messages")] = None,
    *,
    user_id: UserId | None = None,
    cursor: Cursor | None = None,
    limit: Limit = 50,
) -> Page[AssistantChat]:
    """List the chats in which the assistant was asked something, latest first."""
    space, assistant = call.space, ids.entity_id(call.space, ASSISTANT["id"])
    with call.system.database.snapshot() as connection:
        view = View(connection, call, user_id)
        senders = view.own_identities if view.memory else None
        found = assistant_chats(connection, space, assistant, senders, search, after(cursor, 2), limit + 1)
    return page(found, limit, lambda chat: (chat.last_sent_at, chat.chat))


@CHAT.route("GET /chat/messages", example={"chat": "chat"})
def list_chat_messages(
    call: Call, chat: Key, *, user_id: UserId | None = None, cursor: Cursor | None = None, limit: Limit = 50
) -> Page[ChatMessage]:
    """List a chat's messages, oldest first, each question with the steps, artifacts or error of its answer.

    Steps show what their sender's memory held, so a `user_id` is given only their own, also in a shared chat.
    """
    space = call.space
    with call.system.database.snapshot() as connection:
        view = View(connection, call, user_id)
        visibility = view.memory.visibility if view.memory else None
        found = conversations.messages(connection, space, chat, after(cursor, 2), limit + 1, visibility=visibility)
        by_source = {ids.message_source(space, chat, message.id): message for message in found}
        senders = senders_of(connection, space, list(by_source))
        own = [source for source in by_source if not view.memory or senders[source][1] in view.own_identities]
        turns = turns_of(connection, space, chat, own)
    messages = [
        ChatMessage(**vars(message), sender_id=senders[source][0], turn=turns.get(source))
        for source, message in by_source.items()
    ]
    return page(messages, limit, lambda message: (message.sent_at, message.seq))


def turns_of(connection: Connection, space: str, chat: str, sources: Sequence[str]) -> dict[str, TurnOutcome]:
    """By the source of the user's message. None is given whose question or reply was edited or deleted."""
    turns: dict[str, TurnOutcome] = {}
    for record in Reader(connection, space).find(TurnRecord, source_id=list(sources)) if sources else ():
        outcome = TurnOutcome.model_validate(
            record.outcome | {"provider": record.provider_id, "model": record.model_id}
        )
        earlier = turns.get(record.source_id)
        if outcome.reply_id or not (earlier and earlier.reply_id):
            turns[record.source_id] = outcome
    replies = {source: ids.message_source(space, chat, turn.reply_id or "") for source, turn in turns.items()}
    changed = changed_among(connection, space, [*replies, *replies.values()])
    return {source: turn for source, turn in turns.items() if changed.isdisjoint((source, replies[source]))}
