"""Reads DiscordChatExporter's JSON: one channel or thread a file."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial

from retold.importers.json_stream import MalformedJson, cursor_on, read_header, read_messages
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
from retold.importers.sources import Source
from retold.schemas.errors import InvalidInput

_SPOKEN = ("Default", "Reply", "0", "19", "20", "23", "ChatInputCommand", "ContextMenuCommand")
_BROADCAST = ("GuildNews", "GuildAnnouncement")


def read_discord(source: Source, reading: Reading) -> Iterator[Record]:
    header: Json = {}
    with cursor_on(source) as cursor, suppress(MalformedJson):
        read_header(cursor, header)
    channel = header.get("channel")
    if not isinstance(channel, dict) or not channel.get("id"):
        raise InvalidInput(f"{source.name}: it names no Discord channel, or is cut off; export it again as JSON")
    chat = Chat(f"discord:{channel['id']}", str(channel.get("name") or ""), channel.get("type") in _BROADCAST)
    with cursor_on(source) as cursor:
        for location, message in read_messages(cursor):
            yield read_or_refuse(location, message, partial(_message, chat))


def _person(user: Json) -> Person:
    role = "assistant" if user.get("isBot") else None
    return Person(f"discord:{user['id']}", user.get("nickname") or user.get("name"), user.get("name"), role)


def _message(chat: Chat, location: str, message: Json) -> Record:
    if str(message.get("type", "Default")) not in _SPOKEN:
        return Skip(Kind.SERVICE, chat)
    text, reference, origin = message.get("content") or "", message.get("reference") or {}, None
    attachments = tuple(_attachments(message))
    if not text.strip() and (forward := message.get("forwardedMessage")):
        # Discord doesn't say who wrote it. Under one name, the authors of all forwards would be one person.
        origin = Person(f"discord:~{reference.get('messageId') or message['id']}", "Unknown author")
        text, attachments = forward.get("content") or "", (*attachments, *_attachments(forward))
    if not text.strip() and not worth_keeping(attachments):
        unread = origin or reference.get("type") == "Forward" or message.get("poll") or message.get("components")
        return Skip(Kind.MEDIA if attachments else Kind.UNSUPPORTED if unread else Kind.EMPTY, chat, location)
    elsewhere = origin or (reference.get("channelId") and f"discord:{reference['channelId']}" != chat.id)
    edited = message.get("timestampEdited")
    return Post(
        location,
        chat,
        str(message["id"]),
        _person(message["author"]),
        datetime.fromisoformat(message["timestamp"]),
        text,
        edited_at=datetime.fromisoformat(edited) if edited else None,
        reply_to=None if elsewhere else reference.get("messageId"),
        mentions=tuple(map(_person, objects(message.get("mentions")))),
        forwarded_from=origin,
        bot=bool(message["author"].get("isBot")),
        rendered=True,  # the exporter spells out users, channels, roles and times
        attachments=attachments,
    )


def _attachments(message: Json) -> Iterator[Attachment]:
    for file in objects(message.get("attachments")):
        yield attached_file(file.get("fileName") or file.get("url"), description=file.get("description"))
    for sticker in objects(message.get("stickers")):
        yield Attachment("sticker", joined(sticker.get("name")))
    for embed in objects(message.get("embeds")):
        yield Attachment("link", joined(embed.get("title")), joined(embed.get("description")))
