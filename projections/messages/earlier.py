"""What an importer asks about the messages and statements that a space holds already."""

from collections.abc import Sequence
from datetime import datetime

from retold.projections.db.database import Connection, column

_EXPORTED_AT = "to_timestamp(substring(metadata ->> 'exported_at' FROM '^[0-9]{1,10}$')::bigint)"
_STORED = f"""message_id, sender ->> 'id', text, edited_at, cleared IS NOT NULL,
    metadata -> 'edited' = 'true', {_EXPORTED_AT}"""
Stored = tuple[str, str, str, datetime | None, bool, bool | None, datetime | None]


def by_source(connection: Connection, space: str, sources: Sequence[str]) -> list[tuple[str, Stored]]:
    """Each with its chat."""
    query = f"""SELECT found.* FROM unnest(%s::text[]) AS s (source), LATERAL (
        SELECT chat, {_STORED} FROM messages
        WHERE space = %s AND source = s.source AND text IS NOT NULL OFFSET 0) found"""
    return [(row[0], row[1:]) for row in connection.execute(query, (list(sources), space))]


def stamped(
    connection: Connection, space: str, chat: str, period: tuple[datetime, datetime], stamps: Sequence[str]
) -> list[Stored]:
    query = f"""SELECT {_STORED} FROM messages WHERE space = %s AND chat = %s AND text IS NOT NULL
        AND sent_at BETWEEN %s - interval '1 day' AND %s + interval '1 day'
        AND split_part(message_id, '-', 1) IN (SELECT unnest(%s::text[])) ORDER BY seq"""
    return connection.execute(query, (space, chat, *period, list(stamps))).fetchall()


def last(connection: Connection, space: str, chat: str) -> tuple[datetime | None, datetime | None]:
    query = f"""SELECT sent_at, {_EXPORTED_AT} FROM messages WHERE space = %s AND chat = %s AND sent_at IS NOT NULL
                ORDER BY sent_at DESC, seq DESC LIMIT 1"""
    return connection.execute(query, (space, chat)).fetchone() or (None, None)


def contents(connection: Connection, space: str, source: str) -> list[str]:
    """The hashes of all the texts that a message has had."""
    return column(connection, "SELECT content FROM receipts WHERE space = %s AND identity = %s", space, source)


def overlaps(connection: Connection, space: str, prefix: str, ids: Sequence[str]) -> list[tuple[str, str, str, int]]:
    """For each chat with the prefix: its id, its lowest and highest message id, and how many of `ids` it has."""
    query = """SELECT chat, min(message_id COLLATE "C"), max(message_id COLLATE "C"),
                      count(*) FILTER (WHERE message_id IN (SELECT unnest(%s::text[])))
               FROM messages WHERE space = %s AND starts_with(chat, %s) GROUP BY chat"""
    return connection.execute(query, (list(ids), space, prefix)).fetchall()


def chats_of(connection: Connection, space: str, prefix: str, ids: Sequence[str]) -> dict[str, str]:
    query = """SELECT message_id, chat FROM messages
               WHERE space = %s AND starts_with(chat, %s) AND message_id IN (SELECT unnest(%s::text[]))"""
    return dict(connection.execute(query, (space, prefix, list(ids))).fetchall())


def has_erasures(connection: Connection, space: str) -> bool:
    return bool(column(connection, "SELECT true FROM erasures WHERE space = %s LIMIT 1", space))


def erased(connection: Connection, space: str, sources: Sequence[str]) -> list[str]:
    query = "SELECT identity FROM tombstones WHERE space = %s AND identity = ANY (%s)"
    return column(connection, query, space, list(sources))


def stated(connection: Connection, space: str, sources: Sequence[str]) -> list[str]:
    query = """SELECT identity FROM receipts
               WHERE space = %s AND identity = ANY (%s) AND key IN ('fact', 'relation', 'item')"""
    return column(connection, query, space, list(sources))
