"""Answers the importers' questions about what one space already holds."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from typing import TypeVar

from retold.importers.earlier import Earlier, Overlap, Stored
from retold.projections.db.database import Database
from retold.projections.messages import earlier
from retold.schemas import ids
from retold.schemas.storable import storable

_Key = TypeVar("_Key")


class StoredEarlier(Earlier):
    def __init__(self, database: Database, space: str) -> None:
        self._database, self._space = database, space

    def messages(self, keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], Stored]:
        sources = [ids.message_source(self._space, storable(chat), storable(own)) for chat, own in keys]
        with self._database.connection() as connection:
            return {(chat, row[0]): Stored(*row) for chat, row in earlier.by_source(connection, self._space, sources)}

    def stamped(self, chat: str, first: datetime, last: datetime, stamps: Sequence[str]) -> list[Stored]:
        with self._database.connection() as connection:
            rows = earlier.stamped(connection, self._space, storable(chat), (first, last), stamps)
            return [Stored(*row) for row in rows]

    def last(self, chat: str) -> tuple[datetime | None, datetime | None]:
        with self._database.connection() as connection:
            return earlier.last(connection, self._space, storable(chat))

    def has_had(self, chat: str, message_id: str, text: str) -> bool:
        source = ids.message_source(self._space, storable(chat), message_id)
        with self._database.connection() as connection:
            return ids.digest(self._space, storable(text)) in earlier.contents(connection, self._space, source)

    def overlaps(self, chat_prefix: str, ids: Sequence[str]) -> list[Overlap]:
        with self._database.connection() as connection:
            return [Overlap(*row) for row in earlier.overlaps(connection, self._space, chat_prefix, ids)]

    def chats_of(self, chat_prefix: str, ids: Sequence[str]) -> dict[str, str]:
        with self._database.connection() as connection:
            return earlier.chats_of(connection, self._space, chat_prefix, ids)

    def erased_messages(self, keys: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        return self._erased({ids.message_source(self._space, *map(storable, key)): key for key in keys})

    def has_erasures(self) -> bool:
        with self._database.connection() as connection:
            return earlier.has_erasures(connection, self._space)

    def erased_texts(self, chat: str, keys: Sequence[tuple[str, str]]) -> set[tuple[str, str]]:
        chat_id, content = ids.chat_id(self._space, storable(chat)), partial(ids.digest, self._space)
        return self._erased(
            {ids.edit_fingerprint(chat_id, at, content(storable(text))): (at, text) for at, text in keys}
        )

    def erased_moments(self, chat: str, keys: Sequence[tuple[str, str, bool]]) -> set[tuple[str, str, bool]]:
        chat_id = ids.chat_id(self._space, storable(chat))
        return self._erased({ids.moment_fingerprint(chat_id, key[0], storable(key[1]), key[2]): key for key in keys})

    def erased_statements(self, statement_ids: Sequence[str]) -> set[str]:
        return self._erased({ids.statement_source(self._space, own): own for own in statement_ids})

    def _erased(self, by_hash: Mapping[str, _Key]) -> set[_Key]:
        with self._database.connection() as connection:
            return {by_hash[found] for found in earlier.erased(connection, self._space, list(by_hash))}

    def statements(self, statement_ids: Sequence[str]) -> set[str]:
        by_source = {ids.statement_source(self._space, statement_id): statement_id for statement_id in statement_ids}
        with self._database.connection() as connection:
            return {by_source[source] for source in earlier.stated(connection, self._space, list(by_source))}
