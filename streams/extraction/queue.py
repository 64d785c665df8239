"""The messages that wait to be read. Noting them lets the offset move on, however slow the reading is."""

from collections.abc import Sequence

from retold.projections.database import Connection, scalar
from retold.projections.space_settings import settings_of
from retold.schemas.events.claims import INITIAL_RUN, RunStarted
from retold.schemas.events.messages import MessageEvent
from retold.schemas.topics import Topic
from retold.streams.log import CHANNEL, Record
from retold.streams.presence import workers
from retold.streams.stage import Stage, events_in
from retold.streams.store import Commit

LIVE = ""
"""The run of a queued message that whichever run is live should read."""

_LIVE_CHAIN = f"""coalesce((SELECT chain FROM promotions p WHERE p.space = m.space ORDER BY seq DESC LIMIT 1),
                           ARRAY['{INITIAL_RUN}'])"""


def _unread_by(runs: str) -> str:
    return f"""NOT EXISTS (SELECT FROM readings r WHERE r.space = m.space AND r.source = m.source
                           AND r.revision = m.revision AND ARRAY[r.run] <@ {runs} OFFSET 0)"""


def _enqueue(connection: Connection, messages: str, condition: str, **parameters: object) -> int:
    """Queues the rows `m` of `messages` that meet the condition, and returns how many."""
    query = f"""
        WITH noted AS (
            INSERT INTO queue AS q (space, run, chat, source, revision, sent_at, seq, attempt)
            SELECT m.space, %(run)s, m.chat, m.source, m.revision, m.sent_at, m.seq, %(attempt)s
            FROM {messages} WHERE m.header_revision IS NOT NULL AND {condition}
            ON CONFLICT (space, run, source) DO UPDATE
                SET revision = greatest(q.revision, excluded.revision), sent_at = excluded.sent_at, seq = excluded.seq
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
    _enqueue(commit.connection, _THESE, _unread_by(_LIVE_CHAIN), spaces=[*found.values()], sources=[*found])


NOTING = Stage("extraction", (Topic.MESSAGES,), _note)


def enqueue_all_unread(connection: Connection) -> int:
    """Queues every message that no live run has read, as after a replay."""
    return _enqueue(connection, "messages m", _unread_by(_LIVE_CHAIN))


def enqueue_unread(connection: Connection, space: str, chain: Sequence[str]) -> int:
    condition = f"m.space = %(space)s AND {_unread_by('%(chain)s::text[]')}"
    return _enqueue(connection, "messages m", condition, space=space, chain=list(chain))


def enqueue_for_run(connection: Connection, space: str, run: RunStarted, chats: Sequence[str] | None) -> int:
    """Queues what a run has yet to read in its scope."""
    in_scope = """(%(chats)s::text[] IS NULL OR m.chat = ANY (%(chats)s::text[]))
        AND m.sent_at >= coalesce(%(since)s::timestamptz, '-infinity')
        AND m.sent_at < coalesce(%(until)s::timestamptz, 'infinity')"""
    condition = f"""m.space = %(space)s AND m.deleted_at IS NULL
        AND {in_scope} AND {_unread_by("ARRAY[%(run)s::text]")}"""
    scope = run.scope
    return _enqueue(
        connection, "messages m", condition, space=space, run=run.run, chats=chats, since=scope.since, until=scope.until
    )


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
    all_noted = scalar(connection, noted, NOTING.name, topic, topic)  # null on Kafka, where a worker will do
    if all_noted or (all_noted is None and workers(connection, [NOTING.name])[NOTING.name]):
        return int(scalar(connection, "SELECT count(*) FROM queue WHERE space = %s AND run = %s", space, LIVE))
    unread = f"""SELECT count(*) FROM messages m
                 WHERE space = %s AND header_revision IS NOT NULL AND {_unread_by("ARRAY[r.run]")}"""
    return int(scalar(connection, unread, space))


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
