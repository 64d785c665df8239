"""Answers the importers' questions about what one space already holds."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, LiteralString

from retold.importers.earlier import Earlier, Overlap, Stored
from retold.projections.db.database import Database
from retold.schemas import ids
from retold.schemas.storable import storable

_STORED = "message_id, sender ->> 'id', text, edited_at"


class StoredEarlier(Earlier):
    def __init__(self, database: Database, space: str) -> None:
        self._database, self._space = database, space

    def _rows(self, query: LiteralString, **parameters: object) -> list[tuple[Any, ...]]:
        with self._database.connection() as connection:
            return connection.execute(query, parameters | {"space": self._space}).fetchall()

    def messages(self, keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Stored]:
        query = f"""SELECT found.* FROM unnest(%(sources)s::text[]) AS s (source), LATERAL (
            SELECT chat, {_STORED} FROM messages
            WHERE space = %(space)s AND source = s.source AND text IS NOT NULL OFFSET 0) found"""
        sources = [ids.message_source(self._space, storable(chat), storable(own)) for chat, own in keys]
        return {(chat, row[0]): Stored(*row) for chat, *row in self._rows(query, sources=sources)}

    def around(self, chat: str, time: datetime, id_prefix: str) -> list[Stored]:
        query = f"""SELECT {_STORED} FROM messages WHERE space = %(space)s AND chat = %(chat)s AND text IS NOT NULL
            AND sent_at BETWEEN %(time)s - interval '1 day' AND %(time)s + interval '1 day'
            AND starts_with(message_id, %(prefix)s) ORDER BY seq"""
        return [Stored(*row) for row in self._rows(query, chat=storable(chat), time=time, prefix=id_prefix)]

    def overlaps(self, chat_prefix: str, ids: Sequence[str]) -> list[Overlap]:
        query = """SELECT chat, min(message_id COLLATE "C"), max(message_id COLLATE "C"),
                          count(*) FILTER (WHERE message_id IN (SELECT unnest(%(ids)s::text[])))
                   FROM messages WHERE space = %(space)s AND starts_with(chat, %(prefix)s) GROUP BY chat"""
        return [Overlap(*row) for row in self._rows(query, ids=list(ids), prefix=chat_prefix)]

    def statements(self, statement_ids: Sequence[str]) -> set[str]:
        query = (
            "SELECT identity FROM receipts WHERE space = %(space)s AND identity = ANY (%(sources)s) AND key = 'fact'"
        )
        by_source = {ids.statement_source(self._space, each): each for each in statement_ids}
        return {by_source[source] for (source,) in self._rows(query, sources=list(by_source))}
