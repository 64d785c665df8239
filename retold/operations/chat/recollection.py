"""Reads what a chat's prompt needs of the memory, and whose words that holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from retold.agents.context import context_text
from retold.agents.conversation.shapes import ChatSender, HistoryMessage
from retold.agents.conversation.traces import Trace, possible_names, trace_of
from retold.agents.fusion import keys
from retold.agents.memory import Profile
from retold.operations.recall import recall
from retold.projections.database import Connection, column, scalar
from retold.projections.memory import FOR_A_PROMPT
from retold.projections.queries.profiles import profiles
from retold.schemas import ids
from retold.schemas.claims import PERSON
from retold.streams.extraction.queue import unread_messages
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


def recollect(system: System, space: str, sender: ChatSender, message: str, max_tokens: int) -> Recollection:
    """As the `context` operation, but for a sender whom the memory has not met too."""
    own = ids.entity_id(space, sender.id)
    found = recall(system, space, message[:_MAX_QUERY])
    with system.database.snapshot() as connection:
        root = scalar(connection, "SELECT root_id FROM entities WHERE space = %s AND entity_id = %s", space, own)
        known = profiles(connection, space, [root], replace(FOR_A_PROMPT, quotes=True)).get(root) if root else None
        unread = unread_messages(connection, space)
    profile = known or Profile(entity_id=own, name=sender.name or sender.id, kind=PERSON)
    text, _ = context_text(profile, found, unread, max_tokens)
    return Recollection(text, trace_of(space, [profile.model_dump(mode="json"), found.model_dump(mode="json")]))


def trace_of_history(system: System, space: str, chat: str, history: Sequence[HistoryMessage]) -> Trace:
    """The chat's logged messages that the client has sent again."""
    if not history:
        return Trace()
    query = "SELECT source FROM messages WHERE space = %s AND chat = %s AND text = ANY (%s)"
    with system.database.connection() as connection:
        return Trace(frozenset(column(connection, query, space, chat, [each.content for each in history])))


def trace_of_names(connection: Connection, space: str, text: str) -> Trace:
    """The entities that a text calls by one of their names."""
    wanted = {keys.exact_key(name, kind) for name in possible_names(text) for kind in (PERSON, "")}
    query = """SELECT entity_id FROM unnest(%b::text[]) AS s (key),
               LATERAL (SELECT entity_id FROM entity_keys WHERE space = %s AND key = s.key LIMIT 50) k"""
    return Trace(entity_ids=frozenset(column(connection, query, list(wanted), space) if wanted else ()))
