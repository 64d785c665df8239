"""Reads a leased chat's next window, with what came before it, and what is already known of its messages."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, takewhile
from operator import itemgetter
from typing import Any, NamedTuple

from retold.agents.extraction.window import LOOKBACK, Message, Window
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection, arrays, column, scalar
from retold.projections.erasures.applied import STILL_ERASED
from retold.projections.messages.rows import local_time
from retold.projections.queues.leases import Lease
from retold.projections.queues.message_queue import LIVE
from retold.schemas import ids
from retold.schemas.events.claims import RunStarted
from retold.schemas.ontology import Ontology
from retold.schemas.people import Attachment, Named, Sender

ROSTER = 100

_COLUMNS = """m.source, m.sighting, m.deleted_at IS NOT NULL, m.seq, m.message_id, m.sender, m.sent_at, m.utc_offset,
              m.text, m.reply_to, m.mentions, m.forwarded_from, m.revision, m.attachments, m.generation, m.cleared"""
_IN_CHAT = "m.space = s.space AND m.chat = s.chat AND m.header_revision IS NOT NULL"


class Stored(NamedTuple):
    source: str
    sighting: str
    deleted: bool
    seq: int
    message: Message
    generation: int = 0
    cleared: str | None = None


class _Past(NamedTuple):
    earlier: list[Message]
    senders: dict[str, Sender]
    seqs: list[int]


@dataclass(frozen=True)
class Job:
    """A window to read. `stored` has its deleted messages too, which are finished without being read."""

    lease: Lease
    run: str
    stored: tuple[Stored, ...]
    window: Window
    seen_seq: int  # a message of the chat with a higher seq came too late for this window
    attempt: int = 0
    batched: str | None = None  # the id under which it was sent in a batch

    @cached_property
    def id(self) -> str:
        revisions = (f"{row.source} {row.message.revision}" for row in self.stored)
        return ids.digest(self.lease.space, "window", self.run, self.attempt, self.seen_seq, *revisions)

    @cached_property
    def sources(self) -> list[str]:
        """Of all the messages that the extractor sees."""
        window = self.window
        context = (*window.earlier, *window.replied_to.values())
        around = (ids.message_source(window.space, window.chat, message.id) for message in context)
        return list(dict.fromkeys([*(row.source for row in self.stored), *around]))


def _stored(row: Sequence[Any]) -> Stored:
    source, sighting, deleted, seq, id_, sender, sent_at, offset, *content = row
    text, reply_to, mentions, forwarded, revision, attachments, generation, cleared = content
    message = Message(
        id=id_,
        sender=Sender(**sender),
        sent_at=local_time(sent_at, offset),
        text=text,
        reply_to=reply_to,
        mentions=tuple(Named(**named) for named in mentions or ()),
        forwarded_from=Named(**forwarded) if forwarded else None,
        revision=revision,
        attachments=tuple(Attachment(**attached) for attached in attachments or ()),
    )
    return Stored(source, sighting, deleted, seq, message, generation, cleared)


def next_jobs(connection: Connection, leases: Sequence[Lease], size: int, after: Stored | None = None) -> Iterator[Job]:
    """A job for each lease that has something left to read."""
    settings = settings_of(connection, {lease.space for lease in leases})
    queued = _queued(connection, leases, size, after)
    pasts = _pasts(connection, [(lease.space, lease.chat, stored[0]) for lease, (stored, *_) in queued.items()])
    for (lease, (stored, attempt, late_seq)), past in zip(queued.items(), pasts, strict=True):
        ontology, chain = settings[lease.space]
        if lease.run != LIVE:
            ontology = own_ontology(connection, lease.space, lease.run) or ontology
        window, seen_seq = _window(connection, lease.space, lease.chat, stored, ontology, past)
        yield Job(lease, lease.run or chain[0], tuple(stored), window, max(seen_seq, late_seq), attempt)


def job_of(connection: Connection, lease: Lease, sources: Sequence[str]) -> Job | None:
    """The window of these messages. None if they have all been erased."""
    if not (stored := stored_messages(connection, lease.space, sources)):
        return None
    ontology, chain = settings_of(connection, [lease.space])[lease.space]
    [past] = _pasts(connection, [(lease.space, lease.chat, stored[0])])
    window, seen_seq = _window(connection, lease.space, lease.chat, stored, ontology, past)
    return Job(lease, lease.run or chain[0], tuple(stored), window, seen_seq)


def own_ontology(connection: Connection, space: str, run: str) -> Ontology | None:
    body = scalar(connection, "SELECT body::text FROM runs WHERE space = %s AND run = %s", space, run)
    return RunStarted.model_validate_json(body).ontology if body else None


def single_windows(
    connection: Connection, space: str, chat_of: Mapping[str, str], ontology: Ontology
) -> dict[str, Window]:
    """For each of these sources, the window that holds it alone."""
    stored = stored_messages(connection, space, list(chat_of))
    pasts = _pasts(connection, [(space, chat_of[row.source], row) for row in stored])
    return {
        row.source: _window(connection, space, chat_of[row.source], [row], ontology, past)[0]
        for row, past in zip(stored, pasts, strict=True)
    }


def _queued(
    connection: Connection, leases: Sequence[Lease], size: int, after: Stored | None
) -> dict[Lease, tuple[list[Stored], int, int]]:
    """The oldest stretch of each chat in which every message waits, the attempt at it, and its `late_seq`."""
    queue = "queue WHERE space = s.space AND run = s.run AND window_id IS NULL"
    query = f"""
        SELECT s.n - 1, (SELECT ARRAY[attempt, late_seq] FROM {queue} AND source = m.source), {_COLUMNS}
        FROM unnest(%b::text[], %b::text[], %b::text[]) WITH ORDINALITY AS s (space, run, chat, n),
             LATERAL (SELECT source FROM {queue} AND chat = s.chat
                      AND (sent_at, seq) > (%s::timestamptz, %s) ORDER BY sent_at, seq LIMIT 1) head,
             LATERAL (SELECT sent_at, seq FROM messages WHERE space = s.space AND source = head.source OFFSET 0) first,
             LATERAL (SELECT * FROM messages m WHERE {_IN_CHAT} AND (m.sent_at, m.seq) >= (first.sent_at, first.seq)
                      ORDER BY m.sent_at, m.seq LIMIT %s) m
        ORDER BY s.n, m.sent_at, m.seq"""
    start = (after.message.sent_at, after.seq) if after else ("-infinity", 0)
    rows = connection.execute(query, [*arrays(lease[:3] for lease in leases), *start, size]).fetchall()
    found = {}
    for n, own in groupby(rows, itemgetter(0)):
        unbroken = takewhile(lambda row: row[1] is not None or row[4], own)
        if stretch := [row for row in unbroken if row[1] is not None]:
            attempt, late_seq = (max(row[1][at] for row in stretch) for at in (0, 1))
            found[leases[n]] = [_stored(row[2:]) for row in stretch], attempt, late_seq
    return found


def _pasts(connection: Connection, firsts: Sequence[tuple[str, str, Stored]]) -> list[_Past]:
    """What came before these messages, each in its space and chat."""
    if not firsts:
        return []
    starts = (
        "unnest(%b::text[], %b::text[], %b::timestamptz[], %b::bigint[]) WITH ORDINALITY s (space, chat, at, seq, n)"
    )
    asked = arrays((space, chat, first.message.sent_at, first.seq) for space, chat, first in firsts)
    earlier = f"""SELECT s.n - 1, {_COLUMNS} FROM {starts}, LATERAL (
            SELECT * FROM messages m WHERE {_IN_CHAT} AND (m.sent_at, m.seq) < (s.at, s.seq) AND m.deleted_at IS NULL
            ORDER BY m.sent_at DESC, m.seq DESC LIMIT {LOOKBACK}) m
        ORDER BY m.sent_at, m.seq"""
    roster = f"""SELECT s.n - 1, sender FROM {starts}, LATERAL (
            SELECT * FROM chat_senders WHERE space = s.space AND chat = s.chat
            AND (first_sent_at, first_seq) < (s.at, s.seq) ORDER BY first_sent_at, first_seq LIMIT {ROSTER}) c
        ORDER BY first_sent_at, first_seq"""
    pasts, parsed = [_Past([], {}, []) for _ in firsts], dict[str, Stored]()
    for n, *row in (rows := connection.execute(earlier, asked).fetchall()):
        if (stored := parsed.get(row[0]) or parsed.setdefault(row[0], _stored(row))).cleared != "expired":
            pasts[n].earlier.append(stored.message)
        pasts[n].seqs.append(stored.seq)
    for n, sender in connection.execute(roster, asked).fetchall() if rows else ():
        if pasts[n].seqs:
            pasts[n].senders[sender["id"]] = Sender(**sender)
    return pasts


def stored_messages(connection: Connection, space: str, sources: Sequence[str]) -> list[Stored]:
    query = f"""SELECT {_COLUMNS} FROM unnest(%b::text[]) AS s (source),
                LATERAL (SELECT * FROM messages WHERE space = %s AND source = s.source OFFSET 0) m
                WHERE m.header_revision IS NOT NULL ORDER BY m.sent_at, m.seq"""
    return [_stored(row) for row in connection.execute(query, (list(sources), space))] if sources else []


def _window(
    connection: Connection, space: str, chat: str, stored: Sequence[Stored], ontology: Ontology, past: _Past
) -> tuple[Window, int]:
    """With the highest seq among all its messages."""
    messages = tuple(row.message for row in stored if not row.deleted)
    near = (*past.earlier, *messages)
    far = {message.reply_to for message in near if message.reply_to} - {message.id for message in near}
    targets = stored_messages(connection, space, [ids.message_source(space, chat, target) for target in far])
    replied_to = {row.message.id: row.message for row in targets if not row.deleted and row.cleared != "expired"}
    window = Window(space, chat, ontology, messages, tuple(past.earlier), replied_to, tuple(past.senders.values()))
    return window, max([*past.seqs, *(row.seq for row in (*stored, *targets))])


def earlier_readings(connection: Connection, jobs: Sequence[Job]) -> set[tuple[str, str]]:
    """The source and the run of each reading that these very revisions have had."""
    query = """SELECT r.source, r.run FROM unnest(%b::text[], %b::text[], %b::bigint[]) AS s (space, source, revision),
               LATERAL (SELECT * FROM readings WHERE space = s.space AND source = s.source AND revision = s.revision
                        OFFSET 0) r"""
    asked = arrays((job.lease.space, row.source, row.message.revision) for job in jobs for row in job.stored)
    return set(connection.execute(query, asked))


def erased_sources(connection: Connection, jobs: Sequence[Job]) -> set[str]:
    erased = f"(SELECT * FROM tombstones d WHERE {STILL_ERASED})"
    return _known(connection, erased, "identity", [(job.lease.space, s) for job in jobs for s in job.sources])


def known_sightings(connection: Connection, jobs: Sequence[Job]) -> set[str]:
    return _known(connection, "claims", "sighting", [(job.lease.space, s.sighting) for job in jobs for s in job.stored])


def _known(connection: Connection, table: str, key: str, asked: Sequence[tuple[str, str]]) -> set[str]:
    query = f"""SELECT s.key FROM unnest(%b::text[], %b::text[]) AS s (space, key)
                WHERE EXISTS (SELECT FROM {table} t WHERE t.space = s.space AND t.{key} = s.key OFFSET 0)"""
    return set(column(connection, query, *arrays(set(asked))))
