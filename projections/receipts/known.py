"""Which events have come in before, and which were erased."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from retold.projections.db.database import Connection, arrays, scalar
from retold.schemas.events.payload import Payload


def receipt_content(connection: Connection, space: str, identity: str, key: str) -> str | None:
    query = "SELECT content FROM receipts WHERE (space, identity, key) = (%s, %s, %s)"
    content: str | None = scalar(connection, query, space, identity, key)
    return content


class KnownEvents:
    """Holds what is known of the payloads that were loaded. Their spaces must be locked while it is in use."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.receipts: dict[tuple[str, str], str] = {}  # the content, by identity and key
        self._tombstones: set[str] = set()
        self._blocked_until: dict[str, datetime] = {}

    def load(self, payloads: Sequence[tuple[str, Payload]]) -> None:
        def rows(table: str, columns: str, asked: set[tuple[str, str]]) -> list[tuple[Any, ...]]:
            query = f"""SELECT found.* FROM unnest(%b::text[], %b::text[]) AS s (space, identity), LATERAL (
                SELECT {columns} FROM {table} WHERE space = s.space AND identity = s.identity OFFSET 0) found"""
            return self._connection.execute(query, arrays(asked)).fetchall() if asked else []

        identities = {(space, key) for space, data in payloads for key in data.subjects(space)}
        for identity, key, content in rows("receipts", "identity, key, content", identities):
            self.receipts[identity, key] = content
        spaces = list({space for space, _ in payloads})
        if spaces and self._connection.execute("SELECT FROM erasures WHERE space = ANY (%b)", (spaces,)).rowcount:
            self._tombstones.update(identity for (identity,) in rows("tombstones", "identity", identities))
            keys = {(space, key) for space, data in payloads for key in data.blocklist_keys(space)[0]}
            self._blocked_until.update(rows("blocklist", "identity, until", keys))

    def is_erased(self, space: str, data: Payload) -> bool:
        if self._tombstones and not self._tombstones.isdisjoint(data.subjects(space)):
            return True
        keys, time = data.blocklist_keys(space) if self._blocked_until else ((), None)
        return time is not None and any(time <= until for key in keys if (until := self._blocked_until.get(key)))
