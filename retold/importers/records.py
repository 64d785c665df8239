"""What a reader finds in an export, before the user's choices turn it into inbound events."""

import re
from datetime import datetime
from enum import StrEnum
from hashlib import blake2b
from typing import Any, NamedTuple

from retold.streams.stages.intake import Arrival

Json = dict[str, Any]


class Chat(NamedTuple):
    id: str
    name: str | None = None
    broadcast: bool = False


class Person(NamedTuple):
    id: str | None
    name: str | None
    handle: str | None = None
    role: str | None = None
    owner: bool = False  # the export itself says that this is its owner
    kind: str | None = None  # for a contact that is no person


class Attachment(NamedTuple):
    kind: str
    name: str | None = None
    description: str | None = None


class Post(NamedTuple):
    location: str
    chat: Chat
    id: str
    sender: Person
    sent_at: datetime
    text: str
    edited_at: datetime | None = None
    reply_to: str | None = None
    mentions: tuple[Person, ...] = ()
    forwarded_from: Person | None = None
    thread: str | None = None
    bot: bool = False
    rendered: bool = False  # the text can differ between exports with no edit, as when it spells out a name
    as_of: datetime | None = None  # the text can change with no edit time, and was this by then
    attachments: tuple[Attachment, ...] = ()
    former: tuple[str, str] | None = None  # its chat and id when 0.1.0 took the file for another format
    marked: bool | None = None  # as edited, with no time. False where the export marks every edit
    exported_at: datetime | None = None  # kept where it may have to tell a later import which export is the newer
    erased: bool = False  # under the id that another text of it has
    ends_export: bool = False  # what follows may be another export of the chat, which must find this one stored


class Statement(NamedTuple):
    """A cell of a contact list."""

    location: str
    id: str
    about: Person
    predicate: str
    value: str
    stated_at: datetime
    aliases: tuple[str, ...] = ()
    beside: tuple[str, ...] = ()  # the contact's other statements: if they were erased, so was this
    item: bool = False


class Relationship(NamedTuple):
    """A contact's relative, friend or manager."""

    location: str
    id: str
    about: Person
    other: Person
    relation_type: str
    roles: tuple[str, str]  # the contact's, then the other's
    label: str
    stated_at: datetime
    beside: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()


class Event(NamedTuple):
    """A record that is in the contract's form already. `body` is its bytes, if the reader changed nothing."""

    location: str
    fields: Json
    body: bytes | None = None


class Kind(StrEnum):
    SERVICE = "service"
    MEDIA = "media"
    DELETED = "deleted"
    EMPTY = "empty"
    HIDDEN = "hidden"
    UNSUPPORTED = "unsupported"
    BULK = "bulk"
    BOT = "bot"
    CHANNEL = "channel"
    OTHER_CHAT = "other_chat"
    OTHER_TIME = "other_time"


class Skip(NamedTuple):
    kind: Kind
    chat: Chat | None = None
    location: str | None = None
    sent_at: datetime | None = None


Record = Post | Statement | Relationship | Event | Skip | Arrival


def fingerprint(*parts: object) -> str:
    """Part of released ids: it must never change."""
    return blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=8).hexdigest()


def folded(name: str) -> str:
    return " ".join(name.casefold().split())


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


_FILE_KINDS = {
    "image": "jpg jpeg png gif webp heic bmp tif tiff svg",
    "video": "mp4 mov mkv webm avi 3gp m4v",
    "audio": "mp3 m4a aac ogg opus wav flac amr caf",
    "contact": "vcf",
}
_KIND_OF_SUFFIX = {suffix: kind for kind, suffixes in _FILE_KINDS.items() for suffix in suffixes.split()}


def attached_file(path: object, media_type: object = None, description: object = None) -> Attachment:
    """Only the file's name is kept: a link to it may hold a token."""
    name = path if isinstance(path, str) else ""
    name = re.split(r"[/\\]", name.partition("?")[0] if "://" in name else name)[-1].strip()
    family = str(media_type).partition("/")[0].lower()
    kind = family if family in _FILE_KINDS else _KIND_OF_SUFFIX.get(name.rpartition(".")[2].lower(), "file")
    return Attachment(kind, name or None, joined(description))


def joined(*parts: object) -> str | None:
    return "\n".join(dict.fromkeys(part.strip() for part in parts if isinstance(part, str) and part.strip())) or None


def worth_keeping(attachments: tuple[Attachment, ...]) -> bool:
    """Whether a message with no text has words to be found by. A camera's name for a photo is none."""
    return any(item.description or (item.kind == "file" and item.name) for item in attachments)


class DerivedIds:
    """Derives ids from time and text, numbering equal lines. It holds only the latest minutes."""

    _REMEMBERED = 20_000

    def __init__(self) -> None:
        self._seen: dict[str, int] = {}
        self._older: dict[str, int] = {}

    def id_of(self, time: str, *content: object) -> str:
        stem = f"{time}-{fingerprint(*content)}"
        number = self._seen[stem] = (self._seen.get(stem) or self._older.get(stem, 0)) + 1
        if len(self._seen) > self._REMEMBERED:
            self._older, self._seen = self._seen, {}
        return stem if number == 1 else f"{stem}-{number}"


def stamp_of(derived_id: str) -> str:
    """Its time."""
    return derived_id.partition("-")[0]
