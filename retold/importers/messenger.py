"""Reads Facebook Messenger and Instagram: Meta's download, and the one of end-to-end encrypted chats."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from retold.importers.columns import word_list
from retold.importers.edits import Edits
from retold.importers.json_stream import MalformedJson, top_objects
from retold.importers.reading import Reading, read_or_refuse
from retold.importers.records import (
    Attachment,
    Chat,
    DerivedIds,
    Json,
    Kind,
    Person,
    Post,
    Record,
    Skip,
    attached_file,
    fingerprint,
    folded,
    joined,
    objects,
    worth_keeping,
)
from retold.importers.sources import Source
from retold.schemas.errors import InvalidInput

_FILES = {"photos": "image", "gifs": "image", "videos": "video", "audio_files": "audio", "files": None, "media": None}
_ENVELOPE = ("sender_name", "senderName", "timestamp_ms", "timestamp", "type", "reactions", "ip")
_NAMELESS = ("", "facebook user", "instagram user", "unknown")
_EARLIER_PART = re.compile(r"message_(?!1\.)\d+\.json$")


def read_messenger(source: Source, reading: Reading) -> Iterator[Record]:
    """Meta starts a new file every 10,000 messages, so one is held whole."""
    try:
        threads = [thread for _, thread in top_objects(source)]
    except MalformedJson:  # the thread's id comes last
        raise InvalidInput(f"{source.name}: the file is cut off or not valid JSON; download it again") from None
    if not all(isinstance(thread, dict) and isinstance(thread.get("messages"), list) for thread in threads):
        raise InvalidInput(f"{source.name}: no Messenger or Instagram thread; name a message_1.json, or the zip")
    reading.expect_chats(source.name, list(map(_chat, threads)))
    for thread in threads:
        numbered = list(enumerate(thread["messages"], 1))
        if "threadName" not in thread:
            numbered.reverse()  # the download has the newest first
        with suppress(KeyError, TypeError, ValueError, AttributeError, OverflowError, OSError):
            numbered = sorted(numbered, key=lambda pair: _time(pair[1]))
        read = partial(_message, _chat(thread), DerivedIds(), reading)
        records = (read_or_refuse(f"{source.name} (message {number})", message, read) for number, message in numbered)
        goes_on = bool(_EARLIER_PART.search(source.name))
        yield from Edits(reading, source, goes_on=goes_on).of(records)


def _repaired(value: object) -> str:
    """Meta writes each byte of UTF-8 as a character. Text that is right already is not valid as such bytes."""
    text = value if isinstance(value, str) else ""
    with suppress(UnicodeError):
        return unicodedata.normalize("NFC", text).encode("latin-1").decode()
    return text


def _chat(thread: Json) -> Chat:
    # Archiving or renaming a thread changes its path, and each export changes the number in its threadName.
    title = _repaired(thread.get("title")) or re.sub(r"_\d+$", "", _repaired(thread.get("threadName")))
    folder = str(thread.get("thread_path") or "").rpartition("/")[2]
    people = thread["participants"] if isinstance(thread.get("participants"), list) else []
    names = sorted(folded(_repaired(one.get("name") if isinstance(one, dict) else one)) for one in people)
    own = re.sub(r".*_(?=\w{9,}$)", "", folder)[:200] or f"~{fingerprint(folded(title), *names)}"
    return Chat(f"meta:{own}", title or None)


def _time(message: Json) -> datetime:
    stamp = float(message["timestamp" if "timestamp" in message else "timestamp_ms"])
    return datetime.fromtimestamp(stamp / 1000 if stamp > 1e11 else stamp, UTC)


def _attachments(message: Json) -> Iterator[Attachment]:
    for key, kind in _FILES.items():
        for file in objects(message.get(key)):
            path = _repaired(file.get("uri"))
            yield attached_file(None if path.startswith("Failed to") else path, kind)
    if message.get("sticker"):
        yield Attachment("sticker")
    if isinstance(share := message.get("share"), dict):
        yield Attachment("link", joined(share.get("link")), joined(_repaired(share.get("share_text"))))


def _is_notice(key: str, text: str, sender: str) -> bool:
    """Nothing marks the lines that Meta writes under a person's name."""
    for subject in dict.fromkeys((sender, sender.partition(" ")[0], "You")):
        if text.startswith(f"{subject} "):
            text = "@" + text.removeprefix(subject)
    return len(text) < 300 and any(re.fullmatch(pattern, text) for pattern in word_list("messenger")[key])


def _message(chat: Chat, ids: DerivedIds, reading: Reading, location: str, message: Json) -> Record:
    if message.get("is_unsent") or message.get("isUnsent"):
        with suppress(KeyError):
            return Skip(Kind.DELETED, chat, sent_at=_time(message))
        return Skip(Kind.DELETED, chat)
    name = _repaired(message["senderName" if "senderName" in message else "sender_name"]).strip()
    shown = _repaired(message.get("content") or message.get("text")).strip()
    text = shown.removesuffix(" (edited)")
    service = "call_duration" in message or message.get("type") in ("Call", "Subscribe", "Unsubscribe", "placeholder")
    if service or _is_notice("notices", text, name):
        return Skip(Kind.SERVICE, chat)
    attachments = tuple(_attachments(message))
    if placeholder := _is_notice("attachments", text, name):
        text = ""
    if not text and not worth_keeping(attachments):
        unread = any(value and value is not True for key, value in message.items() if key not in _ENVELOPE)
        kind = Kind.MEDIA if attachments or placeholder else Kind.UNSUPPORTED if unread else Kind.EMPTY
        return Skip(kind, chat, location)
    sent_at = _time(message).astimezone(reading.options.zone or UTC)
    own_id = ids.id_of(f"{sent_at.timestamp() * 1000:.0f}", *text.split())
    # All deleted accounts have one name.
    sender = Person(f"meta:~{fingerprint(chat.id)}" if folded(name) in _NAMELESS else f"meta:{folded(name)}", name)
    marked = text != shown or None
    return Post(location, chat, own_id, sender, sent_at, text, rendered=True, attachments=attachments, marked=marked)
