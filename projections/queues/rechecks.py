"""The messages whose items may be wrong, because something said before them was read after them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from retold.agents.memory import OPENINGS
from retold.projections.claims.item_claims import STANDS
from retold.projections.claims.projection import RECHECK_IS_DUE
from retold.projections.db.database import Connection, arrays, column, scalar
from retold.projections.facts.fusion_state import ITEM_TYPES
from retold.projections.queues.leases import LEASE_SECONDS, NOT_ERASING
from retold.schemas.claims import Claim

_BACKLOG = 200  # messages


class Due(NamedTuple):
    space: str
    run: str
    outdated_seq: int


class Candidate(NamedTuple):
    """A message that the local extractor read with earlier items in view. They sort in the order to read them."""

    sent_at: datetime
    chat: str
    seq: int
    source: str
    sender_id: str
    revision: int


class Standing(NamedTuple):
    """What is logged of a message, as of the `seq` of its last claim."""

    seq: int
    claims: list[Claim]


def due(connection: Connection, spaces: Collection[str] | None, *, after_backlog: bool = False) -> list[Due]:
    """Among these spaces, or all. While a backlog is being read, each of its windows would outdate them again."""
    backlog = f"""SELECT FROM leases q WHERE (q.space, q.run) IN ((l.space, ''), (l.space, l.run))
                  HAVING sum(waiting) >= {_BACKLOG}
                  AND max(served_at) > now() - make_interval(secs => {LEASE_SECONDS})"""
    query = f"""SELECT space, run, outdated_seq FROM rechecks l
                WHERE {RECHECK_IS_DUE} AND (%(spaces)s::text[] IS NULL OR space = ANY (%(spaces)s)) AND {NOT_ERASING}
                AND NOT (%(after_backlog)s AND EXISTS ({backlog}))"""
    asked = {"spaces": None if spaces is None else list(spaces), "after_backlog": after_backlog}
    return [Due(*row) for row in connection.execute(query, asked)]


def is_checked(connection: Connection, work: Due) -> bool:
    """By another process, or because the space was erased."""
    query = "SELECT true FROM rechecks WHERE space = %s AND run = %s AND coalesce(checked_seq, 0) < %s"
    return not scalar(connection, query, work.space, work.run, work.outdated_seq)


def outdated(connection: Connection, work: Due) -> list[str]:
    """All by now."""
    query = """SELECT o.source FROM rechecks r, LATERAL (
                   SELECT source FROM outdated WHERE space = r.space AND run = r.run
                   AND seq > coalesce(r.checked_seq, 0) OFFSET 0) o
               WHERE r.space = %s AND r.run = %s"""
    return column(connection, query, work.space, work.run)


def spaces_outdated_by(connection: Connection, messages: Sequence[tuple[str, str]]) -> set[str]:
    """Where one of these, each a space and a source, waits to be checked, and no backlog is being read."""
    query = f"""SELECT DISTINCT s.space FROM unnest(%b::text[], %b::text[]) AS s (space, source),
                LATERAL (SELECT * FROM rechecks WHERE space = s.space AND {RECHECK_IS_DUE} OFFSET 0) r,
                LATERAL (SELECT FROM outdated WHERE (space, run, source) = (r.space, r.run, s.source)
                         AND seq > coalesce(r.checked_seq, 0) OFFSET 0) o"""
    spaces = column(connection, query, *arrays(messages))
    return {work.space for work in due(connection, spaces, after_backlog=True)} if spaces else set()


def gave_items(connection: Connection, space: str, source: str) -> bool:
    """When the local extractor read it."""
    query = """SELECT true FROM claims JOIN readings USING (space, source, run)
               WHERE space = %s AND source = %s AND item_group IS NOT NULL AND extractor = 'local' LIMIT 1"""
    return bool(scalar(connection, query, space, source))


def readers(connection: Connection, space: str) -> set[str]:
    """Those who have a window of the space in hand."""
    query = "SELECT holder FROM leases WHERE space = %s AND holder IS NOT NULL AND free_at > now()"
    return set(column(connection, query, space))


def last_erasure(connection: Connection, space: str) -> int | None:
    """Its `seq`. None while fusion has yet to apply it."""
    query = f"""SELECT coalesce((SELECT max(seq) FROM erasures WHERE space = l.space), 0)
                FROM (SELECT %s::text AS space) l WHERE {NOT_ERASING}"""
    seq: int | None = scalar(connection, query, space)
    return seq


_CANDIDATES = """
    SELECT m.sent_at, m.chat, m.seq, m.source, m.sender_id, m.revision FROM ({}) m, LATERAL (
        SELECT * FROM readings r WHERE (r.space, r.source, r.revision) = (m.space, m.source, m.revision)
        AND ARRAY[r.run] <@ %(runs)s::text[] AND read_seq IS NOT NULL
        ORDER BY array_position(%(runs)s::text[], r.run) LIMIT 1) r
    WHERE m.deleted_at IS NULL AND m.cleared IS NULL AND r.extractor = 'local' AND r.used_items IS NOT false"""
_THESE = """SELECT m.* FROM unnest(%(sources)b::text[]) AS s (source),
            LATERAL (SELECT * FROM messages WHERE space = %(space)s AND source = s.source OFFSET 0) m"""
_WITHIN = """SELECT m.* FROM unnest(%(values)b::text[], %(since)b::timestamptz[], %(until)b::timestamptz[])
             AS s (value, since, until), LATERAL (SELECT * FROM messages WHERE space = %(space)s AND {} = s.value
                                                  AND sent_at BETWEEN s.since AND s.until OFFSET 0) m"""


def candidates(connection: Connection, space: str, runs: Sequence[str], sources: Collection[str]) -> set[Candidate]:
    """Among these sources."""
    asked = {"space": space, "runs": list(runs), "sources": list(sources)}
    return {Candidate(*row) for row in connection.execute(_CANDIDATES.format(_THESE), asked)}


def _out_of_reach(scope: str) -> str:
    """When so many items have been opened that `o` can no longer be followed up."""
    return f"""coalesce((SELECT opened_at FROM claims c WHERE space = o.space AND predicate = o.predicate AND {scope}
                         AND opened_at > o.opened_at AND {STANDS}
                         ORDER BY opened_at OFFSET {OPENINGS - 1} LIMIT 1), '9999-12-31 00:00Z')"""


_REACH = f"""
    WITH touched AS (
        SELECT own.item_group, min((own.origin ->> 'said_at')::timestamptz) AS since
        FROM unnest(%(sources)b::text[]) AS s (source),
             LATERAL (SELECT * FROM claims WHERE space = %(space)s AND source = s.source OFFSET 0) own
        WHERE own.item_group IS NOT NULL GROUP BY 1)
    SELECT by, value, since, until FROM touched t,
        LATERAL (SELECT DISTINCT space, holder, chat, predicate, opened_at FROM claims
                 WHERE space = %(space)s AND item_group = t.item_group AND opened_at IS NOT NULL) o,
        LATERAL (VALUES ('sender_id', o.holder, {_out_of_reach("holder = o.holder")}),
                        ('chat', o.chat, {_out_of_reach("holder = o.holder AND chat = o.chat")})) r (by, value, until)
    WHERE value IS NOT NULL ORDER BY 1, 2, 3"""


def affected(connection: Connection, space: str, runs: Sequence[str], sources: Collection[str]) -> set[Candidate]:
    """Those that have an item within reach which some reading of these sources has opened or followed up."""
    asked = {"space": space, "runs": list(runs), "sources": list(sources)}
    periods: dict[str, list[tuple[str, datetime, datetime]]] = defaultdict(list)
    for by, value, since, until in connection.execute(_REACH, asked).fetchall():
        if (own := periods[by]) and own[-1][0] == value and since <= own[-1][2]:
            own[-1] = value, own[-1][1], max(own[-1][2], until)
        else:
            own.append((value, since, until))
    found: set[Candidate] = set()
    for by, own in periods.items():
        within = dict(zip(("values", "since", "until"), arrays(own), strict=True))
        rows = connection.execute(_CANDIDATES.format(_WITHIN.format(by)), asked | within)
        found.update(Candidate(*row) for row in rows)
    return found


# Another reading could lead a person's word astray, or bring back what they have removed.
_IS_RULED_ON = """
    c.type IN ('rejection', 'assignment', 'withdrawal') OR c.origin ->> 'reading' IS NOT NULL
    OR c.item_group IS NOT NULL AND (
        EXISTS (SELECT FROM tombstones WHERE space = c.space AND identity = c.item_group AND seq > c.seq OFFSET 0)
        OR EXISTS (SELECT FROM claims o WHERE o.space = c.space AND o.source = c.item_group
                   AND (o.type = 'rejection' OR o.origin ->> 'reading' IS NOT NULL) OFFSET 0)
        OR EXISTS (
            SELECT FROM claims o WHERE o.space = c.space AND o.item_group = c.item_group
            AND o.origin ->> 'kind' = 'manual' OFFSET 0))"""


def standing(connection: Connection, space: str, runs: Sequence[str], sources: Collection[str]) -> dict[str, Standing]:
    """Of those that may be read again."""
    query = f"""
        SELECT c.source, c.seq, {_IS_RULED_ON}, c.type, CASE WHEN {STANDS} THEN c.item::text END
        FROM unnest(%(sources)b::text[]) AS s (source),
             LATERAL (SELECT * FROM claims WHERE space = %(space)s AND source = s.source OFFSET 0) c
        ORDER BY c.seq, length(c.claim_id), c.claim_id"""
    found = {source: Standing(0, []) for source in sources}
    asked = {"space": space, "runs": list(runs), "sources": list(sources)}
    for source, seq, is_ruled_on, kind, body in connection.execute(query, asked):
        if is_ruled_on or source not in found:
            found.pop(source, None)
            continue
        claim = body and ITEM_TYPES[kind].model_validate_json(body)
        found[source] = Standing(seq, found[source].claims + ([claim] if isinstance(claim, Claim) else []))
    return found
