"""Reads Telegram Desktop's result.json: one chat, or a whole account."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timezone

from retold.importers.json_stream import Cursor, MalformedJson, cursor_on, read_header, read_messages
from retold.importers.reading import Reading, read_or_refuse
from retold.importers.records import (
    Chat,
    DerivedIds,
    Json,
    Kind,
    Person,
    Post,
    Record,
    Skip,
    Statement,
    fingerprint,
    folded,
    objects,
    worth_keeping,
)
from retold.importers.sources import Source
from retold.importers.telegram_content import MEDIA, attachments_of, inline_text, nodes_in, rich_text

_ENVELOPE = frozenset((
    "id", "type", "date", "date_unixtime", "edited", "edited_unixtime", "from", "from_id", "author", "text",
    "text_entities", "reply_to_message_id", "reply_to_peer_id", "forwarded_from", "forwarded_from_id", "saved_from",
    "via_bot", "reactions",
))  # fmt: skip
_BOT_CHATS = ("bot_chat", "verification_codes")
_TELEGRAM_ITSELF = "tg:777000"  # sends login codes


@dataclass
class _Account:
    chats: list[Json] = field(default_factory=list)
    fields: Json = field(default_factory=dict)

    @property
    def owner(self) -> Json:
        found = self.fields.get("personal_information")
        return found if isinstance(found, dict) else {}


def read_telegram(source: Source, reading: Reading) -> Iterator[Record]:
    account = _outline(source)
    owner = _peer(account.owner.get("user_id"))
    bots = {_peer(chat.get("id")) for chat in account.chats if chat.get("type") in _BOT_CHATS} | {_TELEGRAM_ITSELF}
    reading.expect_chats(source.name, [_chat(chat) for chat in account.chats if chat.get("id") or chat.get("name")])
    senders: dict[str, set[Person]] = defaultdict(set)
    headers, malformed = iter(account.chats), None
    try:
        with cursor_on(source) as cursor:
            for messages in _chats(cursor):
                reader = _ChatReader(next(headers, {}), owner, account.owner.get("username"), bots)
                for location, message in messages:
                    record = read_or_refuse(location, message, reader.read)
                    if isinstance(record, Post) and account.fields.get("contacts"):
                        senders[folded(record.sender.name or "")].add(record.sender)
                    yield record
    except MalformedJson as error:
        malformed = error
    yield from _contacts(source.name, account, senders, reading)
    if malformed:
        raise malformed


def _outline(source: Source) -> _Account:
    """Everything but the messages. Reading it first also finds a file that is past a limit."""
    account, lone = _Account(), dict[str, object]()
    with cursor_on(source) as cursor, suppress(MalformedJson):
        for _ in cursor.documents():
            for key in cursor.fields():
                if key == "messages":
                    account.chats.append(lone)
                elif key in ("id", "name", "type"):
                    lone[key] = cursor.value()
                elif key in ("personal_information", "contacts"):
                    account.fields[key] = cursor.value()
                for _ in _listed(cursor, key):
                    account.chats.append({})
                    read_header(cursor, account.chats[-1])
            lone = {}
    return account


def _listed(cursor: Cursor, key: str) -> Iterator[None]:
    if key in ("chats", "left_chats") and cursor.peek() == "{":
        for inner in cursor.fields():
            if inner == "list":
                yield from cursor.items()


def _chats(cursor: Cursor) -> Iterator[Iterator[tuple[str, Json]]]:
    for _ in cursor.documents():
        for key in cursor.fields():
            if key == "messages":
                yield cursor.values()
            for _ in _listed(cursor, key):
                yield read_messages(cursor)


def _peer(value: object) -> str | None:
    """`user123` in new exports is `123` in old ones."""
    return f"tg:{str(value).removeprefix('user')}" if value else None


def _chat(header: Json, first: object = None) -> Chat:
    name = str(header["name"]) if header.get("name") else None
    own = header.get("id") or f"~{fingerprint(name or first)}"
    return Chat(f"tg:{own}", name, str(header.get("type")).endswith("_channel"))


class _ChatReader:
    def __init__(self, header: Json, owner: str | None, handle: object, bots: set[str | None]) -> None:
        self._header, self._owner, self._bots = header, owner, bots
        self._handle = str(handle).lstrip("@") if handle else None
        self._chat: Chat | None = None
        self._topics: set[object] = set()
        self._ids = DerivedIds()

    def read(self, location: str, message: Json) -> Record:
        chat = self._chat = self._chat or _chat(self._header, message.get("date_unixtime") or message.get("date"))
        if message.get("type", "message") != "message":
            if message.get("action") == "topic_created":
                self._topics.add(message.get("id"))
            return Skip(Kind.SERVICE if message["type"] == "service" else Kind.UNSUPPORTED, chat, location)
        parts = message.get("text") or message.get("text_entities") or ""
        text = parts if isinstance(parts, str) else "".join(p if isinstance(p, str) else p["text"] for p in parts)
        if not text.strip() and "rich_message" in message:
            text, parts = rich_text(message["rich_message"]), list(nodes_in(message["rich_message"]))
        plain = message.keys() <= _ENVELOPE
        attachments = () if plain else tuple(attachments_of(message))
        if not text.strip() and not worth_keeping(attachments):
            media = attachments or any(key in message for key in MEDIA)
            return Skip(Kind.MEDIA if media else Kind.EMPTY if plain else Kind.UNSUPPORTED, chat, location)
        sent_at, sender = _time(message, "date"), self._sender(message, chat)
        edited_at = _time(message, "edited") if message.get("edited") or message.get("edited_unixtime") else None
        # A reply into another chat carries that chat's message id.
        target = None if message.get("reply_to_peer_id") else message.get("reply_to_message_id")
        own_id = message.get("id")
        return Post(
            location,
            chat,
            self._ids.id_of(str(message.get("date_unixtime") or sent_at), text) if own_id is None else str(own_id),
            sender,
            sent_at,
            text,
            edited_at=edited_at if edited_at and edited_at.year > 1970 else None,
            reply_to=None if target is None or target in self._topics else str(target),
            thread=str(target) if target in self._topics else None,
            mentions=() if isinstance(parts, str) else tuple(self._mentions(parts)),
            forwarded_from=self._origin(message),
            bot=sender.id in self._bots or self._header.get("type") in _BOT_CHATS,
            attachments=attachments,
        )

    def _person(self, own_id: str | None, name: str | None) -> Person:
        owner = own_id is not None and own_id == self._owner
        return Person(own_id, name, self._handle if owner else None, owner=owner)

    def _sender(self, message: Json, chat: Chat) -> Person:
        name = message.get("from")
        sender = self._person(_peer(message.get("from_id")) or (f"tg:~{folded(name)}" if name else chat.id), name)
        return sender._replace(role="assistant") if sender.id in self._bots else sender

    def _origin(self, message: Json) -> Person | None:
        if "forwarded_from" not in message:
            # What someone sends through an inline bot is the bot's wording.
            return Person(None, str(message["via_bot"])) if message.get("via_bot") else None
        own_id, name = _peer(message.get("forwarded_from_id")), message["forwarded_from"]
        return self._person(own_id, name or (None if own_id else "Deleted Account"))

    def _mentions(self, parts: object) -> Iterator[Person]:
        for part in objects(parts):
            if part.get("type") == "mention":
                yield Person(None, None, inline_text(part).lstrip("@"))
            elif part.get("type") == "mention_name":
                yield self._person(_peer(part.get("user_id")), inline_text(part))


def _time(message: Json, key: str) -> datetime:
    """The gap between the local time and the Unix time is the exporter's offset."""
    if (seconds := message.get(f"{key}_unixtime")) is None:
        return datetime.fromisoformat(message[key])
    instant = datetime.fromtimestamp(int(seconds), UTC)
    with suppress(KeyError, ValueError, TypeError):
        offset = datetime.fromisoformat(message[key]).replace(tzinfo=UTC) - instant
        if offset.total_seconds() % 900 == 0 and abs(offset.total_seconds()) <= 14 * 3600:
            return instant.astimezone(timezone(offset))
    return instant


def _contacts(name: str, account: _Account, senders: dict[str, set[Person]], reading: Reading) -> Iterator[Record]:
    book = account.fields.get("contacts")
    seen = set()
    for contact in (account.owner, *objects(book.get("list") if isinstance(book, dict) else None)):
        full_name = " ".join(str(contact.get(key) or "") for key in ("first_name", "last_name")).strip()
        phone = str(contact.get("phone_number") or "")
        digits = "".join(filter(str.isdigit, phone)).removeprefix("00")
        statement = f"tg:contact:{fingerprint(folded(full_name), digits)}"
        if not (full_name and digits) or statement in seen:
            continue
        seen.add(statement)
        about = Person(_peer(contact.get("user_id")), full_name, owner=contact is account.owner)
        # An export calls a sender by the name in the owner's contacts, which themselves have no ids.
        if not about.id and len(namesakes := senders.get(folded(full_name), set())) == 1:
            about = next(iter(namesakes))
        try:
            stated_at = _time(contact, "date")
        except (KeyError, ValueError, TypeError, OverflowError, OSError):
            stated_at = reading.options.now
        if stated_at.year <= 1970:
            stated_at = reading.options.now
        yield Statement(f"{name}:contacts", statement, about, "phone", phone, stated_at)
