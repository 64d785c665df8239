"""The messages that wait for extraction."""

from collections.abc import Mapping, Sequence
from typing import Any

from retold.agents.extraction.window import LOOKBACK
from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection, arrays, scalar
from retold.projections.db.notifications import CHANNEL
from retold.projections.queues.presence import workers
from retold.schemas.events.claims import INITIAL_RUN, RunStarted
from retold.schemas.topics import Topic

STAGE = "extraction"
_NEWEST = 50

LIVE = ""
"""The run of a queued message that whichever run is live should read."""

_LIVE_CHAIN = f"""coalesce((SELECT chain FROM promotions p WHERE p.space = m.space ORDER BY seq DESC LIMIT 1),
                           ARRAY['{INITIAL_RUN}'])"""


def _unread_by(runs: str) -> str:
    return f"""NOT EXISTS (SELECT FROM readings r WHERE r.space = m.space AND r.source = m.source
                           AND r.revision = m.revision AND ARRAY[r.run] <@ {runs} OFFSET 0)"""


_OUTDATED = """NOT EXISTS (
    SELECT FROM (SELECT * FROM readings r WHERE r.space = m.space AND r.source = m.source AND r.revision = m.revision
                 AND ARRAY[r.run] <@ {runs} ORDER BY array_position({runs}, r.run) LIMIT 1) newest
    WHERE failed OR coalesce(seen_seq, {unknown}) >= m.late_seq)"""


def _outdated_in(runs: str, *, unless_unknown: bool = True) -> str:
    """On a row `m` of `_after_late`. An early release did not log what a reading saw."""
    return _OUTDATED.format(runs=runs, unknown="m.late_seq" if unless_unknown else "m.seq")


def _after_late(messages: str, condition: str = "true") -> str:
    """The messages that arrived before one of these, and have it as context: the next few, and direct replies.

    `late_seq` is of the last such one. In a run of late messages the last to arrive stands for those before it.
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


# A redacted message that was still unread is read once, by the live run. No other redacted or expired one is read.
_IS_READABLE = """(m.cleared IS NULL OR m.cleared = 'redacted' AND %(run)s = '' AND NOT EXISTS (
    SELECT FROM cuts c JOIN readings r ON (r.space, r.source, r.revision) = (c.space, c.subject, m.revision)
    WHERE (c.space, c.subject) = (m.space, m.source) AND NOT failed AND (r.run = ANY (c.chain) OR r.seq > c.seq)
    OFFSET 0))"""


def _enqueue(connection: Connection, messages: str, condition: str, late: str = "m.late_seq", **values: object) -> int:
    """Queues the rows `m` of `messages` that meet the condition, and returns how many."""
    query = f"""
        WITH queued AS (
            INSERT INTO queue AS q (space, run, chat, source, revision, sent_at, seq, attempt, late_seq)
            SELECT m.space, %(run)s, m.chat, m.source, m.revision, m.sent_at, m.seq, %(attempt)s, {late}
            FROM {messages} WHERE m.header_revision IS NOT NULL AND {_IS_READABLE} AND {condition}
            ON CONFLICT (space, run, source) DO UPDATE
                SET revision = greatest(q.revision, excluded.revision), sent_at = excluded.sent_at, seq = excluded.seq,
                    late_seq = greatest(q.late_seq, excluded.late_seq)
            RETURNING space, run, chat, sent_at
        ), chats AS (
            INSERT INTO leases AS l (space, run, chat, live, waiting)
            SELECT space, run, chat, run = '' AND min(sent_at) > now() - interval '1 hour', count(*)
            FROM queued GROUP BY space, run, chat ORDER BY space, run, chat
            ON CONFLICT (space, run, chat) DO UPDATE SET waiting = l.waiting + excluded.waiting
        )
        SELECT count(*), pg_notify('{CHANNEL}', '') FROM queued"""
    row = connection.execute(query, {"run": LIVE, "attempt": 0, **values}).fetchone()
    return int(row[0]) if row else 0


_THESE = """unnest(%(spaces)b::text[], %(sources)b::text[]) AS s (space, source),
            LATERAL (SELECT * FROM messages WHERE space = s.space AND source = s.source OFFSET 0) m"""


_OUT_OF_ORDER = f"""
    SELECT space, sources FROM (
        SELECT m.space, m.chat, min(m.sent_at) AS first_at, count(*)::int AS size, array_agg(m.source) AS sources,
               array_agg(m.seq ORDER BY m.seq) AS seqs, array_agg(m.message_id ORDER BY m.seq) AS ids
        FROM {_THESE} WHERE m.deleted_at IS NULL GROUP BY m.space, m.chat) b,
    LATERAL (SELECT ARRAY(SELECT seq FROM messages WHERE space = b.space AND chat = b.chat AND deleted_at IS NULL
                          AND (sent_at, seq) >= (first_at, seqs[1]) ORDER BY sent_at, seq LIMIT size + 1) AS by_time
             OFFSET 0) chat
    WHERE by_time[:size] <> seqs OR by_time[size + 1] < seqs[size] OR EXISTS (
        SELECT FROM unnest(ids, seqs) AS target (id, seq), LATERAL (
            SELECT chat, seq FROM messages WHERE space = b.space AND reply_to = target.id AND chat = b.chat OFFSET 0
        ) reply WHERE reply.seq < target.seq)"""
"""One test for each chat's new messages: by time they follow each other as they came, and none was answered before."""


