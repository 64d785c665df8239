"""The messages that wait to be read. Noting them lets the offset move on, however slow the reading is."""

from collections.abc import Sequence
from typing import Any

from retold.agents.extraction.window import LOOKBACK
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection, scalar
from retold.schemas.events.claims import INITIAL_RUN, RunStarted
from retold.schemas.events.messages import MessageEvent
from retold.schemas.topics import Topic
from retold.streams.log.interface import CHANNEL, Record
from retold.streams.runtime.presence import workers
from retold.streams.runtime.stage import Stage, events_in
from retold.streams.runtime.store import Commit

LIVE = ""
"""The run of a queued message that whichever run is live should read."""

_LIVE_CHAIN = f"""coalesce((SELECT chain FROM promotions p WHERE p.space = m.space ORDER BY seq DESC LIMIT 1),
                           ARRAY['{INITIAL_RUN}'])"""


def _unread_by(runs: str) -> str:
    return f"""NOT EXISTS (SELECT FROM readings r WHERE r.space = m.space AND r.source = m.source
                           AND r.revision = m.revision AND ARRAY[r.run] <@ {runs} OFFSET 0)"""


_OUTDATED = """NOT EXISTS (
    SELECT FROM (SELECT * FROM readings r WHERE r.space = m.space AND r.source = m.source AND r.revision = m.revision
                 AND ARRAY[r.run] <@ {runs} ORDER BY array_position({runs}, r.run) LIMIT 1) standing
    WHERE failed OR coalesce(seen_seq, {unknown}) >= m.late_seq)"""


def _outdated_in(runs: str, *, unless_unknown: bool = True) -> str:
    """On a row `m` of `_after_late`. An early release did not log what a reading saw."""
    return _OUTDATED.format(runs=runs, unknown="m.late_seq" if unless_unknown else "m.seq")


def _after_late(messages: str, condition: str = "true") -> str:
    """The messages that arrived before one of these, and have it as context: the next few, and direct replies.

    `late_seq` is of the last such one. In a run of late messages the last to arrive stands for those before it,
    so a message that came in order costs two index lookups.
    """
    same_chat = "space = late.space AND chat = late.chat AND deleted_at IS NULL"
    following = f"messages WHERE {same_chat} AND (sent_at, seq) > (late.sent_at, late.seq) ORDER BY sent_at, seq"
    return f"""(
        SELECT f.space, f.source, max(late.seq) AS late_seq
        FROM (SELECT m.* FROM {messages} WHERE m.deleted_at IS NULL AND {condition}) late, LATERAL (
            SELECT * FROM (SELECT space, source, seq FROM {following} LIMIT {LOOKBACK}) next
            WHERE (SELECT seq FROM {following} LIMIT 1) < late.seq
            UNION ALL SELECT space, source, seq FROM messages WHERE {same_chat} AND reply_to = late.message_id OFFSET 0
        ) f WHERE f.seq < late.seq GROUP BY f.space, f.source
    ) a, LATERAL (SELECT *, a.late_seq FROM messages WHERE space = a.space AND source = a.source OFFSET 0) m"""


def _enqueue(connection: Connection, messages: str, condition: str, late_seq: str = "0", **parameters: object) -> int:
    """Queues the rows `m` of `messages` that meet the condition, and returns how many."""
    query = f"""
        WITH noted AS (
            INSERT INTO queue AS q (space, run, chat, source, revision, sent_at, seq, attempt, late_seq)
            SELECT m.space, %(run)s, m.chat, m.source, m.revision, m.sent_at, m.seq, %(attempt)s, {late_seq}
            FROM {messages} WHERE m.header_revision IS NOT NULL AND {condition}
            ON CONFLICT (space, run, source) DO UPDATE
                SET revision = greatest(q.revision, excluded.revision), sent_at = excluded.sent_at, seq = excluded.seq,
                    late_seq = greatest(q.late_seq, excluded.late_seq)
            RETURNING space, run, chat, sent_at
        ), chats AS (
            INSERT INTO leases AS l (space, run, chat, live, waiting)
            SELECT space, run, chat, run = '' AND min(sent_at) > now() - interval '1 hour', count(*)
            FROM noted GROUP BY space, run, chat ORDER BY space, run, chat
            ON CONFLICT (space, run, chat) DO UPDATE SET waiting = l.waiting + excluded.waiting
        )
        SELECT count(*), pg_notify('{CHANNEL}', '') FROM noted"""
    row = connection.execute(query, {"run": LIVE, "attempt": 0, **parameters}).fetchone()
    return int(row[0]) if row else 0


