"""What a reader finds in an export, before the user's choices turn it into inbound events."""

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


class Statement(NamedTuple):
    """A cell of a contact list."""

    location: str
    id: str
    about: Person
    predicate: str
    value: str
    stated_at: datetime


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
    BOT = "bot"
    CHANNEL = "channel"
    OTHER_CHAT = "other_chat"
    OTHER_TIME = "other_time"


class Skip(NamedTuple):
    kind: Kind
    chat: Chat | None = None


Record = Post | Statement | Event | Skip | Arrival


def fingerprint(*parts: object) -> str:
    """Part of released ids: it must never change."""
    return blake2b("\0".join(map(str, parts)).encode(errors="replace"), digest_size=8).hexdigest()


def folded(name: str) -> str:
    return " ".join(name.casefold().split())


def objects(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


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
