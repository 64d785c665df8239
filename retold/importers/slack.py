"""Reads a Slack workspace export: a folder a channel, and a file a day."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from functools import partial
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from retold.importers.json_stream import top_objects
from retold.importers.reading import Reading, read_or_refuse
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
    joined,
    objects,
    worth_keeping,
)
from retold.importers.sources import Bundle, Source
from retold.schemas.errors import InvalidInput

_DAY = re.compile(r"\d{4}-\d\d-\d\d\.json")
_CHAT_LISTS = ("channels.json", "groups.json", "mpims.json", "dms.json")
_SPOKEN = (None, "thread_broadcast", "reply_broadcast", "me_message", "file_share", "file_comment", "bot_message")
_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_TOKEN = re.compile(r"(?:[?&](?:amp;)?(?:t|token|pub_secret)=)?xox[a-z][-.][\w.%-]+|[?&](?:amp;)?pub_secret=\w+")
_FILE_QUERY = re.compile(r"(https?://(?:files\.slack\.com|slack-files\.com)/[^\s?|>]*)\?[^\s|>]*")


def is_slack(bundle: Bundle) -> bool:
    names = {path.name for path in bundle.files}
    return "channels.json" in names or (any(map(_DAY.fullmatch, names)) and bool(names & {"users.json", *_CHAT_LISTS}))


def read_slack(bundle: Bundle, reading: Reading) -> Iterator[Record]:
    def listed(*names: str) -> Iterator[Json]:
        for path, source in bundle.files.items():
            if path.name in names:
                yield from (item for _, item in _items(source, reading) if isinstance(item, dict) and item.get("id"))

    workspace, chats = _Workspace(reading.options.zone), {}
    for user in listed("users.json", "org_users.json"):
        workspace.add(user)
    for channel in listed(*_CHAT_LISTS):
        name = unicodedata.normalize("NFC", str(channel.get("name") or channel["id"]))
        chats[name] = Chat(f"slack:{channel['id']}", name)
        workspace.channels[str(channel["id"])] = name

    def chat_of(path: PurePosixPath) -> Chat:
        name = unicodedata.normalize("NFC", path.parent.name)
        return chats.get(name) or Chat(f"slack:~{name}", name)

    days = [(chat_of(path), day) for path, day in bundle.files.items() if _DAY.fullmatch(path.name) and path.parts[1:]]
    if not days:
        raise InvalidInput(f"{bundle.name}: no Slack channels with messages; name the whole export, zipped or not")
    reading.expect_chats(bundle.name, [chat for chat, _ in days])
    for chat, source in days:
        try:
            for location, message in _items(source, reading):
                yield read_or_refuse(location, message, partial(workspace.read, chat))
        except InvalidInput as error:  # one bad day doesn't lose the others
            reading.tally.fail(str(error))


def _items(source: Source, reading: Reading) -> Iterator[tuple[str, object]]:
    source.choose_encoding(reading.options.encoding, reading.tally)
    return top_objects(source)


def _without_tokens(text: str) -> str:
    return _TOKEN.sub("", _FILE_QUERY.sub(r"\1", text))


def _attachments(message: Json) -> Iterator[Attachment]:
    def words(*parts: object) -> str | None:
        return _without_tokens(joined(*parts) or "") or None

    for file in objects(message.get("files") or [message.get("file")]):
        title = None if file.get("title") == file.get("name") else file.get("title")
        yield attached_file(words(file.get("name")), file.get("mimetype"), words(title, file.get("alt_txt")))
    for preview in objects(message.get("attachments")):
        if preview.get("title") and not preview.get("is_share"):
            yield Attachment("link", words(preview["title"]), words(preview.get("text")))


class _Workspace:
    def __init__(self, zone: tzinfo | None) -> None:
        self.channels: dict[str, str] = {}
        self._people: dict[str, Person] = {}
        self._zones: dict[str, tzinfo] = {}
        self._zone = zone or UTC

    def add(self, user: Json) -> None:
        own_id = str(user["id"])
        profile = user["profile"] if isinstance(user.get("profile"), dict) else user
        name = user.get("real_name") or profile.get("real_name") or profile.get("display_name") or user.get("name")
        role = "assistant" if user.get("is_bot") or own_id == "USLACKBOT" else None
        self._people[own_id] = Person(f"slack:{own_id}", name, user.get("name"), role)
        with suppress(KeyError, TypeError, ValueError, OSError, ZoneInfoNotFoundError):
            self._zones[own_id] = ZoneInfo(user["tz"])

    def _person(self, own_id: str, name: str | None = None) -> Person:
        role = "assistant" if own_id == "USLACKBOT" else None
        return self._people.get(own_id) or Person(f"slack:{own_id}", name, role=role)

    def read(self, chat: Chat, location: str, message: Json) -> Record:
        if message.get("subtype") == "message_changed" and isinstance(message.get("message"), dict):
            message = {"edited": {"ts": message["ts"]}} | message["message"]
        subtype = message.get("subtype")
        if subtype not in _SPOKEN or message.get("type", "message") != "message":
            return Skip(Kind.DELETED if subtype in ("tombstone", "message_deleted") else Kind.SERVICE, chat)
        user, raw, origin = message.get("user"), message.get("text") or "", None
        if subtype in ("file_share", "file_comment") and "file" in message:  # Slack wrote the text of these old ones
            comment = message.get("comment") or (message["file"] or {}).get("initial_comment") or {}
            user, raw = comment.get("user") or user, comment.get("comment") or ""
        if user and user not in self._people and isinstance(message.get("user_profile"), dict):
            self.add(message["user_profile"] | {"id": user})
        sender = self._person(user or message.get("bot_id") or message["username"], message.get("username"))
        # An app may post for a person, under the person's id and with a bot_id.
        bot = (
            subtype == "bot_message" or bool(sender.role) or (bool(message.get("bot_id")) and user not in self._people)
        )
        attached = objects(message.get("attachments"))
        if not raw.strip() and bot:
            raw = "\n".join(item.get("fallback") or item.get("text") or "" for item in attached)
        elif not raw.strip() and (shared := next((item for item in attached if item.get("is_share")), None)):
            raw, author = shared.get("text") or "", shared.get("author_name") or "Unknown author"
            origin = self._person(shared["author_id"], author) if shared.get("author_id") else Person(None, author)
        attachments = tuple(_attachments(message))
        if not raw.strip() and not worth_keeping(attachments):
            other = Kind.UNSUPPORTED if message.get("blocks") else Kind.EMPTY
            return Skip(Kind.MEDIA if attached or attachments else other, chat, location)
        own_id, root, edited = str(message["ts"]), message.get("thread_ts"), (message.get("edited") or {}).get("ts")
        zone, mentions = self._zones.get(user or "", self._zone), list[Person]()
        text = _MARKUP.sub(partial(self._spelled, mentions), _without_tokens(raw))
        return Post(
            location,
            chat,
            own_id,
            sender._replace(role="assistant") if bot else sender,
            datetime.fromtimestamp(float(own_id), zone),
            text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"),
            edited_at=datetime.fromtimestamp(float(edited), zone) if edited else None,
            reply_to=str(root) if root and str(root) != own_id else None,
            mentions=tuple(dict.fromkeys(mentions)),
            forwarded_from=origin,
            bot=bot,
            rendered="<@" in raw or "<#" in raw,
            attachments=attachments,
        )

    def _spelled(self, mentions: list[Person], found: re.Match[str]) -> str:
        target, label = found[1], found[2]
        match target[:1]:
            case "@":
                mentions.append(person := self._person(target[1:], label))
                return f"@{person.name or target[1:]}"
            case "#":
                return f"#{label or self.channels.get(target[1:], target[1:])}"
            case "!":
                return label or f"@{target[1:]}"
        if label and label != re.sub("^(mailto:|tel:|https?://)", "", target) and label != target:
            return label if target.startswith("tel:") else f"{label} ({target})"
        return label or target.removeprefix("mailto:")
