"""Each space's retention, and the messages whose text is due to expire."""

import json
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from retold.projections.claims.space_settings import settings_of
from retold.projections.db.database import Connection, scalar, set_setting, setting
from retold.schemas import ids

PAGE = 2000
_POSITIONS = "retention"


class Policy(NamedTuple):
    space: str
    text_days: int
    drop_items: bool


class Expiry(NamedTuple):
    """Which messages of a space lose their text."""

    space: str
    before: datetime
    drop_items: bool = False
    chat: str | None = None


class Page(NamedTuple):
    revisions: dict[str, int]  # by source
    items: dict[str, set[str]]  # by source, the claims that make items
    last: tuple[datetime, str]


def policies(connection: Connection, space: str | None = None) -> list[Policy]:
    query = """SELECT space, text_days, drop_items FROM retentions
               WHERE text_days IS NOT NULL AND space = coalesce(%s, space) ORDER BY space"""
    return [Policy(*row) for row in connection.execute(query, (space,))]


def expiry_of(policy: Policy, now: datetime) -> Expiry:
    return Expiry(policy.space, now - timedelta(days=policy.text_days), policy.drop_items)


_OLD = "m.space = %(space)s AND m.sent_at < %(before)s AND m.chat = coalesce(%(chat)s, m.chat)"
_ITEMS = """SELECT claim_id FROM claims c WHERE (c.space, c.source) = (m.space, m.source)
            AND (c.type = 'item' OR c.item -> 'anchor' ->> 'of_item' = 'true')"""  # a verdict repeats an item's text
# A message is read once the live runs have read it, or once it is redacted and any run has: it is not read again.
_IS_READ = """EXISTS (SELECT FROM readings r WHERE (r.space, r.source, r.revision) = (m.space, m.source, m.revision)
                      AND NOT failed AND (run = ANY (%(chain)s) OR m.cleared IS NOT NULL) OFFSET 0)
              AND NOT EXISTS (SELECT FROM queue WHERE (space, source, run) = (m.space, m.source, '') OFFSET 0)"""
_HAS_TEXT = "m.cleared IS DISTINCT FROM 'expired'"


def _asked(connection: Connection, expiry: Expiry) -> dict[str, object]:
    return expiry._asdict() | {"chain": list(settings_of(connection, [expiry.space])[expiry.space].chain)}


def next_page(
    connection: Connection, expiry: Expiry, after: Page | None = None, size: int = 0, *, items_too: bool = False
) -> Page | None:
    """With `items_too`, also messages whose text has expired and whose items have not."""
    wanted = f"({_HAS_TEXT} OR EXISTS ({_ITEMS}))" if items_too else _HAS_TEXT
    query = f"""SELECT m.sent_at, m.source, m.revision, ARRAY({_ITEMS}) FROM messages m
                WHERE {_OLD} AND {wanted} AND (m.sent_at, m.source) > (%(at)s::timestamptz, %(source)s) AND {_IS_READ}
                ORDER BY m.sent_at, m.source LIMIT {size or PAGE}"""
    at, source = after.last if after else ("-infinity", "")
    if not (rows := connection.execute(query, _asked(connection, expiry) | {"at": at, "source": source}).fetchall()):
        return None
    return Page({row[1]: row[2] for row in rows}, {row[1]: set(row[3]) for row in rows if row[3]}, rows[-1][:2])


def unread_before(connection: Connection, expiry: Expiry) -> int:
    query = f"SELECT count(*) FROM messages m WHERE {_OLD} AND {_HAS_TEXT} AND NOT ({_IS_READ})"
    return int(connection.execute(query, _asked(connection, expiry)).fetchall()[0][0])


def live_targets(connection: Connection, space: str, claim_ids: list[str]) -> set[str]:
    query = "SELECT array_agg(target_id) FROM placements WHERE space = %s AND claim_id = ANY (%b) AND live"
    return set(filter(None, scalar(connection, query, space, claim_ids) or ())) if claim_ids else set()


def positions(connection: Connection, spaces: set[str]) -> list[tuple[str, int, int]]:
    """For each topic and partition, the offset before which these spaces have no text left to expire."""
    stored = json.loads(setting(connection, _POSITIONS) or '{"spaces": [], "offsets": []}')
    return list(stored["offsets"]) if {ids.digest(space) for space in spaces} <= {*stored["spaces"]} else []


def store_positions(connection: Connection, spaces: set[str], offsets: Sequence[tuple[str, int, int]]) -> None:
    set_setting(connection, _POSITIONS, json.dumps({"spaces": sorted(map(ids.digest, spaces)), "offsets": offsets}))