def enqueue_arrived(connection: Connection, space_of: Mapping[str, str]) -> None:
    """Queues these sources, and the messages that came before one of them and have it as context."""
    arrived = {"spaces": list(space_of.values()), "sources": list(space_of)}
    _enqueue(connection, _THESE, _unread_by(_LIVE_CHAIN), "0", **arrived)
    if late := [(space, source) for space, batch in connection.execute(_OUT_OF_ORDER, arrived) for source in batch]:
        # Also those that are still queued: a reader may have them in hand, without the late message.
        outdated, (spaces, sources) = _outdated_in(_LIVE_CHAIN, unless_unknown=False), arrays(late)
        _enqueue(connection, _after_late(_THESE), outdated, spaces=spaces, sources=sources)


def dequeue(connection: Connection, finished: Sequence[tuple[str, str, str, int, int]]) -> None:
    """Takes (space, run, source, revision, seen_seq). A message stays if an edit or a late message has come since."""
    query = """DELETE FROM queue WHERE ctid = ANY (ARRAY(
                   SELECT (SELECT ctid FROM queue q WHERE (q.space, q.run, q.source) = (s.space, s.run, s.source)
                                                      AND q.revision <= s.revision AND q.late_seq <= s.seen_seq)
                   FROM unnest(%b::text[], %b::text[], %b::text[], %b::bigint[], %b::bigint[])
                       AS s (space, run, source, revision, seen_seq)))"""
    if finished:
        connection.execute(query, arrays(finished))


def enqueue_all_unread(connection: Connection) -> int:
    """Queues every message that no live run has read, or has read without a late one, as after a replay.

    It joins whole tables, since writers wait for it, and a lookup for each message takes several times as long.
    """
    unread = f"""(
        SELECT m.* FROM messages m
        LEFT JOIN (SELECT DISTINCT ON (space) space, chain FROM promotions ORDER BY space, seq DESC) live USING (space)
        WHERE NOT EXISTS (SELECT FROM readings r WHERE (r.space, r.source, r.revision) = (m.space, m.source, m.revision)
                          AND r.run = ANY (coalesce(live.chain, ARRAY['{INITIAL_RUN}'])))) m"""
    columns = "m.space, m.chat, m.message_id, m.sent_at, m.seq, m.deleted_at"
    late = f"""(
        SELECT {columns} FROM (SELECT {columns}, lead(seq) OVER (PARTITION BY space, chat ORDER BY sent_at, seq)
                               FROM messages m WHERE deleted_at IS NULL) m WHERE lead < seq
        UNION SELECT {columns} FROM messages m JOIN messages reply
        ON (reply.space, reply.chat, reply.reply_to) = (m.space, m.chat, m.message_id) AND reply.seq < m.seq) m"""
    outdated = f"NOT {_unread_by(_LIVE_CHAIN)} AND {_outdated_in(_LIVE_CHAIN)}"
    return _enqueue(connection, unread, "true", "0") + _enqueue(connection, _after_late(late), outdated)


def _unread(runs: str, where: str) -> str:
    """The messages `m` that the runs have yet to read, or to read again."""
    columns = "m.space, m.chat, m.source, m.revision, m.header_revision, m.sent_at, m.seq, m.deleted_at, m.cleared"
    return f"""(
        SELECT {columns}, 0 AS late_seq FROM messages m WHERE {where} AND {_unread_by(runs)}
        UNION ALL SELECT {columns}, m.late_seq FROM {_after_late("messages m", where)}
        WHERE NOT {_unread_by(runs)} AND {_outdated_in(runs)}) m"""


def enqueue_unread(connection: Connection, space: str, chain: Sequence[str]) -> int:
    unread = _unread("%(chain)s::text[]", "m.space = %(space)s")
    return _enqueue(connection, unread, "true", space=space, chain=list(chain))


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


_UNREAD_BY_RUN = _unread("ARRAY[%(run)s::text]", "m.space = %(space)s")
_IN_SCOPE = """m.deleted_at IS NULL AND (%(chats)s::text[] IS NULL OR m.chat = ANY (%(chats)s::text[]))
    AND m.sent_at >= coalesce(%(since)s::timestamptz, '-infinity')
    AND m.sent_at < coalesce(%(until)s::timestamptz, 'infinity')"""


