"""The chats that the assistant was asked in, and what it answered to a message."""

from collections.abc import Sequence
from datetime import datetime

from retold.projections.db.database import Connection, column
from retold.schemas.base import Frozen

_PAGE_CHATS = "chat-____-__-__-%"  # as the web page names them. Erasure may take every reply and turn of one


class AssistantChat(Frozen):
    """`opening` is the start of its first question, and `sender` the name of who asked last."""

    chat: str
    opening: str | None
    sender: str
    last_sent_at: datetime


def assistant_chats(
    connection: Connection,
    space: str,
    assistant_id: str,
    senders: Sequence[str] | None,
    search: str | None,
    before: Sequence[str] | None,
    limit: int,
) -> list[AssistantChat]:
    """Latest first. With `senders`, nothing of a chat counts but what they wrote."""
    own = "space = %(space)s AND chat = c.chat AND deleted_at IS NULL AND header_revision IS NOT NULL"
    asking = f"""{own} AND coalesce(sender ->> 'role', 'user') = 'user'
                 AND (%(senders)s::text[] IS NULL OR sender_id = ANY (%(senders)s))"""
    query = f"""
        SELECT json_build_object('chat', chat, 'sender', last.name, 'last_sent_at', last.sent_at, 'opening', (
            SELECT left(text, 200) FROM messages WHERE {asking} ORDER BY sent_at, seq LIMIT 1))
        FROM (SELECT chat FROM messages WHERE space = %(space)s AND sender_id = %(assistant)s
              UNION SELECT chat FROM messages WHERE space = %(space)s AND chat LIKE %(named)s
              UNION SELECT m.chat FROM chat_turns t JOIN messages m ON (m.space, m.source) = (t.space, t.source_id)
              WHERE t.space = %(space)s) c,
             LATERAL (SELECT coalesce(sender ->> 'name', sender ->> 'id') AS name, sent_at FROM messages WHERE {asking}
                      ORDER BY sent_at DESC, seq DESC LIMIT 1) last
        WHERE (%(at)s::timestamptz IS NULL OR (last.sent_at, chat) < (%(at)s, %(chat)s))
          AND (%(search)s::text IS NULL OR EXISTS (
               SELECT FROM messages WHERE {own if senders is None else asking}
               AND strpos(lower(text), lower(%(search)s)) > 0))
        ORDER BY last.sent_at DESC, chat DESC LIMIT %(limit)s"""
    at, chat = before or (None, None)
    asked = {"space": space, "assistant": assistant_id, "senders": senders and list(senders), "search": search}
    rows = connection.execute(query, asked | {"named": _PAGE_CHATS, "at": at, "chat": chat, "limit": limit})
    return [AssistantChat.model_validate(row) for (row,) in rows]


def reply_to(connection: Connection, space: str, source: str, assistant_id: str) -> tuple[str, str] | None:
    """The id and the text of the assistant's first reply to a message."""
    query = """SELECT ARRAY[r.message_id, r.text] FROM messages m, LATERAL (
                   SELECT * FROM messages WHERE space = m.space AND chat = m.chat
                   AND sent_at >= m.sent_at - interval '1 h' -- two servers' clocks may differ
                   AND reply_to = m.message_id AND sender_id = %s AND deleted_at IS NULL AND text IS NOT NULL
                   ORDER BY sent_at, seq LIMIT 1) r
               WHERE m.space = %s AND m.source = %s"""
    return next(map(tuple, column(connection, query, assistant_id, space, source)), None)


def senders_of(connection: Connection, space: str, sources: Sequence[str]) -> dict[str, tuple[str, str]]:
    """For each message, its sender's own id and their identity."""
    query = "SELECT source, sender ->> 'id', sender_id FROM messages WHERE space = %s AND source = ANY (%s)"
    return {source: (own, identity) for source, own, identity in connection.execute(query, (space, list(sources)))}


def changed_among(connection: Connection, space: str, sources: Sequence[str]) -> set[str]:
    """The messages that have been edited or deleted."""
    query = """SELECT source FROM messages WHERE space = %s AND source = ANY (%s)
               AND (deleted_at IS NOT NULL OR revision > 0)"""
    return set(column(connection, query, space, list(sources)))
