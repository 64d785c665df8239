"""Gives each waiting chat to one reader at a time, in an order that starves nobody."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from retold.projections.database import Connection, scalar
from retold.streams.extraction.queue import LIVE

LEASE_SECONDS = 8.0
"""How long a dead or frozen reader keeps a chat. A living one renews its leases."""


class Lease(NamedTuple):
    space: str
    run: str
    chat: str
    holder: str


@dataclass(frozen=True)
class Remit:
    """Which chats a reader may take."""

    extractor: str
    run: str = LIVE
    own: frozenset[tuple[str, str]] | None = None  # only these (space, chat), reserved or not
    spaces: frozenset[str] = frozenset()  # where a run other than the live one is read

    @property
    def parameters(self) -> dict[str, object]:
        spaces, chats = [space for space, _ in self.own or ()], [chat for _, chat in self.own or ()]
        return {"extractor": self.extractor, "run": self.run, "spaces": spaces or list(self.spaces), "chats": chats}

    @property
    def condition(self) -> str:
        """On a row `l` with a space, a run and a chat."""
        if self.own is not None:
            return (
                "l.run = %(run)s AND (l.space, l.chat) IN (SELECT * FROM unnest(%(spaces)b::text[], %(chats)b::text[]))"
            )
        if self.run != LIVE:
            return "l.run = %(run)s AND l.space = ANY (%(spaces)b::text[])"
        return """l.run = %(run)s AND NOT EXISTS (
            SELECT FROM reservations r
            WHERE r.space = l.space AND r.chat = l.chat AND (r.exclusive OR r.extractor <> %(extractor)s))"""


def take(connection: Connection, remit: Remit, chats: int, messages: int, window: int, wait: float) -> list[Lease]:
    """Leases up to so many chats, and no more once their windows hold so many messages.

    Chats with fresh messages go first. Then spaces take turns, and a space's chats take turns, short ones first.
    """
    query = f"""
        WITH ranked AS (
            SELECT space, run, chat, live, least(waiting, %(window)s) AS size,
                   holder IS NULL AND waiting < %(window)s AND since > now() - make_interval(secs => %(wait)s)
                       OR free_at > now() AS resting,
                   row_number() OVER (PARTITION BY space ORDER BY holder IS NULL, live DESC, waiting >= %(window)s,
                                      served_at NULLS FIRST, since DESC) AS turn,
                   max(served_at) OVER (PARTITION BY space) AS space_served_at,
                   count(*) OVER (PARTITION BY space) AS space_chats
            FROM leases l WHERE {remit.condition} AND waiting > 0
              -- Until fusion has applied an erasure, a prompt could still show what it erases.
              AND space NOT IN (SELECT space FROM erasures e LEFT JOIN fused f USING (space)
                                WHERE completed_at IS NULL AND e.seq > coalesce(f.through_seq, 0))
        ), first AS (
            SELECT *, sum(size) OVER (ORDER BY live DESC, turn, space_served_at NULLS FIRST, space_chats
                                      ROWS UNBOUNDED PRECEDING) - size AS before
            FROM ranked WHERE NOT resting ORDER BY before LIMIT %(count)s
        ), free AS (
            SELECT space, run, chat FROM leases JOIN first USING (space, run, chat)
            WHERE before < %(messages)s AND free_at <= now() FOR UPDATE OF leases SKIP LOCKED
        )
        UPDATE leases l SET holder = %(holder)s, free_at = now() + make_interval(secs => {LEASE_SECONDS}),
            served_at = now()
        FROM free WHERE (l.space, l.run, l.chat) = (free.space, free.run, free.chat)
        RETURNING l.space, l.run, l.chat, l.holder"""
    limits = {"count": chats, "messages": messages, "window": window, "wait": wait, "holder": secrets.token_hex(8)}
    return [Lease(*row) for row in connection.execute(query, remit.parameters | limits)]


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


def release(connection: Connection, leases: Collection[Lease], rest: float = 0) -> None:
    """Frees the chats, after `rest` seconds, and forgets those with nothing left. Their spaces must be locked."""
    left = "FROM queue q WHERE (q.space, q.run, q.chat) = (l.space, l.run, l.chat)"
    connection.execute(f"DELETE FROM leases l WHERE {_MINE} AND NOT EXISTS (SELECT {left} OFFSET 0)", _columns(leases))
    connection.execute(
        f"""UPDATE leases l SET holder = NULL, free_at = now() + make_interval(secs => %(rest)s),
                waiting = (SELECT count(*) FROM (SELECT {left} AND window_id IS NULL LIMIT 1000) some_of_them)
            WHERE {_MINE}""",
        _columns(leases) | {"rest": rest},
    )


def waiting(connection: Connection, remit: Remit, noted_by: object = "infinity") -> int:
    query = f"SELECT count(*) FROM queue l WHERE {remit.condition} AND noted_at <= %(by)s::timestamptz"
    row = connection.execute(query, remit.parameters | {"by": noted_by}).fetchone()
    return int(row[0]) if row else 0


def any_held(connection: Connection, remit: Remit) -> bool:
    query = f"SELECT FROM leases l WHERE {remit.condition} AND holder IS NOT NULL LIMIT 1"
    return bool(connection.execute(query, remit.parameters).rowcount)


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
