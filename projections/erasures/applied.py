"""Reads back what erasures have taken, and takes it from events and from rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

import orjson
from sqlalchemy import Table

from retold.agents.redaction import Cut, Redaction, Wipe
from retold.projections.db.database import Connection, arrays, column, pages, scalar
from retold.schemas.events.envelope import Event

Row = dict[str, Any]

STILL_ERASED = """(d.kind IS NULL OR d.kind = 'reusable' AND NOT EXISTS (
                      SELECT FROM receipts r WHERE (r.space, r.identity) = (d.space, d.identity) OFFSET 0))"""
"""On a row `d` of `tombstones`: nothing new has taken the id since."""
STANDING_CUT = """NOT EXISTS (SELECT FROM tombstones d WHERE (d.space, d.identity) = (c.space, c.subject)
                              AND d.kind = 'reusable' AND d.seq > c.seq OFFSET 0)"""
"""On a row `c` of `cuts`: its message has not been erased since, and so cannot be another under the same id."""


class Redactions:
    """What the erasures that fusion has applied leave of events. Until then it needs the claims, to find their rows.

    Each space is read once, but for its cuts, of which retention makes one a message.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._spaces: dict[str, tuple[int, Redaction] | None] = {}

    def load(self, spaces: Collection[str] | None = None) -> None:
        """These spaces, or all, as they are now."""
        query = """SELECT space, through_seq FROM fused f WHERE coalesce(space = ANY (%s::text[]), true)
                   AND EXISTS (SELECT FROM erasures WHERE space = f.space)"""
        self._spaces |= dict.fromkeys(spaces or ())
        for space, fused in self._connection.execute(query, (None if spaces is None else list(spaces),)).fetchall():
            self._spaces[space] = fused, _redaction(self._connection, space, fused)

    def left_of(self, events: Sequence[Event]) -> list[Event]:
        """Of the spaces that are loaded. An event from which nothing is taken is returned itself."""
        erased = {event.space: known for event in events if (known := self._spaces.get(event.space))}
        asked = {(e.space, key) for e in events if e.space in erased for key in e.data.subjects(e.space)[:1]}
        query = f"""SELECT c.space, c.subject, seq, through, blanks, chain
                    FROM unnest(%b::text[], %b::text[]) AS s (space, subject),
                         LATERAL (SELECT * FROM cuts WHERE (space, subject) = (s.space, s.subject) OFFSET 0) c
                    WHERE {STANDING_CUT} ORDER BY seq"""
        cuts = defaultdict[str, list[Cut]](list)
        for space, subject, seq, *cut in self._connection.execute(query, arrays(asked)) if asked else ():
            if seq <= erased[space][0]:
                cuts[subject].append(Cut(*cut))
        redactions = {space: replace(redaction, cuts=cuts) for space, (_, redaction) in erased.items()}
        return [redactions[event.space].apply(event) if event.space in erased else event for event in events]


def left_of(connection: Connection, events: Sequence[Event]) -> list[Event]:
    redactions = Redactions(connection)
    redactions.load({event.space for event in events})
    return redactions.left_of(events)


def _redaction(connection: Connection, space: str, fused: int) -> Redaction:
    tombstones = """SELECT identity, CASE WHEN bool_and(kind IS NOT NULL) THEN max(requested_at) END
                    FROM tombstones WHERE space = %s AND seq <= %s GROUP BY identity"""
    rows = "SELECT row_id, max(version) FROM erased_rows WHERE space = %s GROUP BY row_id"
    last = """SELECT seq, version, requested_at FROM erasures
              WHERE space = %s AND seq <= %s AND target = 'space' ORDER BY seq DESC LIMIT 1"""
    wipe = connection.execute(last, (space, fused)).fetchone()
    erased = dict[str, int](connection.execute(rows, (space,)).fetchall())
    restated = "SELECT entity_id FROM entities WHERE space = %s AND entity_id = ANY (%b::text[])"
    return Redaction(
        dict(connection.execute(tombstones, (space, fused)).fetchall()),
        erased,
        Wipe(*wipe) if wipe else None,
        surviving=frozenset(column(connection, restated, space, list(erased))),
    )


def cut_subjects(connection: Connection, space: str, erasure_ids: Sequence[str]) -> list[str]:
    query = "SELECT DISTINCT subject FROM cuts WHERE space = %s AND erasure_id = ANY (%s)"
    return column(connection, query, space, list(erasure_ids))


def only_text(connection: Connection, space: str, erasure_ids: Sequence[str]) -> bool:
    """Whether these erasures expire text, and take no claim and no row of fusion's."""
    query = """SELECT bool_and(target = 'text' AND NOT EXISTS (
                   SELECT FROM erased_rows r WHERE (r.space, r.erasure_id) = (e.space, e.erasure_id)))
               FROM erasures e WHERE space = %s AND erasure_id = ANY (%s)"""
    return bool(scalar(connection, query, space, list(erasure_ids)))


def cut_rows(
    connection: Connection,
    space: str,
    erasure_ids: Sequence[str],
    table: Table,
    subject: str,
    left: Callable[[Row, Cut], Row],
    where: str = "true",
    encoded: Callable[[Any], object] = vars,
) -> None:
    """Rewrites the rows `t` whose column `subject` these erasures cut. `left` gives a row's changed columns.

    A model among them is `encoded` as the projection's own writes do it, since `verify` compares the bytes.
    """
    query = f"""SELECT to_json(t), c.cuts FROM (
                    SELECT subject, json_agg(json_build_array(through, blanks, chain) ORDER BY seq) AS cuts FROM cuts c
                    WHERE space = %(space)s AND erasure_id = ANY (%(erasures)s) AND {STANDING_CUT} GROUP BY subject) c,
                LATERAL (SELECT * FROM {table.name} t WHERE space = %(space)s AND {subject} = c.subject AND {where}
                         OFFSET 0) t"""
    changed = defaultdict[tuple[str, ...], list[bytes]](list)
    for row, cuts in connection.execute(query, {"space": space, "erasures": list(erasure_ids)}).fetchall():
        changes: Row = {}
        for cut in cuts:
            changes |= left(row | changes, Cut(*cut))
        if changes:
            changed[tuple(changes)].append(orjson.dumps(row | changes, default=encoded))
    same_key = " AND ".join(f"t.{name} = new.{name}" for name in table.primary_key.columns.keys())  # noqa: SIM118
    for names, rows in changed.items():
        update = f"""UPDATE {table.name} t SET {", ".join(f'"{name}" = new."{name}"' for name in names)}
                     FROM json_populate_recordset(NULL::{table.name}, %b::json) new WHERE {same_key}"""
        for page in pages(rows, len):
            connection.execute(update, (f"[{b','.join(page).decode()}]",))
