"""The figures of `status`, which come from the tables of several projections and from the queues."""

from datetime import datetime
from typing import Any

from retold.projections.db.database import Connection, Lock, scalar

WAITING_WORK = {
    "extraction": "queue WHERE run = ''",
    "summaries": "due WHERE not_before <= now() + interval '2 minutes'",
    "workflows": "pending_work WHERE kind = 'workflow'",
}
_IN_SPACE = "(%(space)s::text IS NULL OR space = %(space)s)"
_COUNTS = f"""SELECT to_json(counts) FROM (SELECT
    (SELECT count(*) FROM outbox WHERE due <= now()) AS outbox,
    (SELECT coalesce(sum(seq), 0) FROM streams WHERE stream <> '') AS events,
    (SELECT count(*) FROM queue WHERE run = '' AND space = coalesce(%(only)s, space)) AS queued,
    (SELECT coalesce(sum(messages), 0) FROM windows WHERE recorded_at > now() - interval '1 minute'
     AND space = coalesce(%(only)s, space)) AS messages_read_last_minute,
    (SELECT count(*) FROM messages WHERE header_revision IS NOT NULL AND {_IN_SPACE}) AS messages,
    (SELECT count(*) FROM queue WHERE run = '' AND {_IN_SPACE}) AS unread,
    (SELECT count(*) FROM queue JOIN reservations USING (space, chat) WHERE run = '' AND {_IN_SPACE}) AS reserved,
    (SELECT coalesce(round(extract(epoch FROM now() - min(noted_at)), 1), 0) FROM queue
     WHERE run = '' AND {_IN_SPACE}) AS oldest_unread_seconds,
    (SELECT count(*) FROM retold.dead_letters WHERE {_IN_SPACE}) AS dead_letters,
    (SELECT count(*) FROM reviews WHERE status = 'open' AND {_IN_SPACE}) AS open_reviews,
    (SELECT count(*) FROM due WHERE not_before <= now() AND {_IN_SPACE}) AS summaries_due,
    (SELECT count(*) FROM erasures WHERE completed_at IS NULL AND {_IN_SPACE}) AS unfinished_erasures,
    count(*) AS calls, coalesce(round(sum(cost::numeric), 6), 0) AS cost,
    coalesce(sum(input_tokens), 0) AS input_tokens, coalesce(sum(cache_read_tokens), 0) AS cache_read_tokens,
    coalesce(sum(output_tokens), 0) AS output_tokens, coalesce(sum(cache_write_tokens), 0) AS cache_write_tokens
    FROM model_calls WHERE {_IN_SPACE}) counts"""


def counts_of(connection: Connection, space: str | None, only: str | None) -> dict[str, Any]:
    """By the field names of the status and its spend. `only` narrows the queue's length and the rate too."""
    [(counts,)] = connection.execute(_COUNTS, {"space": space, "only": only})
    return dict(counts)


def oldest_waiting(connection: Connection, task: str, space: str | None) -> datetime | None:
    query = f"SELECT min(noted_at) FROM {WAITING_WORK[task]} AND space = coalesce(%s, space)"
    oldest: datetime | None = scalar(connection, query, space)
    return oldest


def is_embedding(connection: Connection) -> bool:
    return bool(scalar(connection, f"SELECT true FROM pg_locks WHERE classid = {Lock.EMBEDDING:d}"))
