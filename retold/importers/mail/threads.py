"""Finds each email's thread, in whatever order and in however many parts a mailbox comes."""

import sqlite3

from retold.importers.earlier import Earlier
from retold.importers.records import fingerprint

_PREFIX = "mail:"
_ASKED_AT_ONCE = 50_000
# Where the parent is unknown, References still names the thread's first email.
_ABOVE = "CASE WHEN parent IN (SELECT id FROM links) OR parent IN (SELECT id FROM chats) THEN parent ELSE first END"


class Threads:
    """The links are in a temporary file, so that memory doesn't grow with the mailbox."""

    def __init__(self) -> None:
        self._links = sqlite3.connect("", check_same_thread=False)
        self._links.executescript(
            """CREATE TABLE links (id TEXT PRIMARY KEY, stamp TEXT, parent TEXT, first TEXT) WITHOUT ROWID;
               CREATE TABLE chats (id TEXT PRIMARY KEY, chat TEXT) WITHOUT ROWID;
               CREATE TABLE seen (id TEXT PRIMARY KEY) WITHOUT ROWID"""
        )

    def close(self) -> None:
        self._links.close()

    def add(self, own_id: str, stamp: str, ancestors: list[str]) -> None:
        first, parent = (ancestors[0], ancestors[-1]) if ancestors else (None, None)
        self._links.execute("INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)", (own_id, stamp, parent, first))

    def continue_stored(self, earlier: Earlier) -> None:
        """An earlier import may have seen more of a thread, or less, and so have named it after another email."""
        linked = self._links.execute(
            """SELECT id FROM links WHERE parent NOT NULL UNION SELECT parent FROM links WHERE parent NOT NULL
               UNION SELECT first FROM links WHERE first NOT NULL"""
        )
        while batch := linked.fetchmany(_ASKED_AT_ONCE):
            stored = earlier.chats_of(_PREFIX, [own_id for (own_id,) in batch])
            self._links.executemany("INSERT INTO chats VALUES (?, ?)", stored.items())
        self._links.execute(  # the emails above a stored one join its chat
            f"""INSERT OR IGNORE INTO chats WITH RECURSIVE up (id, chat) AS (
                    SELECT id, chat FROM chats
                    UNION SELECT {_ABOVE}, chat FROM up JOIN links USING (id) WHERE parent NOT NULL
                ) SELECT * FROM up"""
        )

    def chat_of(self, own_id: str) -> str:
        path = {own_id: None}
        while not (chat := self._one("SELECT chat FROM chats WHERE id = ?", own_id)):
            above = self._one(f"SELECT {_ABOVE} FROM links WHERE id = ?", own_id)
            if not above or above in path:
                chat = _PREFIX + fingerprint(own_id)
                break
            path[own_id := above] = None
        self._links.executemany("INSERT OR IGNORE INTO chats VALUES (?, ?)", ((one, chat) for one in path))
        return chat

    def unique_id(self, own_id: str, stamp: str) -> str | None:
        """None for a second copy, as in Sent and Inbox. Another email under the same Message-ID gets a suffix."""
        if self._one("SELECT stamp FROM links WHERE id = ?", own_id) != stamp:
            own_id = f"{own_id}-{stamp}"
        return own_id if self._links.execute("INSERT OR IGNORE INTO seen VALUES (?)", (own_id,)).rowcount else None

    def _one(self, query: str, own_id: str) -> str | None:
        row = self._links.execute(query, (own_id,)).fetchone()
        return row[0] if row else None