_THESE = """unnest(%(spaces)b::text[], %(sources)b::text[]) AS s (space, source),
            LATERAL (SELECT * FROM messages WHERE space = s.space AND source = s.source OFFSET 0) m"""


def _note(commit: Commit, records: Sequence[Record]) -> None:
    events = events_in(records, "extraction", commit)
    found = {event.data.source: event.space for event in events if isinstance(event.data, MessageEvent)}
    commit.lock(found.values())
    spaces, sources = [*found.values()], [*found]
    _enqueue(commit.connection, _THESE, _unread_by(_LIVE_CHAIN), spaces=spaces, sources=sources)
    # Also those that are still queued: a reader may have them in hand, without the late message.
    outdated = _outdated_in(_LIVE_CHAIN, unless_unknown=False)
    _enqueue(commit.connection, _after_late(_THESE), outdated, "m.late_seq", spaces=spaces, sources=sources)


ENQUEUE = Stage("extraction", (Topic.MESSAGES,), _note)


def enqueue_all_unread(connection: Connection) -> int:
    """Queues every message that no live run has read, or has read without a late one, as after a replay."""
    return _enqueue(connection, _owed(_LIVE_CHAIN, "true"), "true", "m.late_seq")


def _owed(runs: str, where: str) -> str:
    """The messages `m` that the runs have yet to read, or to read again."""
    columns = "m.space, m.chat, m.source, m.revision, m.header_revision, m.sent_at, m.seq, m.deleted_at"
    return f"""(
        SELECT {columns}, 0 AS late_seq FROM messages m WHERE {where} AND {_unread_by(runs)}
        UNION ALL SELECT {columns}, m.late_seq FROM {_after_late("messages m", where)}
        WHERE NOT {_unread_by(runs)} AND {_outdated_in(runs)}) m"""


def enqueue_unread(connection: Connection, space: str, chain: Sequence[str]) -> int:
    owed = _owed("%(chain)s::text[]", "m.space = %(space)s")
    return _enqueue(connection, owed, "true", "m.late_seq", space=space, chain=list(chain))


def dequeue_read(connection: Connection, space: str, run: str) -> None:
    """Messages that waited for the live run need not, if the run that is live now has read them."""
    connection.execute(
        """DELETE FROM queue q WHERE space = %s AND run = '' AND window_id IS NULL AND EXISTS (
               SELECT FROM readings r WHERE r.space = q.space AND r.source = q.source AND r.revision = q.revision
               AND r.run = %s AND NOT failed AND coalesce(seen_seq, 0) >= q.late_seq OFFSET 0)""",
        (space, run),
    )
    connection.execute(
        """DELETE FROM leases l WHERE space = %s AND run = '' AND holder IS NULL AND NOT EXISTS (
               SELECT FROM queue q WHERE (q.space, q.run, q.chat) = (l.space, l.run, l.chat) OFFSET 0)""",
        (space,),
    )


_OWED_BY_RUN = _owed("ARRAY[%(run)s::text]", "m.space = %(space)s")
_IN_SCOPE = """m.deleted_at IS NULL AND (%(chats)s::text[] IS NULL OR m.chat = ANY (%(chats)s::text[]))
    AND m.sent_at >= coalesce(%(since)s::timestamptz, '-infinity')
    AND m.sent_at < coalesce(%(until)s::timestamptz, 'infinity')"""


def _scope(space: str, run: RunStarted, chats: Sequence[str] | None) -> dict[str, Any]:
    return {"space": space, "run": run.run, "chats": chats, "since": run.scope.since, "until": run.scope.until}


def enqueue_for_run(connection: Connection, space: str, run: RunStarted, chats: Sequence[str] | None) -> int:
    """Queues what a run has yet to read in its scope."""
    return _enqueue(connection, _OWED_BY_RUN, _IN_SCOPE, "m.late_seq", **_scope(space, run, chats))


