"""The projection `messages`."""

from collections.abc import Iterator, Sequence

from sqlalchemy.dialects.postgresql import JSONB

from retold.agents.redaction import MESSAGE_WORDS, Cut, words_left
from retold.projections.built_in import BuiltIn, row_of
from retold.projections.db import deletions
from retold.projections.db.database import Connection
from retold.projections.db.tables import BIG, HASH, INT, TEXT, TIME, Wins, index, table
from retold.projections.db.writer import Values, Write
from retold.projections.erasures.applied import cut_rows, only_text
from retold.schemas import ids
from retold.schemas.events.envelope import Event
from retold.schemas.events.messages import MessageDeleted, MessageEdited, MessageEvent, MessagePosted

_HEADER = ("sender_id", "sender", "sighting", "sent_at", "utc_offset", "reply_to", "mentions", "forwarded_from")
messages = table(
    "messages",
    "source generation",  # a replay may meet an erased message beside the one that took its id
    Wins("header_revision", (*_HEADER, "attachments", "chat_title", "metadata")),
    Wins("revision", ("text", "edited_at", "cleared")),
    Wins("deleted_at", ()),
    Wins("seq", (), lowest=True),
    source=HASH,
    generation=BIG,
    chat=TEXT,
    message_id=TEXT,
    seq=BIG,
    header_revision=BIG,  # null until the post arrives
    sender_id=HASH,
    sender=JSONB(),
    sighting=HASH,
    sent_at=TIME,
    utc_offset=INT,
    reply_to=TEXT,
    mentions=JSONB(),
    forwarded_from=JSONB(),
    attachments=JSONB(),
    chat_title=TEXT,
    metadata=JSONB(),
    revision=BIG,
    text=TEXT,
    edited_at=TIME,
    deleted_at=TIME,
    cleared=TEXT,  # `redacted` or `expired`
    erased=(deletions.tombstoned("source", "t.generation < e.seq"),),
)
index(messages, "sent_at source", "cleared IS DISTINCT FROM 'expired'")
index(messages, "chat sent_at seq")
index(messages, "sender_id sent_at")
index(messages, "sender_id chat")
index(messages, "edited_at", "edited_at IS NOT NULL")
index(messages, "reply_to chat", "reply_to IS NOT NULL")

chat_senders = table(
    "chat_senders",
    "sighting",
    Wins("first_sent_at", (), lowest=True),
    Wins("first_seq", (), lowest=True),
    sighting=HASH,
    chat=TEXT,
    sender=JSONB(),
    first_sent_at=TIME,
    first_seq=BIG,
    erased=(deletions.WHOLE_SPACE,),
    compared=False,
)
index(chat_senders, "chat")


def _left(row: Values, cut: Cut) -> Values:
    """A row has the header of one revision and the text of another."""
    left: Values = {}
    if row["header_revision"] is not None and row["header_revision"] <= cut.through:
        left = words_left({name: row[name] for name in (*MESSAGE_WORDS, "mentions") if name != "text"}, cut)
        left["mentions"] = left["mentions"] or None
    if row["revision"] is not None and row["revision"] <= cut.through:
        is_expired = cut.blanks is None or row["cleared"] == "expired"
        left |= words_left({"text": row["text"]}, cut) | {"cleared": "expired" if is_expired else "redacted"}
    return {name: value for name, value in left.items() if value != row[name]}


class Messages(BuiltIn):
    name, version, inline = "messages", 4, True
    tables = (messages, chat_senders)
    events = (MessageEvent,)
    view_names = ("messages", "chats")

    def rows(self, event: Event) -> Iterator[Write]:
        data = event.data
        assert isinstance(data, MessageEvent)
        row: Values = {"space": event.space, "source": data.source, "chat": data.chat, "message_id": data.id}
        row["generation"] = data.generation or 0
        if isinstance(data, MessageDeleted):
            row["deleted_at"] = data.deleted_at
        if isinstance(data, MessagePosted | MessageEdited):
            row |= {"revision": ids.revision(data.edited_at), "text": data.text, "edited_at": data.edited_at}
            row["cleared"] = "expired" if data.expired else "redacted" if data.redacted else None
        if isinstance(data, MessagePosted):
            sender, offset = data.sender, data.sent_at.utcoffset()
            sighting = ids.sighting_key(event.space, data.chat, sender.id, sender.name, sender.handle)
            row |= {
                "seq": event.seq,
                "header_revision": row["revision"],
                "sender_id": ids.entity_id(event.space, sender.id),
                "sender": sender,
                "sighting": sighting,
                "sent_at": data.sent_at,
                "utc_offset": int(offset.total_seconds()) if offset else 0,
                "reply_to": data.reply_to,
                "mentions": data.mentions or None,
                "forwarded_from": data.forwarded_from,
                "attachments": data.attachments,
                "chat_title": data.chat_title,
                "metadata": data.metadata,
            }
            first = {"first_sent_at": data.sent_at, "first_seq": event.seq}
            yield chat_senders, row_of(event, sighting=sighting, chat=data.chat, sender=sender, **first)
        yield messages, row

    def erase(self, connection: Connection, space: str, erasure_ids: Sequence[str]) -> None:
        cut_rows(connection, space, erasure_ids, messages, "source", _left)
        if only_text(connection, space, erasure_ids):
            return
        super().erase(connection, space, erasure_ids)
        connection.execute(
            """INSERT INTO chat_senders (space, sighting, chat, sender, first_sent_at, first_seq)
               SELECT space, sighting, chat, (array_agg(sender ORDER BY seq))[1], min(sent_at), min(seq)
               FROM messages WHERE space = %s AND sighting IS NOT NULL GROUP BY space, sighting, chat
               ON CONFLICT DO NOTHING""",
            (space,),
        )
