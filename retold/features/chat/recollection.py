"""Reads what a chat's prompt needs of the memory, and whose words that holds."""

from collections.abc import Sequence
from dataclasses import dataclass

from retold.agents.chat.shapes import ChatSender, HistoryMessage
from retold.agents.chat.traces import Trace, possible_names, trace_of
from retold.agents.context import context_text
from retold.agents.fusion import keys
from retold.features.memory.recall import profile_and_hits
from retold.projections.db.database import Connection, column, scalar
from retold.projections.visible.bounds import visibility_of
from retold.projections.visible.memory import memory_of
from retold.schemas import ids
from retold.schemas.claims import PERSON
from retold.streams.stages.extraction.queue import unread_messages
from retold.system import System

_MAX_QUERY = 2000


@dataclass(frozen=True)
class Recollection:
    text: str
    trace: Trace


def identified(system: System, space: str, sender: str | ChatSender) -> ChatSender:
    """Someone who is given by id alone keeps the name under which they last wrote."""
    given = ChatSender(id=sender) if isinstance(sender, str) else sender
    if given.name:
        return given
    query = "SELECT sender FROM messages WHERE space = %s AND sender_id = %s ORDER BY sent_at DESC LIMIT 1"
    with system.database.connection() as connection:
        last = scalar(connection, query, space, ids.entity_id(space, given.id)) or {}
    return ChatSender(id=given.id, name=last.get("name") or given.id, handle=given.handle or last.get("handle"))


def recollect(
    system: System, space: str, sender: ChatSender, chat: str, message: str, max_tokens: int, *, all_chats: bool
) -> Recollection:
    """As the `context` operation, but for a sender whom the memory has not met too."""
    own, name = ids.entity_id(space, sender.id), sender.name or sender.id
    with system.database.snapshot() as connection:
        memory = None if all_chats else memory_of(connection, space, own, writing_in=chat)
        profile, found = profile_and_hits(system, connection, space, own, name, message[:_MAX_QUERY], memory)
        unread = unread_messages(connection, space)
    text, _ = context_text(profile, found, unread, max_tokens)
    return Recollection(text, trace_of(space, [profile.model_dump(mode="json"), found.model_dump(mode="json")]))


def read_history(
    system: System, space: str, chat: str, history: Sequence[HistoryMessage], viewer: str | None
) -> tuple[list[HistoryMessage], Trace]:
    """The turns to send on, and the chat's logged messages among them.

    A client that lists an unshared chat and sends it all back would give the model other people's turns.
    """
    if not history:
        return [], Trace()
    with system.database.snapshot() as connection:
        visibility = visibility_of(connection, space, viewer) if viewer else None
        query = f"""SELECT source, text, {visibility.message if visibility else "true"} FROM messages m
                    WHERE space = %(space)s AND chat = %(chat)s AND text = ANY (%(texts)s)"""
        asked = {"space": space, "chat": chat, "texts": [each.content for each in history]}
        logged = connection.execute(query, asked | (visibility.parameters if visibility else {})).fetchall()
    hidden = {text for _, text, _ in logged} - {text for _, text, is_visible in logged if is_visible}
    sources = frozenset(source for source, text, _ in logged if text not in hidden)
    return [each for each in history if each.content not in hidden], Trace(sources)


def trace_of_names(connection: Connection, space: str, text: str) -> Trace:
    """The entities that a text calls by one of their names."""
    wanted = {keys.exact_key(name, kind) for name in possible_names(text) for kind in (PERSON, "")}
    query = """SELECT entity_id FROM unnest(%b::text[]) AS s (key),
               LATERAL (SELECT entity_id FROM entity_keys WHERE space = %s AND key = s.key LIMIT 50) k"""
    return Trace(entity_ids=frozenset(column(connection, query, list(wanted), space) if wanted else ()))
