"""Memories that wait to be linked to similar ones, and ended workflows that wait for their summary."""

from collections.abc import Collection
from datetime import datetime
from typing import Literal, NamedTuple

from retold.projections.db.database import Connection

Kind = Literal["memory", "workflow"]


class Pending(NamedTuple):
    space: str
    kind: Kind
    subject: str
    noted_at: datetime


def note(connection: Connection, space: str, kind: Kind, subjects: Collection[str]) -> None:
    if subjects:
        connection.execute(
            """INSERT INTO pending_work (space, kind, subject) SELECT %s, %s, unnest(%b::text[])
               ON CONFLICT (space, kind, subject) DO UPDATE SET noted_at = excluded.noted_at, not_before = now()""",
            (space, kind, sorted(subjects)),
        )


def memories(connection: Connection, space: str | None, limit: int, first: str | None = None) -> list[Pending]:
    """The latest, after the one that is asked about. Linking twice does no harm, so they need no lease."""
    rows = "SELECT space, kind, subject, noted_at FROM pending_work WHERE kind = 'memory'"
    found = connection.execute(
        f"""{rows} AND space = %(space)s AND subject = %(first)s UNION ALL
            ({rows} AND (space = %(space)s OR %(space)s IS NULL) ORDER BY noted_at DESC LIMIT %(limit)s)""",
        {"space": space, "first": first, "limit": limit},
    )
    return list(dict.fromkeys(Pending(*row) for row in found))


def take_workflow(connection: Connection, wait: float, *, has_model: bool) -> Pending | None:
    """Puts it off for long enough that no other worker pays for the same summary.

    A process without a model leaves alone the spaces in which a model has lately run an agent or consolidated.
    """
    row = connection.execute(
        """UPDATE pending_work SET not_before = now() + interval '2 minutes' WHERE ctid = (
               SELECT ctid FROM pending_work p WHERE kind = 'workflow' AND not_before <= now()
               AND (%s OR NOT EXISTS (
                   SELECT FROM model_calls m WHERE m.space = p.space AND m.recorded_at > now() - interval '7 days'
                   AND m.stage IN ('agent', 'consolidation', 'reflection')))
               AND noted_at <= now() - %s * interval '1 second' ORDER BY not_before LIMIT 1 FOR UPDATE SKIP LOCKED)
           RETURNING space, kind, subject, noted_at""",
        (has_model, wait),
    ).fetchone()
    return Pending(*row) if row else None


def release(connection: Connection, pending: Pending) -> None:
    query = "UPDATE pending_work SET not_before = now() WHERE (space, kind, subject) = (%s, %s, %s)"
    connection.execute(query, pending[:3])


def done(connection: Connection, pending: Pending) -> None:
    """Unless it was noted again meanwhile."""
    connection.execute("DELETE FROM pending_work WHERE (space, kind, subject, noted_at) = (%s, %s, %s, %s)", pending)
