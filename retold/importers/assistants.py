"""Reads the conversations.json of ChatGPT and of Claude."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from retold.importers.json_stream import check_limits, top_objects
from retold.importers.reading import Reading, read_or_refuse, refused
from retold.importers.records import (
    Attachment,
    Chat,
    Json,
    Kind,
    Person,
    Post,
    Record,
    Skip,
    attached_file,
    fingerprint,
    joined,
    objects,
    worth_keeping,
)
from retold.importers.sources import Source

_CHATGPT = Person("chatgpt:assistant", "ChatGPT", role="assistant")
_CHATGPT_USER = Person("chatgpt:user", "User", owner=True)
_CLAUDE = Person("claude:assistant", "Claude", role="assistant")
_CLAUDE_USER = Person("claude:user", "User", owner=True)
_CITATION = re.compile("\ue200(?:cite|filecite|navlist|i)\ue202[^\ue201]{0,2000}\ue201|[\ue203\ue204\ue206]")
_OLD_CITATION = re.compile(r"【\d+(?::\d+)?†[^】\n]{0,300}】|\u200b?:{1,2}contentReference\[oaicite:\d+\]\{index=\d+\}")
_MARKER = re.compile("\ue200([^\ue200-\ue202]*)\ue202?([^\ue200\ue201]*)\ue201")
_STRAY = re.compile("\ue200\\w*(?:\ue202[^\n]*)?|[\ue201\ue202]")  # an answer that was stopped within a marker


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
    if role == "assistant":
        text = _OLD_CITATION.sub("", text)
    if "\ue200" in text:
        text = _STRAY.sub("", _MARKER.sub(_shown, text)).strip()
    files = objects((message.get("metadata") or {}).get("attachments"))
    attachments = tuple(
        attached_file(file.get("name"), file.get("mime_type") or file.get("mimeType")) for file in files
    )
    pointers = [str(part.get("content_type")) for part in objects(parts)]
    attachments = attachments or (Attachment("image"),) * pointers.count("image_asset_pointer")
    if not text.strip() and not worth_keeping(attachments):
        return Skip(Kind.MEDIA if attachments or any(map(str.strip, map(str, parts))) else Kind.EMPTY, chat)
    if not (sent_at := _time(message.get("create_time")) or last or as_of):
        raise KeyError("create_time")
    sender = _CHATGPT_USER if role == "user" else _CHATGPT
    return Post(
        location, chat, str(message["id"]), sender, sent_at, text, as_of=as_of or sent_at, attachments=attachments
    )


def _shown(marker: re.Match[str]) -> str:
    """The words that the app showed for a marker. Most are pictures, cards or citations, and have none."""
    kind, fields = marker[1], marker[2].split("\ue202")
    if kind in ("url", "link", "video", "link_title"):
        target = fields[-1]
        return f"{fields[0]} ({target})" if target.startswith("http") and target != fields[0] else fields[0]
    if kind.endswith("entity") and not fields[0].startswith(("[", "{")):
        return fields[0]
    named = kind.endswith("entity") or kind == "product"
    with suppress(ValueError, RecursionError):
        match json.loads(fields[0]):
            case [_, str(name), *_] | {"name": str(name)} | {"product_name": str(name)} if named:
                return name
            case {"selections": list(products)}:
                return ", ".join(str(product[1]) for product in products if isinstance(product, list) and product[1:])
            case {**widgets} if kind == "genui":
                formulas = objects([widget for key, widget in widgets.items() if "math" in str(key)])
                return joined(*(formula.get("content") for formula in formulas)) or ""
    return ""


def _claude(location: str, conversation: Json) -> Iterator[Record]:
    chat = Chat(f"claude:{conversation['uuid']}", str(conversation.get("name") or ""))
    messages = objects(conversation["chat_messages"])
    shown = _claude_branch(messages, conversation.get("current_leaf_message_uuid"))
    read = partial(_claude_message, chat, _time(conversation.get("created_at")), _time(conversation.get("updated_at")))
    for message in messages:
        yield (
            Skip(Kind.HIDDEN, chat)
            if shown and "uuid" in message and message["uuid"] not in shown
            else read_or_refuse(location, message, read)
        )


def _claude_branch(messages: list[Json], leaf: str | None) -> set[str]:
    """The branch of the leaf, or else of the newest message. Empty if the export has no tree."""
    by_id = {message["uuid"]: message for message in messages if "uuid" in message}
    if not any(message.get("parent_message_uuid") in by_id for message in messages):
        return set()
    parents: dict[str, str | None] = {}
    before = None
    for key, message in by_id.items():
        parent = message.get("parent_message_uuid")
        # Messages from before Claude had branches name no parent, and a parent can be missing from the export.
        parents[key] = parent if parent in by_id or str(parent).startswith("00000000-") else before
        before = key
    if leaf not in by_id:
        inner = set(parents.values())
        leaves = [key for key in reversed(by_id) if key not in inner]
        times = {key: at.timestamp() if (at := _time(by_id[key].get("created_at"))) else 0 for key in leaves}
        leaf = max(leaves, key=times.__getitem__, default=None)
    return set(_branch(parents, leaf))


def _claude_message(chat: Chat, begun: datetime | None, as_of: datetime | None, location: str, message: Json) -> Record:
    if message["sender"] not in ("human", "assistant"):
        return Skip(Kind.HIDDEN, chat)
    # Where there are blocks, `text` also holds the thinking, and a notice for each block that it cannot show.
    blocks = objects(message.get("content"))
    said = [block.get("text") or "" for block in blocks if block.get("type") in ("text", "voice_note")]
    plain = "" if blocks and message["sender"] == "assistant" else message.get("text") or ""
    text = "\n\n".join(part.strip() for part in said if part.strip()) or plain.strip()
    files = (*objects(message.get("attachments")), *objects(message.get("files")))
    attachments = tuple(dict.fromkeys(attached_file(file.get("file_name")) for file in files))
    if not text and not worth_keeping(attachments):
        return Skip(Kind.MEDIA if attachments else Kind.HIDDEN if blocks and not said else Kind.EMPTY, chat)
    if not (sent_at := _time(message.get("created_at")) or begun):
        raise KeyError("created_at")
    sender = _CLAUDE_USER if message["sender"] == "human" else _CLAUDE
    return Post(
        location, chat, str(message["uuid"]), sender, sent_at, text, as_of=as_of or sent_at, attachments=attachments
    )


read_chatgpt = partial(_conversations, _chatgpt)
read_claude = partial(_conversations, _claude)
