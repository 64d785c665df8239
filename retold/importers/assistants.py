"""Reads the conversations.json of ChatGPT and of Claude."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial

from retold.importers.json_stream import check_limits, top_objects
from retold.importers.reading import Reading, read_or_refuse, refused
from retold.importers.records import Chat, Json, Kind, Person, Post, Record, Skip, fingerprint, objects
from retold.importers.sources import Source

_CHATGPT = Person("chatgpt:assistant", "ChatGPT", role="assistant")
_CHATGPT_USER = Person("chatgpt:user", "User", owner=True)
_CLAUDE = Person("claude:assistant", "Claude", role="assistant")
_CLAUDE_USER = Person("claude:user", "User", owner=True)
_CITATION = re.compile("\ue200(?:cite|filecite|navlist|i)\ue202[^\ue201]{0,2000}\ue201|[\ue203\ue204\ue206]")


def _conversations(read: Callable[[str, Json], Iterator[Record]], source: Source, reading: Reading) -> Iterator[Record]:
    check_limits(source)
    for number, (location, conversation) in enumerate(top_objects(source), 1):
        location = f"{location} (conversation {number})"
        try:
            yield from list(read(location, conversation))
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError, OSError):
            yield refused(location, {}, "not a conversation as this app exports it; export it again")


def _time(value: object) -> datetime | None:
    if isinstance(value, int | float):
        return datetime.fromtimestamp(value / 1000 if value > 1e11 else value, UTC) if value else None
    return datetime.fromisoformat(value) if isinstance(value, str) and value else None


def _branch(parents: dict[str, str | None], leaf: str | None) -> list[str]:
    """From the root to the leaf: what the user last saw."""
    path: dict[str, None] = {}
    while leaf in parents and leaf not in path:
        path[leaf] = None
        leaf = parents[leaf]
    return list(reversed(path))


def _chatgpt(location: str, conversation: Json) -> Iterator[Record]:
    nodes, title = conversation["mapping"], str(conversation.get("title") or "")
    own_id = conversation.get("conversation_id") or conversation.get("id")
    chat = Chat(f"chatgpt:{own_id or '~' + fingerprint(conversation.get('create_time') or title)}", title)
    parents = {key: node.get("parent") for key, node in nodes.items()}
    leaf = conversation.get("current_node")
    if leaf not in nodes:
        leaves = nodes.keys() - set(parents.values())
        leaf = max(
            leaves, key=lambda key: ((nodes[key].get("message") or {}).get("create_time") or 0, key), default=None
        )
    shown = _branch(parents, leaf)
    yield from (Skip(Kind.HIDDEN, chat) for key in nodes.keys() - set(shown) if nodes[key].get("message"))
    last, as_of = _time(conversation.get("create_time")), _time(conversation.get("update_time"))
    for key in shown:
        if message := nodes[key].get("message"):
            record = read_or_refuse(location, {"id": key} | message, partial(_chatgpt_message, chat, last, as_of))
            last = record.sent_at if isinstance(record, Post) else last
            yield record


def _chatgpt_message(chat: Chat, last: datetime | None, as_of: datetime | None, location: str, message: Json) -> Record:
    role, content = message["author"]["role"], message.get("content") or {}
    if (
        role not in ("user", "assistant")
        or (message.get("recipient") or "all") != "all"
        or (message.get("metadata") or {}).get("is_visually_hidden_from_conversation")
        or content.get("content_type", "text") not in ("text", "multimodal_text")
    ):
        return Skip(Kind.HIDDEN, chat)
    parts = content.get("parts") or []
    spoken = (part.get("text") if isinstance(part, dict) else part for part in parts)  # voice has transcripts
    text = _CITATION.sub("", "\n".join(part for part in spoken if isinstance(part, str) and part))
    if not text.strip():
        return Skip(Kind.MEDIA if objects(parts) else Kind.EMPTY, chat)
    if not (sent_at := _time(message.get("create_time")) or last or as_of):
        raise KeyError("create_time")
    sender = _CHATGPT_USER if role == "user" else _CHATGPT
    return Post(location, chat, str(message["id"]), sender, sent_at, text, as_of=as_of or sent_at)


def _claude(location: str, conversation: Json) -> Iterator[Record]:
    chat = Chat(f"claude:{conversation['uuid']}", str(conversation.get("name") or ""))
    messages = objects(conversation["chat_messages"])
    parents = {message["uuid"]: message.get("parent_message_uuid") for message in messages if "uuid" in message}
    shown = set(_branch(parents, conversation.get("current_leaf_message_uuid"))) if any(parents.values()) else None
    read = partial(_claude_message, chat, _time(conversation.get("created_at")), _time(conversation.get("updated_at")))
    for message in messages:
        yield (
            Skip(Kind.HIDDEN, chat)
            if shown and message.get("uuid") not in shown
            else read_or_refuse(location, message, read)
        )


def _claude_message(chat: Chat, begun: datetime | None, as_of: datetime | None, location: str, message: Json) -> Record:
    if message["sender"] not in ("human", "assistant"):
        return Skip(Kind.HIDDEN, chat)
    # Where there are blocks, `text` also holds the thinking, and a notice for each block that it cannot show.
    blocks = objects(message.get("content"))
    said = [block.get("text") or "" for block in blocks if block.get("type") in ("text", "voice_note")]
    plain = "" if blocks and message["sender"] == "assistant" else message.get("text") or ""
    text = "\n\n".join(part.strip() for part in said if part.strip()) or plain.strip()
    if not text:
        media = message.get("files") or message.get("attachments")
        return Skip(Kind.MEDIA if media else Kind.HIDDEN if blocks and not said else Kind.EMPTY, chat)
    if not (sent_at := _time(message.get("created_at")) or begun):
        raise KeyError("created_at")
    sender = _CLAUDE_USER if message["sender"] == "human" else _CLAUDE
    return Post(location, chat, str(message["uuid"]), sender, sent_at, text, as_of=as_of or sent_at)


read_chatgpt = partial(_conversations, _chatgpt)
read_claude = partial(_conversations, _claude)
