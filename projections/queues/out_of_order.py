"""Tells whether a window was read out of the order of time, so that it or later messages may have missed an item."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from retold.projections.db.database import Connection, arrays, column
from retold.projections.queues.windows import Job
from retold.schemas import ids

_LOOKAHEAD = 1000  # messages of one sender


class WindowRead(NamedTuple):
    job: Job
    runs: Sequence[str]  # that it builds on
    used_items: Mapping[str, bool]  # by message id
    followed: Collection[str]  # the groups of the items that it follows up


_OTHER_CHAT = """(SELECT true FROM messages WHERE space = s.space AND sender_id = who.id AND chat {} s.chat
                  ORDER BY chat LIMIT 1)"""
# Whether read or not: a reader may have them in hand. The holder of an item that is followed up counts as a sender.
_WROTE_LATER_ELSEWHERE = f"""
    SELECT DISTINCT s.n - 1
    FROM unnest(%b::text[], %b::text[], %b::text[], %b::text[], %b::timestamptz[]) WITH ORDINALITY
         AS s (space, chat, sender_id, item_group, since, n),
         LATERAL (SELECT s.sender_id UNION
                  SELECT holder FROM claims WHERE space = s.space AND source = s.item_group) who (id)
    WHERE CASE WHEN {_OTHER_CHAT.format("<")} OR {_OTHER_CHAT.format(">")} THEN (
        SELECT count(*) = {_LOOKAHEAD} OR bool_or(chat <> s.chat) FROM (
            SELECT chat FROM messages WHERE space = s.space AND sender_id = who.id AND sent_at >= s.since
            ORDER BY sent_at LIMIT {_LOOKAHEAD}) later) END"""
_READINGS = """
    SELECT s.source, r.run, r.seq, r.used_items IS NOT false FROM unnest(%b::text[], %b::text[]) AS s (space, source),
    LATERAL (SELECT * FROM readings WHERE space = s.space AND source = s.source OFFSET 0) r"""
_ITEMS_SINCE = """SELECT source FROM claims WHERE space = %s AND chat = %s AND seq > %s AND run = ANY (%s)
                  AND type = 'item' AND (origin ->> 'said_at')::timestamptz <= %s"""


def outdated_by(connection: Connection, windows: Sequence[WindowRead]) -> Iterator[tuple[Job, tuple[str, ...]]]:
    """For windows that are about to be logged: the sources from which on the items have to be checked.

    There are some where a sender has later messages in another chat, and where a message is edited or read again.
    """
    asked = [(read.job.lease.space, row.source) for read in windows for row in read.job.stored if not row.deleted]
    readings = defaultdict(list)
    for source, *reading in connection.execute(_READINGS, arrays(asked)) if asked else ():
        readings[source].append(reading)
    probes = [(at, probe) for at, read in enumerate(windows) for probe in _probes(read)]
    found = connection.execute(_WROTE_LATER_ELSEWHERE, arrays(probe for _, probe in probes)) if probes else ()
    overtaken = {probes[n][0] for (n,) in found}
    for at, (job, runs, used_items, _) in enumerate(windows):
        before = [(s.source, seq, used) for s in job.stored for run, seq, used in readings[s.source] if run in runs]
        if not (before or at in overtaken):
            continue
        sources = [row.source for row in job.stored if used_items.get(row.message.id)]
        sources += [source for source, _, used in before if used]
        if before:  # late messages may have filled windows of their own before this one
            since, until = min(seq for _, seq, _ in before), job.stored[-1].message.sent_at
            sources += column(connection, _ITEMS_SINCE, job.lease.space, job.lease.chat, since, list(runs), until)
        if sources:
            yield job, tuple(dict.fromkeys(sources))


def _probes(read: WindowRead) -> Iterator[tuple[str, str, str | None, str | None, datetime]]:
    window = read.job.window
    using = [message for message in window.messages if read.used_items.get(message.id)]
    for sender, since in {message.sender.id: message.sent_at for message in reversed(using)}.items():
        yield window.space, window.chat, ids.entity_id(window.space, sender), None, since
    for group in read.followed:
        yield window.space, window.chat, None, group, using[0].sent_at
