"""Chats, and the messages of one in order."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from retold.agents.memory import Quote
from retold.projections.db.database import Connection
from retold.projections.messages.rows import HEADER, local_time, quote_of
from retold.projections.visible.bounds import Visibility
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import NotFound


class Chat(Frozen):
    chat: str
    messages: int
    senders: int
    first_sent_at: datetime
    last_sent_at: datetime
    title: str | None = None
    sender_names: tuple[str, ...] = ()  # up to three from its first messages, to know a chat with no title by


class Message(Frozen):
    """A deleted or expired one has no text. `seq` orders those of one time."""

    chat: str
    id: str
    sender: str
    sender_entity_id: str
    role: str
    sent_at: datetime
    seq: int
    text: str | None
    reply_to: str | None
    edited: bool
    cleared: Literal["redacted", "expired"] | None = None


def chats(
    connection: Connection, space: str, after: str, limit: int, search: str | None = None, among: Sequence[str] = ()
) -> list[Chat]:
    """`search` is a part of the title, of the id or of `sender_names`."""
    names = """ARRAY(SELECT name FROM (
                   SELECT sender ->> 'name' AS name FROM messages WHERE space = v.space AND chat = v.chat
                   AND header_revision IS NOT NULL AND deleted_at IS NULL ORDER BY sent_at, seq LIMIT 100) first
               WHERE name IS NOT NULL GROUP BY name ORDER BY count(*) DESC, name LIMIT 3)"""
    known_by = "concat_ws(' ', title, chat, array_to_string(sender_names, ', '))"
    query = f"""SELECT to_json(c)::text FROM (SELECT *, {names} AS sender_names FROM retold.chats v) c
                WHERE space = %(space)s AND chat > %(after)s
                {"AND chat = ANY (%(among)s)" if among else ""}
                {f"AND strpos(lower({known_by}), lower(%(search)s)) > 0" if search else ""}
                ORDER BY chat LIMIT %(limit)s"""
    asked = {"space": space, "after": after, "limit": limit, "search": search, "among": list(among)}
    return [Chat.model_validate_json(body) for (body,) in connection.execute(query, asked)]


def messages(
    connection: Connection,
    space: str,
    chat: str,
    place: Sequence[object] | None,
    limit: int,
    *,
    back: bool = False,
    visibility: Visibility | None = None,
) -> list[Message]:
    """Those after a place, which is a time and a seq, or with `back` those before it, nearest first."""
    beyond = f"AND (sent_at, seq) {'<' if back else '>'} (%(at)s::timestamptz, %(seq)s::bigint)" if place else ""
    direction = "DESC" if back else "ASC"
    query = f"""SELECT message_id, sender ->> 'name',
                       coalesce((SELECT root_id FROM entities WHERE space = m.space AND entity_id = m.sender_id),
                                sender_id),
                       coalesce(sender ->> 'role', 'user'), seq,
                       CASE WHEN deleted_at IS NULL AND cleared IS DISTINCT FROM 'expired' THEN text END, reply_to,
                       revision > 0, cleared, sent_at, utc_offset
                FROM messages m WHERE space = %(space)s AND chat = %(chat)s AND header_revision IS NOT NULL {beyond}
                AND {visibility.message if visibility else "true"}
                ORDER BY sent_at {direction}, seq {direction} LIMIT %(limit)s"""
    at, seq = place or (None, None)
    asked = {"space": space, "chat": chat, "at": at, "seq": seq, "limit": limit}
    names = ("id", "sender", "sender_entity_id", "role", "seq", "text", "reply_to", "edited", "cleared")
    return [
        Message(chat=chat, sent_at=local_time(sent_at, offset), **dict(zip(names, row, strict=True)))
        for *row, sent_at, offset in connection.execute(query, asked | (visibility.parameters if visibility else {}))
    ]


def around(
    connection: Connection, space: str, chat: str, message_id: str, reach: int, visibility: Visibility | None = None
) -> list[Message]:
    """With a `visibility`, a hidden message is no neighbour, and gets the same answer as one that does not exist."""
    query = f"""SELECT sent_at, seq FROM messages m WHERE space = %(space)s AND source = %(source)s
                AND header_revision IS NOT NULL AND {visibility.message if visibility else "true"}"""
    asked = {"space": space, "source": ids.message_source(space, chat, message_id)}
    if not (place := connection.execute(query, asked | (visibility.parameters if visibility else {})).fetchone()):
        raise NotFound(f"the space {space!r} has no message {message_id!r} in the chat {chat!r}")
    before = messages(connection, space, chat, place, reach, back=True, visibility=visibility)
    return before[::-1] + messages(connection, space, chat, (place[0], place[1] - 1), reach + 1, visibility=visibility)


def last_sent(connection: Connection, space: str, entity_id: str, count: int) -> list[Quote]:
    """The last messages of each of an entity's identities, oldest first."""
    query = f"""SELECT m.text, {HEADER} FROM entities e, LATERAL (
                    SELECT * FROM messages WHERE space = e.space AND sender_id = e.entity_id AND deleted_at IS NULL
                    AND cleared IS DISTINCT FROM 'expired' ORDER BY sent_at DESC, seq DESC LIMIT {count:d}) m
                WHERE e.space = %s AND e.root_id = %s ORDER BY m.sent_at, m.seq"""
    return [quote_of(*row) for row in connection.execute(query, (space, entity_id))]
