"""Reads the messages behind a search's hits: their words, their metadata and their neighbours."""

from collections.abc import Collection, Sequence
from typing import Any, TypeVar

from psycopg.types.json import Jsonb

from retold.agents.recall.hits import Exchange, FactHit, Filters, ItemHit, MessageHit
from retold.projections.db.database import Connection, column
from retold.projections.messages.rows import HEADER, local_time
from retold.projections.visible.bounds import Visibility
from retold.schemas import ids

Quoting = TypeVar("Quoting", FactHit, ItemHit)

_COLUMNS = f"{HEADER}, m.text, m.attachments, m.metadata"
_SHOWN = "m.deleted_at IS NULL AND m.header_revision IS NOT NULL AND m.text IS NOT NULL"


def _hit(row: Sequence[Any], score: float) -> MessageHit:
    chat, message_id, sender, sent_at, offset, text, attachments, metadata = row
    return MessageHit(
        chat=chat,
        id=message_id,
        sender=sender,
        sent_at=local_time(sent_at, offset),
        text=text,
        attachments=attachments or (),
        metadata=metadata,
        score=round(score, 4),
    )


def message_hits(connection: Connection, space: str, numbers: list[int], scores: list[float]) -> list[MessageHit]:
    rows = connection.execute(
        f"""SELECT s.score, {_COLUMNS} FROM unnest(%(numbers)b::int[], %(scores)b::float8[]) AS s (n, score),
                LATERAL (SELECT * FROM documents
                         WHERE space = %(space)s AND corpus = 'messages' AND n = s.n OFFSET 0) d,
                LATERAL (SELECT * FROM messages WHERE space = d.space AND source = d.key OFFSET 0) m
            WHERE {_SHOWN}""",
        {"space": space, "numbers": numbers, "scores": scores},
    )
    return [_hit(row, score) for score, *row in rows]


def exchanges(
    connection: Connection, space: str, hits: Sequence[MessageHit], visibility: Visibility | None
) -> list[Exchange]:
    """A neighbour is from the same day or so. One that is hidden, or the system's, is left out."""
    visible = visibility.message if visibility else "true"
    near = "space = h.space AND chat = h.chat AND sent_at BETWEEN h.sent_at - interval '1 day' AND h.sent_at + '1 day'"
    query = f"""
        SELECT s.place - 1, m.side, {_COLUMNS} FROM unnest(%(sources)s::text[]) WITH ORDINALITY AS s (source, place),
            LATERAL (SELECT * FROM messages WHERE space = %(space)s AND source = s.source OFFSET 0) h,
            LATERAL ((SELECT 'before' AS side, * FROM messages WHERE {near} AND h.reply_to IS NULL
                      AND (sent_at, seq) < (h.sent_at, h.seq) ORDER BY sent_at DESC, seq DESC LIMIT 1)
                     UNION ALL (SELECT 'after', * FROM messages WHERE {near}
                                AND (sent_at, seq) > (h.sent_at, h.seq) ORDER BY sent_at, seq LIMIT 1)) m
        WHERE {_SHOWN} AND m.sender ->> 'role' IS DISTINCT FROM 'system' AND {visible}
        UNION ALL
        SELECT s.place - 1, 'before', {_COLUMNS} FROM unnest(%(replied)s::text[]) WITH ORDINALITY AS s (source, place),
            LATERAL (SELECT * FROM messages WHERE space = %(space)s AND source = s.source OFFSET 0) m
        WHERE {_SHOWN} AND {visible}"""
    sources = [ids.message_source(space, hit.chat, hit.id) for hit in hits]
    replies = "SELECT source, reply_to FROM messages WHERE space = %s AND source = ANY (%s) AND reply_to IS NOT NULL"
    targets = dict[str, str](connection.execute(replies, (space, sources)).fetchall() if hits else ())
    replied = [
        ids.message_source(space, hit.chat, targets.get(key, "")) for hit, key in zip(hits, sources, strict=True)
    ]
    asked = {"space": space, "sources": sources, "replied": replied} | (visibility.parameters if visibility else {})
    found = {(at, side): _hit(row, 0) for at, side, *row in (connection.execute(query, asked) if hits else ())}
    return [Exchange(hit, found.get((at, "before")), found.get((at, "after"))) for at, hit in enumerate(hits)]


def with_metadata(connection: Connection, space: str, hits: Sequence[Quoting]) -> list[Quoting]:
    latest = (max(hit.quotes, key=lambda quote: quote.sent_at, default=None) for hit in hits)
    sources = [ids.message_source(space, quote.chat, quote.message_id) if quote else "" for quote in latest]
    query = """SELECT (SELECT metadata FROM messages WHERE space = %s AND source = s.source)
               FROM unnest(%s::text[]) WITH ORDINALITY AS s (source, place) ORDER BY place"""
    found = column(connection, query, space, sources) if hits else []
    return [hit.model_copy(update={"metadata": metadata}) for hit, metadata in zip(hits, found, strict=True)]


def sources_with(connection: Connection, space: str, filters: Filters, sources: Collection[str]) -> Collection[str]:
    """Those of these sources that have the metadata asked for."""
    if not (filters.metadata and sources):
        return sources
    query = "SELECT source FROM messages WHERE space = %s AND source = ANY (%s) AND metadata @> %s"
    return set(column(connection, query, space, list(sources), Jsonb(filters.metadata)))
