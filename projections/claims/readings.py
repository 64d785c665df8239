"""The extraction runs, and which messages they have read."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from retold.projections.db.database import Connection, arrays, column, scalar
from retold.schemas.base import Frozen
from retold.schemas.events.claims import RunStarted


class RunSummary(Frozen):
    space: str
    run: str
    status: str
    extractor: str | None
    model: str | None
    messages: int
    started_at: datetime
    name: str | None = None
    failed: int = 0  # of its messages
    all_failed: bool = False  # it could read none, and cannot be promoted


def run_summaries(connection: Connection, space: str | None) -> list[RunSummary]:
    query = "SELECT to_json(r) FROM retold.runs r WHERE space = coalesce(%s, space)"
    return [RunSummary.model_validate(row) for row in column(connection, query, space)]


def any_failed(connection: Connection, spaces: Collection[str]) -> bool:
    return bool(scalar(connection, "SELECT true FROM readings WHERE space = ANY (%b) AND failed LIMIT 1", list(spaces)))


def never_read(connection: Connection, messages: Sequence[tuple[str, str]]) -> set[str]:
    """The sources of those messages, each a space and a source, that no run has read."""
    query = """SELECT s.source FROM unnest(%b::text[], %b::text[]) AS s (space, source) WHERE NOT EXISTS (
               SELECT FROM readings r WHERE r.space = s.space AND r.source = s.source OFFSET 0)"""
    return set(column(connection, query, *arrays(messages)) if messages else ())


def unread_pages(
    connection: Connection, space: str, run: RunStarted, chats: Sequence[str] | None
) -> Iterator[tuple[str, list[str]]]:
    """The sources that a run has yet to read, with their chat, in order and a thousand at a time."""
    query = """
        SELECT chat, array_agg(source) FROM (
            SELECT chat, source, (row_number() OVER (PARTITION BY chat ORDER BY sent_at, seq) - 1) / 1000 AS page
            FROM messages m WHERE space = %(space)s AND deleted_at IS NULL AND cleared IS NULL
              AND (%(chats)s::text[] IS NULL OR chat = ANY (%(chats)s))
              AND sent_at >= coalesce(%(since)s::timestamptz, '-infinity')
              AND sent_at < coalesce(%(until)s::timestamptz, 'infinity')
              AND NOT EXISTS (SELECT FROM readings r
                              WHERE (r.space, r.source, r.run, r.revision) = (m.space, m.source, %(run)s, m.revision))
        ) unread GROUP BY chat, page ORDER BY chat, page"""
    with connection.cursor("pages") as pages:
        yield from pages.execute(query, vars(run.scope) | {"chats": chats, "space": space, "run": run.run})
