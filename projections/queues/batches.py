"""The windows that have been sent to a provider in a batch, and wait for its results."""

from collections.abc import Collection
from typing import NamedTuple

from retold.projections.db.database import Connection, column, scalar
from retold.projections.erasures.applied import STILL_ERASED
from retold.projections.queues.leases import ExtractionScope, in_scope, parameters_of
from retold.projections.queues.windows import Job


class SentWindow(NamedTuple):
    space: str
    run: str
    chat: str
    window_id: str
    batch_id: str


def add(connection: Connection, job: Job, batch_id: str, prepared: str, estimate: float) -> None:
    """The prompt is not kept if a message in it has been erased meanwhile."""
    query = f"""
        WITH sent AS (
            INSERT INTO batched (space, window_id, run, chat, batch_id, sources, prepared, estimate, seen_seq)
            SELECT %(space)s, %(id)s, %(run)s, %(chat)s, %(batch)s, %(own)s, %(prepared)s, %(estimate)s, %(seen)s
            WHERE NOT EXISTS (SELECT FROM tombstones d WHERE space = %(space)s AND identity = ANY (%(sources)s)
                              AND {STILL_ERASED})
            ON CONFLICT DO NOTHING RETURNING space, run, sources
        )
        UPDATE queue q SET window_id = %(id)s FROM (
            TABLE sent UNION ALL SELECT space, run, sources FROM batched WHERE space = %(space)s AND window_id = %(id)s
        ) b WHERE q.space = b.space AND q.run = b.run AND q.source = ANY (b.sources)"""
    window = {"id": job.id, "own": [row.source for row in job.stored], "sources": job.sources, "seen": job.seen_seq}
    sent = {"batch": batch_id, "prepared": prepared, "estimate": estimate}
    connection.execute(query, job.lease._asdict() | window | sent)


def estimates(connection: Connection, scope: ExtractionScope) -> dict[str, float]:
    """The expected cost of each batch."""
    query = f"SELECT batch_id, sum(estimate) FROM batched l WHERE {in_scope(scope)} GROUP BY batch_id"
    return dict(connection.execute(query, parameters_of(scope)).fetchall())


def first_windows(connection: Connection, scope: ExtractionScope, ended: list[str], count: int) -> list[SentWindow]:
    """The first window of each chat, if it is in one of the `ended` batches."""
    query = f"""SELECT space, run, chat, window_id, batch_id FROM (
                    SELECT DISTINCT ON (space, chat) space, run, chat, window_id, batch_id, n FROM batched l
                    WHERE {in_scope(scope)} ORDER BY space, chat, n) first
                WHERE batch_id = ANY (%(ended)s) ORDER BY n LIMIT %(count)s"""
    rows = connection.execute(query, parameters_of(scope) | {"ended": ended, "count": count})
    return [SentWindow(*row) for row in rows]


def contents(connection: Connection, window: SentWindow) -> tuple[list[str], str, int | None]:
    """Its sources, its prompt and its `seen_seq`. It has no sources if it is gone."""
    query = "SELECT sources, prepared, seen_seq FROM batched WHERE space = %s AND window_id = %s"
    return connection.execute(query, (window.space, window.window_id)).fetchone() or ([], "", None)


def of_chats(connection: Connection, chats: Collection[tuple[str, str]]) -> set[str]:
    rows = connection.execute("SELECT DISTINCT space, chat, batch_id FROM batched")
    return {batch_id for space, chat, batch_id in rows if (space, chat) in chats}


def spaces_in(connection: Connection, batch_id: str) -> list[str]:
    return column(connection, "SELECT DISTINCT space FROM batched WHERE batch_id = %s", batch_id)


def free_batch(connection: Connection, batch_id: str) -> None:
    _free(connection, "batch_id = %s", batch_id)


def free_window(connection: Connection, space: str, window_id: str) -> None:
    _free(connection, "space = %s AND window_id = %s", space, window_id)


def free_expired(connection: Connection) -> None:
    _free(connection, "sent_at < now() - interval '30 days'")  # Anthropic keeps a batch's results for 29


def _free(connection: Connection, condition: str, *parameters: object) -> None:
    """Takes windows out of their batch: their messages wait like any others, and their estimates count no more."""
    query = f"""
        WITH gone AS (DELETE FROM batched WHERE {condition} RETURNING *), freed AS (
            UPDATE queue q SET window_id = NULL FROM gone
            WHERE q.space = gone.space AND q.run = gone.run AND q.source = ANY (gone.sources))
        UPDATE leases l SET waiting = greatest(waiting, 1) FROM gone
        WHERE (l.space, l.run, l.chat) = (gone.space, gone.run, gone.chat)"""
    connection.execute(query, parameters or None)


def spent_today(connection: Connection, space: str | None = None) -> float:
    """By all processes since midnight UTC, in one space or in all. A batch counts for the day that it may take."""
    query = """SELECT coalesce(round(sum(cost::numeric), 6), 0) FROM (
                   SELECT space, cost FROM model_calls WHERE recorded_at >= date_trunc('day', now())
                   UNION ALL SELECT space, estimate FROM batched WHERE sent_at > now() - interval '1 day') costs
               WHERE space = coalesce(%s, space)"""
    return float(scalar(connection, query, space))
