"""Reads what two tools take from a phone: iMazing's CSV of Messages or WhatsApp, and signal-export's JSON Lines."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath

from retold.importers.edits import Edits
from retold.importers.json_stream import MalformedJson, check_limits, top_objects
from retold.importers.normalizer import Normalizer
from retold.importers.reading import Reading, read_or_refuse
from retold.importers.records import (
    Attachment,
    Chat,
    Event,
    Json,
    Kind,
    Person,
    Post,
    Record,
    Skip,
    attached_file,
    fingerprint,
    folded,
    objects,
    worth_keeping,
)
from retold.importers.sources import Source
from retold.importers.tables import rows_of
from retold.streams.stages.intake import Arrival

_SIGNAL_CALL = re.compile(r"(Incoming|Outgoing|Missed) (\w+ )?call( \(.*\))?")

# Over SMS a reaction is a message that quotes the other person's words.
_TAPBACK = re.compile(r"(?s)(Loved|Liked|Disliked|Laughed at|Emphasi[sz]ed|Questioned|Reacted \S+ to) “.*”")


class _Rows:
    """Dates a row and gives it an id as for any table. That is how 0.1.0 read these files, all as one chat."""

    def __init__(
        self, source: Source, reading: Reading, again: Callable[[], Iterator[tuple[str, Json]]], *, table: bool
    ) -> None:
        self._chat = reading.options.chat_id or re.sub(r" ?\(\d+\)$", "", PurePosixPath(source.name).stem)
        named = replace(reading, options=replace(reading.options, chat_id=self._chat))
        self.normalizer = Normalizer(source, named, again, table=table)

    def post(
        self, location: str, row: Json, chat: Chat, sender: Person, text: str, attachments: tuple[Attachment, ...]
    ) -> Record:
        event = self.normalizer.event(location, row)
        if not isinstance(event, Event):
            return event
        sent_at, own_id = datetime.fromisoformat(event.fields["sent_at"]), str(event.fields["id"])
        former = self._chat, own_id
        return Post(
            location, chat, own_id, sender, sent_at, text, rendered=True, attachments=attachments, former=former
        )


def read_imazing(source: Source, reading: Reading) -> Iterator[Record]:
    def cells_of(row: Json) -> Json:
        return {re.sub(r"[\W_]", "", name.casefold()): cell.strip() for name, cell in row.items()}

    def chat_of(cells: Json) -> Chat:
        return Chat(f"imazing:{folded(cells['chatsession'])[:200]}", cells["chatsession"])

    def again() -> Iterator[tuple[str, Json]]:
        return (row for row in rows_of(source, reading) if not isinstance(row, Arrival))

    def read(location: str, row: Json) -> Record:
        cells = cells_of(row)
        chat, direction, text = chat_of(cells), cells.get("type", "").casefold(), cells.get("text", "")
        if direction == "notification" or cells.get("deleteddate") or _TAPBACK.fullmatch(text):
            return Skip(Kind.DELETED if cells.get("deleteddate") else Kind.SERVICE, chat)
        file, name = cells.get("attachment"), cells.get("sendername") or cells.get("senderid")
        attachments = (attached_file(file, cells.get("attachmenttype")),) if file else ()
        text = text.replace("\ufffc", "").strip()  # where Messages showed the attachment
        if not text and not worth_keeping(attachments):
            return Skip(Kind.MEDIA if attachments else Kind.EMPTY, chat)
        if direction == "outgoing" or (not name and direction != "incoming"):
            sender = Person("imazing:me", "Me", owner=True)
        else:  # a spreadsheet drops a number's plus, or rounds it
            address = cells.get("senderid", "")
            address = "" if re.fullmatch(r"(?i)\d[.,]\d+e\+\d+", address) else address.lstrip("+")
            sender = Person(f"imazing:{folded(address or name or chat.name or '')}", name or chat.name)
        said = {key: cell for key, cell in row.items() if folded(key) != "text" or text}
        record = rows.post(location, said if text else said | {"Text": file}, chat, sender, text, attachments)
        if not isinstance(record, Post):
            return record
        if cells.get("forwarded", "").casefold() not in ("", "no", "false", "0"):
            record = record._replace(forwarded_from=Person(f"imazing:~{fingerprint(text)}", "Unknown author"))
        return record._replace(marked=bool(cells.get("editeddate")))

    if reading.options.chat_id:
        reading.expect_chats(source.name, list({chat_of(cells_of(row)) for _, row in again()}))
    rows = _Rows(source, reading, again, table=True)
    rows.normalizer.settle_dates()
    records = (row if isinstance(row, Arrival) else read_or_refuse(*row, read) for row in rows_of(source, reading))
    # A spreadsheet drops the seconds, so a shared time alone says too little.
    yield from Edits(reading, source, needs_mark=True).of(records)


def read_signal(source: Source, reading: Reading) -> Iterator[Record]:
    def messages() -> Iterator[tuple[str, Json]]:
        try:
            yield from ((location, value) for location, value in top_objects(source) if isinstance(value, dict))
        except MalformedJson:  # the last pass reports it
            return

    def read(location: str, message: Json) -> Record:
        name, text = message["sender"], (message["body"] or "").strip()
        if message.get("deleted") or message.get("call") or _SIGNAL_CALL.fullmatch(text):
            skip = Skip(Kind.DELETED if message.get("deleted") else Kind.SERVICE, chat)
            with suppress(KeyError, TypeError, ValueError):
                return skip._replace(sent_at=datetime.fromisoformat(message["date"]))
            return skip
        attachments = tuple(attached_file(file.get("name")) for file in objects(message.get("attachments")))
        attachments += (Attachment("sticker"),) * bool(message.get("sticker"))
        if not text and not worth_keeping(attachments):
            return Skip(Kind.MEDIA if attachments else Kind.EMPTY, chat)
        sender = Person(f"signal:{folded(name)}", name, owner=name == "Me")
        if name == "No-Sender":  # any member whom the tool could not name
            sender = Person(f"signal:~{fingerprint(chat.id)}", "Unknown sender", role="system")
        return rows.post(location, message, chat, sender, text, attachments)

    check_limits(source)
    # The tool writes each chat to data.json, in a folder with the chat's name.
    folder = source.titles[1] if source.titles[1:] and source.titles[0] == "data.json" else None
    if not folder:  # the file came without its folder
        names = sorted({str(message.get("sender")) for _, message in messages()} - {"Me"})
        folder = "".join(names[0].split()) if len(names) == 1 else f"~{fingerprint(*names)}"
    chat = Chat(f"signal:{folder[:200]}", None if folder.startswith("~") else folder)
    rows = _Rows(source, reading, messages, table=False)
    yield from Edits(reading, source).of(read_or_refuse(*found, read) for found in top_objects(source))
