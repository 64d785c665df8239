"""Reads a leased chat's next window, with what came before it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from typing import Any, NamedTuple

from retold.agents.extraction.window import LOOKBACK, Message, Window
from retold.projections.database import Connection, scalar
from retold.projections.queries.messages import local_time
from retold.projections.space_settings import settings_of
from retold.schemas import ids
from retold.schemas.events.claims import RunStarted
from retold.schemas.ontology import Ontology
from retold.schemas.people import Named, Sender
from retold.streams.extraction.leases import Lease
from retold.streams.extraction.queue import LIVE

ROSTER = 100

_COLUMNS = """m.source, m.sighting, m.deleted_at IS NOT NULL, m.seq, m.message_id, m.sender, m.sent_at, m.utc_offset,
              m.text, m.reply_to, m.mentions, m.forwarded_from, m.revision"""
_IN_CHAT = "m.space = %(space)s AND m.chat = %(chat)s AND m.header_revision IS NOT NULL"


class Stored(NamedTuple):
    source: str
    sighting: str
    deleted: bool
    seq: int
    message: Message


@dataclass(frozen=True)
class Job:
    """A window to read. `stored` has its deleted messages too, which are finished without being read."""

    lease: Lease
    run: str
    stored: tuple[Stored, ...]
    window: Window
    attempt: int = 0
    batched: str | None = None  # the id under which it was sent in a batch

    @property
    def id(self) -> str:
        revisions = (f"{each.source} {each.message.revision}" for each in self.stored)
        return ids.digest(self.lease.space, "window", self.run, self.attempt, *revisions)

    @property
    def sources(self) -> list[str]:
        """Of all the messages that the extractor sees."""
        window = self.window
        context = (*window.earlier, *window.replied_to.values())
        around = (ids.message_source(window.space, window.chat, message.id) for message in context)
        return list(dict.fromkeys([*(each.source for each in self.stored), *around]))


def _stored(row: Sequence[Any]) -> Stored:
    source, sighting, deleted, seq, id_, sender, sent_at, offset, text, reply_to, mentions, forwarded, revision = row
    message = Message(
        id=id_,
        sender=Sender(**sender),
        sent_at=local_time(sent_at, offset),
        text=text,
        reply_to=reply_to,
        mentions=tuple(Named(**each) for each in mentions or ()),
        forwarded_from=Named(**forwarded) if forwarded else None,
        revision=revision,
    )
    return Stored(source, sighting, deleted, seq, message)


def next_jobs(connection: Connection, leases: Sequence[Lease], size: int, after: Stored | None = None) -> Iterator[Job]:
    """A job for each lease that has something left to read."""
    settings = settings_of(connection, {lease.space for lease in leases})
    for lease in leases:
        ontology, chain = settings[lease.space]
        if lease.run != LIVE:
            body = scalar(connection, "SELECT body::text FROM runs WHERE space = %s AND run = %s", *lease[:2])
            ontology = (body and RunStarted.model_validate_json(body).ontology) or ontology
        stored, attempt = _queued(connection, lease, size, after)
        if stored:
            yield job_of(connection, lease, lease.run or chain[0], stored, ontology, attempt)


def _queued(connection: Connection, lease: Lease, size: int, after: Stored | None) -> tuple[list[Stored], int]:
    """The oldest stretch of the chat in which every message waits."""
    queue = "queue WHERE space = %(space)s AND run = %(run)s AND window_id IS NULL"
    rows = connection.execute(
        f"""SELECT (SELECT attempt FROM {queue} AND source = m.source), {_COLUMNS}
            FROM (SELECT source FROM {queue} AND chat = %(chat)s
                  AND (sent_at, seq) > (%(at)s::timestamptz, %(seq)s) ORDER BY sent_at, seq LIMIT 1) head,
                 LATERAL (SELECT sent_at, seq FROM messages WHERE space = %(space)s
                     AND source = head.source OFFSET 0) first,
                 LATERAL (SELECT * FROM messages m WHERE {_IN_CHAT} AND (m.sent_at, m.seq) >= (first.sent_at, first.seq)
                          ORDER BY m.sent_at, m.seq LIMIT %(size)s) m
            ORDER BY m.sent_at, m.seq""",
        lease._asdict()
        | {"size": size, "at": after.message.sent_at if after else "-infinity", "seq": after.seq if after else 0},
    ).fetchall()
    stretch = [row for row in takewhile(lambda row: row[0] is not None or row[3], rows) if row[0] is not None]
    return [_stored(row[1:]) for row in stretch], max((row[0] for row in stretch), default=0)


def stored_messages(connection: Connection, space: str, sources: Sequence[str]) -> list[Stored]:
    query = f"""SELECT {_COLUMNS} FROM unnest(%b::text[]) AS s (source),
                LATERAL (SELECT * FROM messages WHERE space = %s AND source = s.source OFFSET 0) m
                WHERE m.header_revision IS NOT NULL ORDER BY m.sent_at, m.seq"""
    return [_stored(row) for row in connection.execute(query, (list(sources), space))] if sources else []


def job_of(
    connection: Connection, lease: Lease, run: str, stored: Sequence[Stored], ontology: Ontology, attempt: int = 0
) -> Job:
    space, chat = lease.space, lease.chat
    messages = tuple(each.message for each in stored if not each.deleted)
    start: dict[str, str | int | datetime] = {"at": stored[0].message.sent_at, "seq": stored[0].seq}
    before = {"space": space, "chat": chat} | start
    rows = connection.execute(
        f"""SELECT {_COLUMNS} FROM messages m
            WHERE {_IN_CHAT} AND (m.sent_at, m.seq) < (%(at)s, %(seq)s) AND m.deleted_at IS NULL
            ORDER BY m.sent_at DESC, m.seq DESC LIMIT {LOOKBACK}""",
        before,
    ).fetchall()
    earlier = tuple(_stored(row).message for row in reversed(rows))
    roster = connection.execute(
        f"""SELECT sender FROM chat_senders
            WHERE space = %(space)s AND chat = %(chat)s AND (first_sent_at, first_seq) < (%(at)s, %(seq)s)
            ORDER BY first_sent_at, first_seq LIMIT {ROSTER}""",
        before,
    )
    senders = {sender["id"]: Sender(**sender) for (sender,) in (roster if earlier else ())}

    near = (*earlier, *messages)
    far = {message.reply_to for message in near if message.reply_to} - {message.id for message in near}
    targets = stored_messages(connection, space, [ids.message_source(space, chat, each) for each in far])
    replied_to = {each.message.id: each.message for each in targets if not each.deleted}
    window = Window(space, chat, ontology, messages, earlier, replied_to, tuple(senders.values()))
    return Job(lease, run, tuple(stored), window, attempt)