def unread_by_run(connection: Connection, space: str, run: RunStarted, chats: Sequence[str] | None) -> list[str]:
    """The sources that a run has yet to read in its scope, queued or not."""
    query = f"""SELECT m.source FROM {_OWED_BY_RUN} WHERE m.header_revision IS NOT NULL AND {_IN_SCOPE}
                UNION SELECT source FROM queue WHERE space = %(space)s AND run = %(run)s"""
    return [source for (source,) in connection.execute(query, _scope(space, run, chats))]


def enqueue_again(connection: Connection, space: str, source: str, run: str, attempt: int) -> int:
    """For a message that `run` failed on. It waits for the live run if that builds on this one."""
    chain = settings_of(connection, [space])[space].chain
    unread = """NOT EXISTS (SELECT FROM readings r WHERE (r.space, r.source, r.revision) = (m.space, m.source,
        m.revision)
                            AND NOT failed AND r.run = ANY (%(runs)s))"""
    runs, queued_for = (chain[: chain.index(run) + 1], LIVE) if run in chain else ((run,), run)
    return _enqueue(
        connection, _THESE, unread, spaces=[space], sources=[source], runs=list(runs), run=queued_for, attempt=attempt
    )


def unread_messages(connection: Connection, space: str) -> int:
    """From the queue where that is up to date. Otherwise from the messages, which takes a scan of the space."""
    noted = """SELECT (SELECT next FROM offsets WHERE stage = %s AND topic = %s AND partition = 0)
                      >= (SELECT seq FROM streams WHERE topic = %s AND stream = '')"""
    topic = Topic.MESSAGES.value
    all_noted = scalar(connection, noted, ENQUEUE.name, topic, topic)  # null on Kafka, where a worker will do
    if all_noted or (all_noted is None and workers(connection, [ENQUEUE.name])[ENQUEUE.name]):
        return int(scalar(connection, "SELECT count(*) FROM queue WHERE space = %s AND run = %s", space, LIVE))
    unread = f"""SELECT count(*) FROM messages m
                 WHERE space = %s AND header_revision IS NOT NULL AND {_unread_by("ARRAY[r.run]")}"""
    return int(scalar(connection, unread, space))


def free_batched(connection: Connection, condition: str, *parameters: object) -> None:
    """Takes windows out of their batch: their messages wait like any others, and their estimates count no more."""
    query = f"""
        WITH gone AS (DELETE FROM batched WHERE {condition} RETURNING *), freed AS (
            UPDATE queue q SET window_id = NULL FROM gone
            WHERE q.space = gone.space AND q.run = gone.run AND q.source = ANY (gone.sources))
        UPDATE leases l SET waiting = greatest(waiting, 1) FROM gone
        WHERE (l.space, l.run, l.chat) = (gone.space, gone.run, gone.chat)"""
    connection.execute(query, parameters or None)


def drop_orphans(connection: Connection) -> None:
    """Takes erased messages and runs out of the work in progress. Any prompt kept for a batch may hold them."""
    connection.execute(f"""
        DELETE FROM batched WHERE space IN (SELECT space FROM erasures WHERE completed_at IS NULL);
        DELETE FROM queue q
        WHERE NOT EXISTS (SELECT FROM messages m WHERE m.space = q.space AND m.source = q.source)
           OR run NOT IN ('', '{INITIAL_RUN}') AND NOT EXISTS (SELECT FROM runs r
               WHERE (r.space, r.run) = (q.space, q.run));
        UPDATE queue q SET window_id = NULL
        WHERE window_id IS NOT NULL AND NOT EXISTS (
            SELECT FROM batched b WHERE b.space = q.space AND b.window_id = q.window_id);
        DELETE FROM leases l
        WHERE NOT EXISTS (SELECT FROM queue q WHERE (q.space, q.run, q.chat) = (l.space, l.run, l.chat));
        UPDATE leases SET waiting = 1 WHERE waiting = 0;
        DELETE FROM reservations r
        WHERE NOT EXISTS (SELECT FROM messages m WHERE (m.space, m.chat) = (r.space, r.chat))""")