def _scope(space: str, run: RunStarted, chats: Sequence[str] | None) -> dict[str, Any]:
    return {"space": space, "run": run.run, "chats": chats, "since": run.scope.since, "until": run.scope.until}


def enqueue_for_run(connection: Connection, space: str, run: RunStarted, chats: Sequence[str] | None) -> int:
    """Queues what a run has yet to read in its scope."""
    return _enqueue(connection, _UNREAD_BY_RUN, _IN_SCOPE, **_scope(space, run, chats))


def unread_by_run(connection: Connection, space: str, run: RunStarted, chats: Sequence[str] | None) -> list[str]:
    """The sources that a run has yet to read in its scope, queued or not."""
    query = f"""SELECT m.source FROM {_UNREAD_BY_RUN} WHERE m.header_revision IS NOT NULL AND m.cleared IS NULL
                AND {_IN_SCOPE} UNION SELECT source FROM queue WHERE space = %(space)s AND run = %(run)s"""
    return [source for (source,) in connection.execute(query, _scope(space, run, chats))]


def enqueue_again(connection: Connection, space: str, source: str, run: str, attempt: int) -> int:
    """For a message that `run` failed on. It waits for the live run if that builds on this one."""
    chain = settings_of(connection, [space])[space].chain
    unread = """NOT EXISTS (SELECT FROM readings r WHERE r.space = m.space AND r.source = m.source
                            AND r.revision = m.revision AND NOT failed AND r.run = ANY (%(runs)s))"""
    runs, queued_for = (chain[: chain.index(run) + 1], LIVE) if run in chain else ((run,), run)
    message = {"spaces": [space], "sources": [source]}
    return _enqueue(connection, _THESE, unread, "0", runs=list(runs), run=queued_for, attempt=attempt, **message)


def unread_messages(connection: Connection, space: str) -> int:
    """The queued ones, and those that may not be queued yet. With a worker, these are among the newest."""
    caught_up = """SELECT (SELECT next FROM offsets WHERE stage = %s AND topic = %s AND partition = 0)
                      >= (SELECT seq FROM streams WHERE topic = %s AND stream = '')"""
    topic, queue = Topic.MESSAGES.value, "queue WHERE space = %(space)s AND run = ''"
    query = f"SELECT count(*) FROM {queue}"
    if not scalar(connection, caught_up, STAGE, topic, topic):  # null on Kafka
        newest = f"AND cleared IS DISTINCT FROM 'expired' ORDER BY sent_at DESC LIMIT {_NEWEST}"
        among = newest if workers(connection, [STAGE])[STAGE] else ""
        query = f"""SELECT ({query}) + count(*) FROM (SELECT * FROM messages WHERE space = %(space)s {among}) m
                    WHERE header_revision IS NOT NULL AND {_unread_by("ARRAY[r.run]")}
                      AND NOT EXISTS (SELECT FROM {queue} AND source = m.source OFFSET 0)"""
    [(count,)] = connection.execute(query, {"space": space})
    return int(count)


def drop_run(connection: Connection, space: str, run: str) -> None:
    """A reader that has one of its windows in hand finds the lease gone, and logs only what it paid."""
    for table in ("batched", "queue", "leases"):
        connection.execute(f"DELETE FROM {table} WHERE space = %s AND run = %s", (space, run))


def set_aside(connection: Connection, space: str, sources: Sequence[str], chain: Sequence[str]) -> bool:
    """For messages that are being redacted or expire. Returns whether a run was going to read one again."""
    query = """DELETE FROM queue q WHERE space = %s AND source = ANY (%b) AND (run <> '' OR EXISTS (
                   SELECT FROM readings r WHERE (r.space, r.source, r.revision) = (q.space, q.source, q.revision)
                   AND NOT failed AND r.run = ANY (%s) OFFSET 0))"""
    return connection.execute(query, (space, list(sources), list(chain))).rowcount > 0


def retry_failed(connection: Connection, space: str, sources: Sequence[str], chain: Sequence[str]) -> None:
    """For messages that are being redacted: their dead letters go, and no later run reads them."""
    query = "SELECT source, run, seq FROM readings WHERE space = %s AND source = ANY (%b) AND failed AND run = ANY (%s)"
    for source, run, seq in connection.execute(query, (space, list(sources), list(chain))).fetchall():
        enqueue_again(connection, space, source, run, attempt=seq)


def waiting_chats(connection: Connection, space: str) -> dict[str, int]:
    """How many messages of each wait for the live run."""
    query = "SELECT chat, count(*) FROM queue WHERE space = %s AND run = '' GROUP BY chat"
    return dict(connection.execute(query, (space,)).fetchall())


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
