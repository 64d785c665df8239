"""Reads dead letters."""

from collections.abc import Sequence
from datetime import datetime

from retold.projections.db.database import Connection, column, scalar
from retold.schemas.events.dead_letters import DeadLetterRecorded


class StoredLetter(DeadLetterRecorded):
    space: str
    dead_letter_id: str
    failed_at: datetime


def open_dead_letters(connection: Connection, space: str | None, wanted: Sequence[str]) -> list[StoredLetter]:
    """With no ids, all of them."""
    query = """SELECT to_json(t)::text FROM (SELECT *, recorded_at AS failed_at FROM dead_letters) t
               WHERE recorded_at IS NOT NULL AND closed_at IS NULL AND (%s::text IS NULL OR space = %s)
                 AND (%s OR dead_letter_id = ANY (%s::text[]))
               ORDER BY recorded_at, length(location), location"""
    return [*map(StoredLetter.model_validate_json, column(connection, query, space, space, not wanted, list(wanted)))]


def count_about(connection: Connection, space: str, identity: str) -> int:
    """Closed ones too."""
    query = "SELECT count(*) FROM dead_letters WHERE space = %s AND %s = ANY (identities)"
    return int(scalar(connection, query, space, identity))
