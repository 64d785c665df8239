"""The open reviews, and the decisions that were given with an idempotency key."""

from collections.abc import Sequence

from retold.projections.db.database import Connection, column, scalar
from retold.schemas.errors import Conflict
from retold.schemas.rows import ReviewRow

_OPEN = "FROM reviews t WHERE space = %s AND status = 'open' AND kind = coalesce(%s, kind)"
_ORDER = "kind = 'pending_entity', kind, opened_at, review_id"  # those that hold facts back come first


def open_reviews(
    connection: Connection, space: str, kind: str | None, after: Sequence[str] | None, limit: int
) -> list[ReviewRow]:
    query = f"""SELECT to_json(t)::text {_OPEN} AND (%s OR ({_ORDER}) > (%s::boolean, %s, %s::timestamptz, %s))
                ORDER BY {_ORDER} LIMIT %s"""
    rows = column(connection, query, space, kind, not after, *(after or (None,) * 4), limit)
    return [ReviewRow.model_validate_json(row) for row in rows]


def count_open(connection: Connection, space: str, kind: str | None) -> int:
    return int(scalar(connection, f"SELECT count(*) {_OPEN}", space, kind))


def answered(connection: Connection, key: str, request: str) -> list[str] | None:
    """The ids of the events that were logged for this key, if it has been used."""
    row = connection.execute("SELECT request, event_ids FROM answered WHERE key = %s", (key,)).fetchone()
    if row and row[0] != request:
        raise Conflict("this idempotency key was used for another request; give each request its own")
    return list(row[1]) if row else None


def note_answered(connection: Connection, key: str, request: str, event_ids: list[str]) -> None:
    connection.execute("INSERT INTO answered VALUES (%s, %s, %s)", (key, request, event_ids))
