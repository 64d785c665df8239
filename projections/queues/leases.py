"""Gives each waiting chat to one reader at a time, in an order that starves none."""

import secrets
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from retold.projections.db.database import Connection, scalar
from retold.projections.queues.message_queue import LIVE
from retold.projections.queues.promoted import PROMOTED

LEASE_SECONDS = 8.0
"""How long a dead or frozen reader keeps a chat. A living one renews its leases."""


class Lease(NamedTuple):
    space: str
    run: str
    chat: str
    holder: str


@dataclass(frozen=True)
class ExtractionScope:
    """Which chats a reader may take."""

    extractor: str
    run: str = LIVE
    own: frozenset[tuple[str, str]] | None = None  # only these (space, chat), reserved or not
    spaces: frozenset[str] = frozenset()  # where a run other than the live one is read
    others: frozenset[str] = frozenset()  # for one who waits: the extractors of the workers
    promoted_only: bool = False  # leaves the spaces that take any extractor to others


def parameters_of(scope: ExtractionScope) -> dict[str, object]:
    spaces, chats = [space for space, _ in scope.own or ()], [chat for _, chat in scope.own or ()]
    reader = {"extractor": scope.extractor, "able": [scope.extractor, *scope.others], "run": scope.run}
    return reader | {"spaces": spaces or list(scope.spaces), "chats": chats}


def in_scope(scope: ExtractionScope) -> str:
    """A condition on a row `l` with a space, a run and a chat, for this package's queries."""
    if scope.run != LIVE:
        return "l.run = %(run)s AND l.space = ANY (%(spaces)b::text[])"
    live = f"SELECT space FROM {PROMOTED} live WHERE extractor"
    if scope.promoted_only:
        fitting = f"l.space IN ({live} = %(extractor)s)"
    else:
        fitting = f"l.space NOT IN ({live} <> ALL (%(able)s::text[]))"
    if scope.own is not None:
        own = "SELECT * FROM unnest(%(spaces)b::text[], %(chats)b::text[])"
        return f"l.run = %(run)s AND {fitting} AND (l.space, l.chat) IN ({own})"
    # A reservation for an extractor that may not read the space would keep its chats unread for good.
    return f"""l.run = %(run)s AND {fitting} AND NOT EXISTS (
        SELECT FROM reservations r
        WHERE r.space = l.space AND r.chat = l.chat AND (r.exclusive OR r.extractor <> %(extractor)s)
          AND r.space NOT IN ({live} <> r.extractor))"""


LONG_BACKLOG = 500
_RANKING_SECONDS = 1.0
_SPARE = 64  # further chats to try, since other readers have the same ranking

# Until fusion has applied an erasure, a prompt could still show what it erases.
NOT_ERASING = """l.space NOT IN (SELECT space FROM erasures e LEFT JOIN fused f USING (space)
                                 WHERE completed_at IS NULL AND e.seq > coalesce(f.through_seq, 0))"""
_READABLE = f"waiting > 0 AND {NOT_ERASING}"


@dataclass
class Scheduler:
    """Chats with fresh messages go first. Then spaces take turns, and a space's chats take turns, short ones first.

    That takes sorting every waiting chat, so a long ranking is kept for a second. A chat that has less than a
    `window` of messages is left to fill for `wait` seconds.
    """

    scope: ExtractionScope
    window: int
    wait: float = 0
    _ranking: list[tuple[str, str]] = field(default_factory=list)
    _stale_at: float = 0

    def take(self, connection: Connection, chats: int, messages: int) -> list[Lease]:
        """Leases up to so many chats, and no more once their windows hold so many messages."""
        if not self._ranking or time.monotonic() > self._stale_at:
            self._ranking = self._rank(connection, max(chats, LONG_BACKLOG))
            self._stale_at = time.monotonic() + _RANKING_SECONDS if len(self._ranking) >= LONG_BACKLOG else 0
        first = self._ranking[: chats + _SPARE]
        taken = self._lease(connection, first, chats, messages) if first else {}
        del self._ranking[: max(taken, default=len(first))]
        return [taken[place] for place in sorted(taken)]

    def _rank(self, connection: Connection, chats: int) -> list[tuple[str, str]]:
        query = f"""
            SELECT space, chat FROM (
                SELECT space, chat, live,
                       holder IS NULL AND waiting < %(window)s AND since > now() - make_interval(secs => %(wait)s)
                           OR free_at > now() AS not_ready,
                       row_number() OVER (PARTITION BY space ORDER BY holder IS NULL, live DESC, waiting >= %(window)s,
                                          served_at NULLS FIRST, since DESC) AS turn,
                       max(served_at) OVER (PARTITION BY space) AS space_served_at,
                       count(*) OVER (PARTITION BY space) AS space_chats
                FROM leases l WHERE {in_scope(self.scope)} AND {_READABLE}) ranked
            WHERE NOT not_ready ORDER BY live DESC, turn, space_served_at NULLS FIRST, space_chats LIMIT %(count)s"""
        limits = {"count": chats, "window": self.window, "wait": self.wait}
        return connection.execute(query, parameters_of(self.scope) | limits).fetchall()

    def _lease(
        self, connection: Connection, ranking: list[tuple[str, str]], chats: int, messages: int
    ) -> dict[int, Lease]:
        """The first that are still free, by their places in the ranking."""
        query = f"""
            WITH free AS MATERIALIZED (
                SELECT place, l.* FROM unnest(%(ranked_spaces)b::text[], %(ranked_chats)b::text[])
                    WITH ORDINALITY AS s (space, chat, place),
                LATERAL (SELECT space, run, chat, least(waiting, %(window)s) AS size FROM leases l
                         WHERE l.space = s.space AND l.chat = s.chat AND {in_scope(self.scope)} AND {_READABLE}
                         AND free_at <= now() FOR UPDATE OF l SKIP LOCKED) l
                LIMIT %(count)s
            )
            UPDATE leases l SET holder = %(holder)s, free_at = now() + make_interval(secs => {LEASE_SECONDS}),
                served_at = now()
            FROM (SELECT *, sum(size) OVER (ORDER BY place) - size AS before FROM free) free
            WHERE (l.space, l.run, l.chat) = (free.space, free.run, free.chat) AND before < %(messages)s
            RETURNING place, l.space, l.run, l.chat, l.holder"""
        asked = {"ranked_spaces": [space for space, _ in ranking], "ranked_chats": [chat for _, chat in ranking]}
        limits = {"count": chats, "messages": messages, "window": self.window, "holder": secrets.token_hex(8)}
        return {
            place: Lease(*row) for place, *row in connection.execute(query, parameters_of(self.scope) | asked | limits)
        }


