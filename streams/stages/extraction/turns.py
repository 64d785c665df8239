"""The order in which waiting chats are read, which starves nobody."""

import secrets
import time
from dataclasses import dataclass, field

from retold.projections.db.database import Connection
from retold.streams.stages.extraction.leases import LEASE_SECONDS, ExtractionScope, Lease

LONG_LINE = 500
_LINE_SECONDS = 1.0
_SPARE = 64  # further chats to try, since other readers stand in the same line

# Until fusion has applied an erasure, a prompt could still show what it erases.
_READABLE = """waiting > 0 AND l.space NOT IN (SELECT space FROM erasures e LEFT JOIN fused f USING (space)
                                               WHERE completed_at IS NULL AND e.seq > coalesce(f.through_seq, 0))"""


@dataclass
class Turns:
    """Chats with fresh messages go first. Then spaces take turns, and a space's chats take turns, short ones first.

    That takes sorting every waiting chat, so a long line is kept for a second. A chat that has less than a
    `window` of messages is left to fill for `wait` seconds.
    """

    scope: ExtractionScope
    window: int
    wait: float = 0
    _line: list[tuple[str, str]] = field(default_factory=list)
    _stale_at: float = 0

    def take(self, connection: Connection, chats: int, messages: int) -> list[Lease]:
        """Leases up to so many chats, and no more once their windows hold so many messages."""
        if not self._line or time.monotonic() > self._stale_at:
            self._line = self._line_up(connection, max(chats, LONG_LINE))
            self._stale_at = time.monotonic() + _LINE_SECONDS if len(self._line) >= LONG_LINE else 0
        first = self._line[: chats + _SPARE]
        taken = self._lease(connection, first, chats, messages) if first else {}
        del self._line[: max(taken, default=len(first))]
        return [taken[place] for place in sorted(taken)]

    def _line_up(self, connection: Connection, chats: int) -> list[tuple[str, str]]:
        query = f"""
            SELECT space, chat FROM (
                SELECT space, chat, live,
                       holder IS NULL AND waiting < %(window)s AND since > now() - make_interval(secs => %(wait)s)
                           OR free_at > now() AS resting,
                       row_number() OVER (PARTITION BY space ORDER BY holder IS NULL, live DESC, waiting >= %(window)s,
                                          served_at NULLS FIRST, since DESC) AS turn,
                       max(served_at) OVER (PARTITION BY space) AS space_served_at,
                       count(*) OVER (PARTITION BY space) AS space_chats
                FROM leases l WHERE {self.scope.condition} AND {_READABLE}) ranked
            WHERE NOT resting ORDER BY live DESC, turn, space_served_at NULLS FIRST, space_chats LIMIT %(count)s"""
        limits = {"count": chats, "window": self.window, "wait": self.wait}
        return connection.execute(query, self.scope.parameters | limits).fetchall()

    def _lease(
        self, connection: Connection, line: list[tuple[str, str]], chats: int, messages: int
    ) -> dict[int, Lease]:
        """The first that are still free, by their places in the line."""
        query = f"""
            WITH free AS MATERIALIZED (
                SELECT place, l.* FROM unnest(%(line_spaces)b::text[], %(line_chats)b::text[])
                    WITH ORDINALITY AS s (space, chat, place),
                LATERAL (SELECT space, run, chat, least(waiting, %(window)s) AS size FROM leases l
                         WHERE l.space = s.space AND l.chat = s.chat AND {self.scope.condition} AND {_READABLE}
                         AND free_at <= now() FOR UPDATE OF l SKIP LOCKED) l
                LIMIT %(count)s
            )
            UPDATE leases l SET holder = %(holder)s, free_at = now() + make_interval(secs => {LEASE_SECONDS}),
                served_at = now()
            FROM (SELECT *, sum(size) OVER (ORDER BY place) - size AS before FROM free) free
            WHERE (l.space, l.run, l.chat) = (free.space, free.run, free.chat) AND before < %(messages)s
            RETURNING place, l.space, l.run, l.chat, l.holder"""
        asked = {"line_spaces": [space for space, _ in line], "line_chats": [chat for _, chat in line]}
        limits = {"count": chats, "messages": messages, "window": self.window, "holder": secrets.token_hex(8)}
        return {place: Lease(*row) for place, *row in connection.execute(query, self.scope.parameters | asked | limits)}
