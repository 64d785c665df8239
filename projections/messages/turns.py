"""Looks up the messages of a chat with the assistant."""

from typing import Any, cast

from retold.projections.db.database import Connection, column, scalar
from retold.projections.visible.bounds import visibility_of


def sender_of(connection: Connection, space: str, source: str) -> str | None:
    """The entity that wrote a message."""
    query = "SELECT sender_id FROM messages WHERE space = %s AND source = %s"
    return cast(str | None, scalar(connection, query, space, source))


def latest_sender(connection: Connection, space: str, entity_id: str) -> dict[str, str]:
    """The name and handle in a person's latest message. Empty if they have written none."""
    query = "SELECT sender FROM messages WHERE space = %s AND sender_id = %s ORDER BY sent_at DESC LIMIT 1"
    return scalar(connection, query, space, entity_id) or {}


def logged_turns(
    connection: Connection, space: str, chat: str, texts: list[str], viewer: str | None
) -> list[tuple[str, str, bool]]:
    """The chat's messages with one of these texts: the source, the text, and whether the viewer may see it."""
    visibility = visibility_of(connection, space, viewer) if viewer else None
    query = f"""SELECT source, text, {visibility.message if visibility else "true"} FROM messages m
                WHERE space = %(space)s AND chat = %(chat)s AND text = ANY (%(texts)s)"""
    values = {"space": space, "chat": chat, "texts": texts} | (visibility.parameters if visibility else {})
    return [(source, text, is_visible) for source, text, is_visible in connection.execute(query, values)]


def has_written(connection: Connection, space: str, entity_id: str) -> bool:
    return bool(
        scalar(connection, "SELECT true FROM messages WHERE space = %s AND sender_id = %s LIMIT 1", space, entity_id)
    )


def latest_ids(connection: Connection, space: str, chat: str, prefix: str, count: int) -> list[str]:
    """The ids with this prefix among a chat's latest messages, latest first."""
    query = """SELECT message_id FROM messages WHERE space = %s AND chat = %s AND starts_with(message_id, %s)
               AND sent_at IS NOT NULL ORDER BY sent_at DESC, seq DESC LIMIT %s"""
    return column(connection, query, space, chat, prefix, count)


def calls_behind(
    connection: Connection, space: str, chat: str, replies: list[str], sender_id: str, limit: int
) -> list[tuple[str, str, str, Any, Any]]:
    """The latest calls of tool servers that led to these replies to one sender, oldest first.

    Each is the reply's source, and the call's id, tool, arguments and result.
    """
    query = """
        SELECT reply.source, c.call_id, c.tool, c.arguments, c.result
        FROM messages reply
        JOIN messages asked ON (asked.space, asked.chat, asked.message_id) = (reply.space, reply.chat, reply.reply_to)
        JOIN retold_state.tool_calls c ON (c.space, c.session) = (reply.space, reply.chat)
            AND split_part(c.call_id, '-', 1) = reply.message_id
        WHERE reply.space = %s AND reply.chat = %s AND reply.source = ANY (%s) AND asked.sender_id = %s
            AND c.error IS NULL AND c.tool <> 'read_result' AND NOT starts_with(c.tool, 'retold__')
        ORDER BY c.called_at DESC LIMIT %s"""
    return connection.execute(query, (space, chat, replies, sender_id, limit)).fetchall()[::-1]