def take_one(connection: Connection, space: str, run: str, chat: str) -> Lease | None:
    query = f"""UPDATE leases SET holder = %s, free_at = now() + make_interval(secs => {LEASE_SECONDS})
                WHERE space = %s AND run = %s AND chat = %s AND free_at <= now() RETURNING space, run, chat, holder"""
    row = connection.execute(query, (secrets.token_hex(8), space, run, chat)).fetchone()
    return Lease(*row) if row else None


_MINE = """(space, run, chat, holder) IN (
    SELECT * FROM unnest(%(space)b::text[], %(run)b::text[], %(chat)b::text[], %(holder)b::text[]))"""


def _columns(leases: Collection[Lease]) -> dict[str, object]:
    return {name: [getattr(lease, name) for lease in leases] for name in Lease._fields}


def renew(connection: Connection, leases: Collection[Lease]) -> None:
    query = f"""UPDATE leases SET free_at = now() + make_interval(secs => {LEASE_SECONDS})
                WHERE ctid IN (SELECT ctid FROM leases WHERE {_MINE} FOR UPDATE SKIP LOCKED)"""
    connection.execute(query, _columns(leases))


def still_held(connection: Connection, leases: Collection[Lease]) -> set[Lease]:
    """Locks them until the commit: this is what fences a reader that was replaced."""
    query = f"SELECT space, run, chat, holder FROM leases WHERE {_MINE} ORDER BY 1, 2, 3 FOR UPDATE"
    return {Lease(*row) for row in connection.execute(query, _columns(leases))}


def release(connection: Connection, leases: Collection[Lease], delay: float = 0) -> None:
    """Frees the chats, after `delay` seconds, and forgets those with nothing left. Their spaces must be locked."""
    left = "FROM queue q WHERE (q.space, q.run, q.chat) = (l.space, l.run, l.chat)"
    connection.execute(f"DELETE FROM leases l WHERE {_MINE} AND NOT EXISTS (SELECT {left} OFFSET 0)", _columns(leases))
    connection.execute(
        f"""UPDATE leases l SET holder = NULL, free_at = now() + make_interval(secs => %(delay)s),
                waiting = (SELECT count(*) FROM (SELECT {left} AND window_id IS NULL LIMIT 1000) some_of_them)
            WHERE {_MINE}""",
        _columns(leases) | {"delay": delay},
    )


def waiting(connection: Connection, scope: ExtractionScope, queued_by: object = "infinity") -> int:
    query = f"SELECT count(*) FROM queue l WHERE {in_scope(scope)} AND noted_at <= %(by)s::timestamptz"
    row = connection.execute(query, parameters_of(scope) | {"by": queued_by}).fetchone()
    return int(row[0]) if row else 0


def any_held(connection: Connection, scope: ExtractionScope) -> bool:
    query = f"SELECT FROM leases l WHERE {in_scope(scope)} AND holder IS NOT NULL LIMIT 1"
    return bool(connection.execute(query, parameters_of(scope)).rowcount)


def reserve(connection: Connection, chats: Sequence[tuple[str, str]], extractor: str | None, exclusive: bool) -> None:
    """Keeps chats for one extractor, or with `exclusive` for one command, until they are read. None frees them."""
    columns = [space for space, _ in chats], [chat for _, chat in chats]
    named = "SELECT * FROM unnest(%b::text[], %b::text[])"
    if extractor:
        connection.execute(
            f"""INSERT INTO reservations SELECT *, %s, %s FROM ({named}) chats ON CONFLICT (space, chat)
                DO UPDATE SET extractor = excluded.extractor, exclusive = excluded.exclusive""",
            (extractor, exclusive, *columns),
        )
    elif scalar(connection, "SELECT EXISTS (SELECT FROM reservations)"):
        connection.execute(f"DELETE FROM reservations WHERE (space, chat) IN ({named})", columns)


def unreserve_finished(connection: Connection, chats: Sequence[tuple[str, str]]) -> None:
    unread = set(connection.execute("SELECT space, chat FROM leases WHERE run = %s", (LIVE,))) if chats else set()
    reserve(connection, [chat for chat in chats if chat not in unread], None, False)
