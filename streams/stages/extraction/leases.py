"""Gives each waiting chat to one reader at a time."""

import secrets
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from retold.projections.db.database import Connection, scalar
from retold.streams.stages.extraction.promoted import PROMOTED
from retold.streams.stages.extraction.queue import LIVE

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

    @property
    def parameters(self) -> dict[str, object]:
        spaces, chats = [space for space, _ in self.own or ()], [chat for _, chat in self.own or ()]
        reader = {"extractor": self.extractor, "able": [self.extractor, *self.others], "run": self.run}
        return reader | {"spaces": spaces or list(self.spaces), "chats": chats}

    @property
    def condition(self) -> str:
        """On a row `l` with a space, a run and a chat."""
        if self.run != LIVE:
            return "l.run = %(run)s AND l.space = ANY (%(spaces)b::text[])"
        live = f"SELECT space FROM {PROMOTED} live WHERE extractor"
        if self.promoted_only:
            fitting = f"l.space IN ({live} = %(extractor)s)"
        else:
            fitting = f"l.space NOT IN ({live} <> ALL (%(able)s::text[]))"
        if self.own is not None:
            own = "SELECT * FROM unnest(%(spaces)b::text[], %(chats)b::text[])"
            return f"l.run = %(run)s AND {fitting} AND (l.space, l.chat) IN ({own})"
        # A reservation for an extractor that may not read the space would keep its chats unread for good.
        return f"""l.run = %(run)s AND {fitting} AND NOT EXISTS (
            SELECT FROM reservations r
            WHERE r.space = l.space AND r.chat = l.chat AND (r.exclusive OR r.extractor <> %(extractor)s)
              AND r.space NOT IN ({live} <> r.extractor))"""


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


def waiting(connection: Connection, scope: ExtractionScope, noted_by: object = "infinity") -> int:
    query = f"SELECT count(*) FROM queue l WHERE {scope.condition} AND noted_at <= %(by)s::timestamptz"
    row = connection.execute(query, scope.parameters | {"by": noted_by}).fetchone()
    return int(row[0]) if row else 0


def any_held(connection: Connection, scope: ExtractionScope) -> bool:
    query = f"SELECT FROM leases l WHERE {scope.condition} AND holder IS NOT NULL LIMIT 1"
    return bool(connection.execute(query, scope.parameters).rowcount)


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
