"""Tells a file's format from its first characters."""

import io
import re
from contextlib import suppress
from itertools import islice

from retold.importers import columns, unsupported
from retold.importers.json_events import WRAPPERS
from retold.importers.json_stream import FENCES_AND_COMMENTS, Cursor
from retold.importers.mail.mbox import is_mail
from retold.importers.meetings.zoom import is_zoom, refuse_other_languages
from retold.importers.options import Format, Tally
from retold.importers.records import Json
from retold.importers.sources import MIB, Source
from retold.importers.tables import layout_of
from retold.importers.whatsapp.headers import header_of
from retold.schemas.errors import InvalidInput

KNOWN = (
    "Retold reads Telegram Desktop JSON, WhatsApp text or zip, a Slack workspace, DiscordChatExporter JSON,"
    " ChatGPT and Claude exports, Messenger and Instagram JSON, signal-export, iMazing CSV, mbox and .eml, Zoom chats,"
    " WebVTT, vCard, CSV, JSON Lines and JSON arrays"
)
HTML = "an HTML export cannot be read; export again and choose JSON (in Telegram: Format, Machine-readable JSON)"
_BINARY = {
    (b"\x1f\x8b", b"BZh9", b"7z\xbc\xaf", b"Rar!", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "an archive; unpack it first",
    (b"\xd0\xcf\x11\xe0",): "a spreadsheet or a document; save it as CSV, or an Outlook message as .eml",
    (b"!BDN",): "an Outlook data file; convert it to mbox, as readpst does",
    (b"%PDF", b"\x89PNG", b"\xff\xd8\xff", b"SQLite format", b"{\\rtf"): f"not a chat export. {KNOWN}",
}
_EVENT_KEYS = {"chat", "sender", "sent_at", "predicate", "relation_type", "session", "deleted_at", "edited_at", "at"}
_TELEGRAM_KEYS = {"date_unixtime", "text_entities", "from_id", "actor", "actor_id"}


def refuse_binary(source: Source) -> None:
    head = source.head(262)
    if head[257:] == b"ustar":
        raise InvalidInput(f"{source.name}: an archive; unpack it first")
    for signatures, advice in _BINARY.items():
        if head.startswith(signatures):
            raise InvalidInput(f"{source.name}: {advice}")


def format_of(source: Source, encoding: str | None, tally: Tally) -> Format | None:
    """Also chooses the file's encoding."""
    if is_mail(source.head(MIB // 16)):
        return "mail"
    source.choose_encoding(encoding, tally)
    with source.text() as text:
        head = text.read(MIB // 4)
    skipped = FENCES_AND_COMMENTS.match(head)
    start = head[skipped.end() if skipped else 0 :].lstrip(" \t\n\ufeff")
    lines = list(islice(filter(str.strip, start.split("\n")), 200))
    if not head.strip(" \t\n\ufeff"):
        return "jsonl"
    if not lines:
        return None
    if re.match(
        r"(?is)(?><\?xml.{0,200}?>\s*|<!--.{0,500}?-->\s*)*<(!doctype html|html|head|body|div|meta)\b", start[:2000]
    ):
        raise InvalidInput(f"{source.name}: {HTML}")
    if re.match(r"\{|\[\s*([{\[\]]|$)", start) and (found := _json_format(source, start, lines)):
        return found
    if start.startswith("WEBVTT"):
        return "webvtt"
    if start[:11].upper() == "BEGIN:VCARD":
        return "vcard"
    if is_zoom(lines[0]):
        return "zoom"
    refuse_other_languages(source.name, start)
    unsupported.refuse_text(source.name, lines[0])
    dated = [bool(header and header.dates) for header in map(header_of, lines)]
    if dated[0]:
        return "whatsapp"
    if any(re.match(r'\s*\{\s*"', line) for line in lines) and not layout_of(head):
        return "jsonl" if source.suffix in (".jsonl", ".ndjson") or not start.startswith(("{", "[")) else None
    if (layout := layout_of(head)) or source.suffix in (".csv", ".tsv"):
        return "imazing" if layout and layout.imazing else "csv"
    if source.suffix in (".jsonl", ".ndjson"):
        return "jsonl"
    if any(map(is_zoom, lines[:5])):
        return "zoom"
    return "whatsapp" if any(dated) and not start.startswith("{") else None


def _json_format(source: Source, start: str, lines: list[str]) -> Format | None:
    top: Json = {}
    inner: Json = {}
    with suppress(InvalidInput):  # the head ends anywhere
        _outline(Cursor(io.StringIO(start), source.name), top, inner)
    keys, array = top.keys(), start.startswith("[")
    one_a_line = not array and lines[0].rstrip(" \t,").endswith("}") and "}{" not in lines[0]
    # A first line that is cut short leaves the next ones whole.
    by_line = one_a_line or (not array and sum(line.startswith('{"') for line in lines[1:]) * 2 >= len(lines))
    events: Format = "jsonl" if by_line or (len(lines) == 1 and not array and "}{" not in start) else "json"
    if keys >= {"date", "sender", "body", "quote", "reactions"}:
        return "signal"
    if "sent_at" not in keys | inner.keys() and not keys & {
        "mapping",
        "chat_messages",
        "guild",
        "chats",
        "specversion",
    }:
        unsupported.refuse_json(source.name, start[:20_000], keys | inner.keys())
    if (
        keys & {"threadName", "thread_path"}
        or "timestamp_ms" in inner
        or ("participants" in keys and "senderName" in inner)
    ):
        return "messenger"
    if (keys & _EVENT_KEYS and not inner) or "specversion" in keys:
        return events
    if "mapping" in keys:
        return "chatgpt"
    if "chat_messages" in keys:
        return "claude"
    if "guild" in keys or ("channel" in keys and inner.keys() & {"author", "timestampEdited"}):
        return "discord"
    telegram_chat = "messages" in keys and (keys >= {"type", "id"} or inner.keys() >= {"type", "from", "date"})
    if not array and (keys & {"personal_information", "chats", "left_chats", "frequent_contacts"} or telegram_chat):
        return "telegram"
    if not array and (inner.keys() & _TELEGRAM_KEYS or keys >= {"about", "contacts"}):
        return "telegram"
    if array and "ts" in keys and keys & {"type", "subtype"}:
        raise InvalidInput(f"{source.name}: one day of a Slack channel; name the whole export, zipped or not")
    if inner and "participants" not in keys and (inner.keys() & _EVENT_KEYS or columns.are_messages(inner)):
        return "json"
    if columns.are_contacts(keys):
        return "json"
    if columns.are_messages(keys) or (array and re.match(r"\[\s*(\]\s*$|\[)", start)):
        return events
    if len(lines) > 1 and all(line.startswith("{") for line in lines[1:3]) and not array:
        return "jsonl"
    return None


def _outline(cursor: Cursor, top: Json, inner: Json) -> None:
    """The keys of the first object, and of the first in its list of messages."""
    if cursor.peek() == "[":
        next(cursor.items(), None)
    for key in cursor.fields():
        top[key] = None
        if key in WRAPPERS and cursor.peek() == "[" and not top.keys() & {"text", "sender", "predicate"}:
            for _ in cursor.items():
                if not inner and cursor.peek() == "{":
                    for name in cursor.fields():
                        inner[name] = None
