"""Applies the user's choices to what a reader found, and writes the contract's inbound events."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

import orjson
from pydantic import TypeAdapter, ValidationError

from retold.importers.reading import Reading
from retold.importers.records import (
    Attachment,
    Chat,
    Event,
    Json,
    Kind,
    Person,
    Post,
    Record,
    Relationship,
    Skip,
    Statement,
)
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import Leniency, Time
from retold.schemas.storable import storable
from retold.streams.stages.intake import Arrival

_BATCH_RECORDS, _BATCH_CHARACTERS = 500, 2_000_000
_NAMED_CHATS = 20
_MAX_NAME, _MAX_DESCRIPTION, _MAX_ATTACHMENTS = 1000, 2000, 50
_TIME = TypeAdapter[datetime](Time)


class Translator:
    def __init__(self, reading: Reading) -> None:
        self._reading, self._options = reading, reading.options
        self._chosen: dict[Chat, Kind | None] = {}
        self._matched: set[str] = set()
        self._met_me = False

    def arrivals(self, records: Iterable[Record]) -> Iterator[Arrival]:
        held: list[Record] = []
        size = 0
        try:
            for record in records:
                if kind := self._left_out(record):
                    self._reading.tally.skipped[kind.value] += 1
                    if (
                        kind is Kind.UNSUPPORTED
                        and isinstance(record, Skip)
                        and self._reading.tally.skipped[kind.value] <= 3
                    ):
                        self._reading.tally.warn(
                            f"{record.location}: Retold cannot read this kind of message, and left it out"
                        )
                    continue
                held.append(self._renamed(record))
                size += (
                    len(record.text)
                    if isinstance(record, Post)
                    else 0
                    if isinstance(record, Statement | Relationship)
                    else 20_000
                )
                if len(held) >= _BATCH_RECORDS or size > _BATCH_CHARACTERS:
                    yield from self._written(held)
                    held, size = [], 0
        except (InvalidInput, OSError):
            yield from self._written(held)
            raise
        yield from self._written(held)

    def finish(self) -> None:
        """Says which of the user's names matched nothing."""
        tally = self._reading.tally
        if missed := [name for name in self._options.chats if name not in self._matched]:
            chats = [f"{chat.name} ({chat.id})" if chat.name else chat.id for chat in self._chosen]
            known = ", ".join(chats[:_NAMED_CHATS]) + ", …" * (len(chats) > _NAMED_CHATS)
            tally.fail(f"--chat {missed[0]!r} is no chat here; give a name or an id of: {known or 'none'}")
        if self._options.me and not self._met_me:
            tally.warn(f"--me {self._options.me[0]!r} is no sender here; add --me with the name that this export uses")

    def _left_out(self, record: Record) -> Kind | None:
        options = self._options
        match record:
            case Skip(kind, chat):
                return (chat and self._unwanted(chat)) or kind
            case Post():
                bot = Kind.BOT if record.bot and not options.bots else None
                return self._unwanted(record.chat) or self._outside_period(record.sent_at) or bot
            case Statement() | Relationship():
                return Kind.OTHER_CHAT if options.chats else self._outside_period(record.stated_at)
            case Event(fields=fields):
                if options.chats and self._unwanted(Chat(str(fields.get("chat", options.chat_id)))):
                    return Kind.OTHER_CHAT
                if options.since or options.until:
                    # An edit or a deletion goes with its message, whenever it was made.
                    time = fields.get("sent_at") or fields.get("stated_at") or fields.get("at")
                    with suppress(ValidationError):
                        return self._outside_period(_TIME.validate_python(time, context=Leniency(options.zone)))
        return None

    def _unwanted(self, chat: Chat) -> Kind | None:
        if not (self._options.chats or chat.broadcast):  # a mailbox has too many chats to remember
            return None
        if chat not in self._chosen:
            self._matched.update(choices := self._reading.choices_of(chat))
            if self._options.chats:
                self._chosen[chat] = None if choices else Kind.OTHER_CHAT
            else:
                self._chosen[chat] = Kind.CHANNEL if chat.broadcast and not self._options.channels else None
        return self._chosen[chat]

    def _outside_period(self, time: datetime) -> Kind | None:
        since, until, zone = self._options.since, self._options.until, self._options.zone

        def as_for(bound: datetime) -> datetime:
            if bound.tzinfo:
                return time if time.tzinfo else time.replace(tzinfo=zone or UTC)
            return (time.astimezone(zone) if zone and time.tzinfo else time).replace(tzinfo=None)

        return Kind.OTHER_TIME if (since and as_for(since) < since) or (until and as_for(until) > until) else None

    def _renamed(self, record: Record) -> Record:
        chat_id = self._options.chat_id
        if isinstance(record, Post) and chat_id:
            return record._replace(chat=Chat(chat_id, record.chat.name))
        if not isinstance(record, Event):
            return record
        changes: Json = {}
        if chat_id and str(record.fields.get("type") or "message.").startswith("message."):
            # An event's own chat wins, as its own space does: its id means something only there.
            changes |= {} if record.fields.get("chat") else {"chat": chat_id}
        for key in ("sender", "entity") if self._options.me else ():
            given = record.fields.get(key)
            who = given if isinstance(given, dict) else {"name": given}
            if self._reading.is_me(who.get("id"), who.get("name"), who.get("handle")):
                changes[key] = who | self._me()
        return Event(record.location, record.fields | changes) if changes else record

    def _me(self) -> Json:
        self._met_me = True
        return {"id": self._reading.my_id, "name": self._options.me[0]}

    def _who(self, person: Person) -> Json:
        fields = {"id": person.id, "name": person.name, "handle": person.handle, "role": person.role}
        if self._options.me and not person.role:
            bare_id = person.id and person.id.partition(":")[2]
            if person.owner or self._reading.is_me(person.id, bare_id, person.name, person.handle):
                fields |= self._me()
        return {key: value for key, value in fields.items() if value}

    def _written(self, records: list[Record]) -> Iterator[Arrival]:
        arrivals = list(self._translated(records))
        if arrivals and any(isinstance(record, Post) and record.ends_export for record in records):
            arrivals[-1] = arrivals[-1]._replace(ends_batch=True)
        return iter(arrivals)

    def _translated(self, records: list[Record]) -> Iterator[Arrival]:
        earlier = self._reading.earlier
        drifting = [
            (post.chat.id, post.id) for post in records if isinstance(post, Post) and (post.rendered or post.as_of)
        ]
        stored = earlier.messages(drifting) if drifting else {}
        statements = [record for record in records if isinstance(record, Statement | Relationship)]
        stated = earlier.statements([statement.id for statement in statements]) if statements else set()
        beside = [own_id for statement in statements for own_id in statement.beside]
        erased_facts = earlier.erased_statements(beside) if beside else set()
        former = [post.former for post in records if isinstance(post, Post) and post.former]
        misread, erased = (earlier.messages(former), earlier.erased_messages(former)) if former else ({}, set())
        tally = self._reading.tally
        for record in records:
            match record:
                case Post(former=(chat, _)) if record.former in misread and record.former != (
                    record.chat.id,
                    record.id,
                ):
                    self._who(record.sender)
                    tally.repeated += 1
                    tally.warn(
                        f"some of these messages were stored in {chat!r} when Retold misread this format, and stay"
                        " there; to have them read right, import into a new --space"
                    )
                case Post() if record.erased or record.former in erased:
                    tally.erased += 1
                case Statement() | Relationship() if record.beside and erased_facts.issuperset(record.beside):
                    tally.erased += 1
                case Post():
                    if old := stored.get((record.chat.id, record.id)):
                        if old.cleared and (record.as_of or record.edited_at == old.edited_at):
                            self._who(record.sender)
                            tally.repeated += 1
                            continue
                        record = _reconciled(record, old.text, old.edited_at)
                    yield Arrival(record.location, _encoded(self._post(record)))
                case Statement() | Relationship() if record.id in stated:  # its time would differ, and so contradict
                    self._who(record.about)
                    tally.repeated += 1
                case Statement() | Relationship():
                    stated.add(record.id)
                    yield Arrival(record.location, _encoded(self._statement(record)))
                case Event():
                    yield Arrival(record.location, record.body or _encoded(record.fields))
                case Arrival():
                    yield record

    def _post(self, post: Post) -> Json:
        exported_at = post.exported_at and int(post.exported_at.timestamp())
        metadata = {"topic": post.thread or None, "edited": post.marked, "exported_at": exported_at}
        fields = {
            "chat": post.chat.id,
            "id": post.id,
            "sender": self._who(post.sender),
            "sent_at": post.sent_at.isoformat(),
            "text": post.text,
            "edited_at": post.edited_at and post.edited_at.isoformat(),
            "reply_to": post.reply_to,
            "mentions": [self._who(person) for person in post.mentions],
            "forwarded_from": post.forwarded_from and self._who(post.forwarded_from),
            "metadata": {key: value for key, value in metadata.items() if value is not None},
            "chat_title": post.chat.name and post.chat.name[:_MAX_NAME],
            "attachments": [_attached(attachment) for attachment in post.attachments[:_MAX_ATTACHMENTS]],
        }
        if self._options.zone and post.as_of:  # assistants write UTC, and "yesterday" is the owner's
            zoned = post.sent_at.astimezone(self._options.zone) if post.sent_at.tzinfo else post.sent_at
            fields["sent_at"] = zoned.isoformat()
        return {key: value for key, value in fields.items() if value}

    def _entity(self, person: Person) -> Json:
        fields = self._who(person) | {"kind": person.kind}
        return {key: fields[key] for key in ("id", "name", "kind") if fields.get(key)}

    def _statement(self, statement: Statement | Relationship) -> Json:
        entity, fields = (
            self._entity(statement.about),
            {"id": statement.id, "stated_at": statement.stated_at.isoformat()},
        )
        if statement.aliases:
            entity["aliases"] = statement.aliases
        if isinstance(statement, Relationship):
            own_role, role = statement.roles
            other = {"entity": self._entity(statement.other), "role": role, "label": statement.label}
            members = [{"entity": entity, "role": own_role}, other]
            return {"type": "relation.stated", "relation_type": statement.relation_type, "members": members} | fields
        if statement.item:
            return {
                "type": "item.stated",
                "entity": entity,
                "predicate": statement.predicate,
                "text": statement.value,
            } | fields
        fact: Json = {
            "type": "fact.stated",
            "entity": entity,
            "predicate": statement.predicate,
            "value": statement.value,
        }
        if statement.aliases:  # the fact is a repeat, and no second witness
            fact["confidence"] = 0
        return fact | fields


def _attached(attachment: Attachment) -> Json:
    kind, name, description = attachment
    fields = {"kind": kind, "name": (name or "")[:_MAX_NAME], "description": (description or "")[:_MAX_DESCRIPTION]}
    return {key: value for key, value in fields.items() if value}


def _reconciled(post: Post, text: str, edited_at: datetime | None) -> Post:
    """Keeps a text that changed with no edit time from contradicting the stored one."""
    if not post.as_of:
        return post._replace(text=text) if post.edited_at == edited_at else post
    as_of = post.as_of if post.as_of.tzinfo else post.as_of.replace(tzinfo=UTC)
    if not text.startswith(post.text) and (edited_at is None or as_of > edited_at) and storable(post.text) != text:
        return post._replace(edited_at=as_of)
    return post._replace(text=text, edited_at=edited_at)


def _encoded(fields: Json) -> bytes:
    try:
        return orjson.dumps(fields)
    except orjson.JSONEncodeError:  # a lone surrogate, or a very long integer
        return json.dumps(fields).encode()
