"""Reads items: now, at a past time, or as they were known at one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from psycopg.rows import dict_row

from retold.agents.memory import KnownItem, Quote
from retold.projections.db.database import Connection
from retold.projections.facts.entities import names_of
from retold.projections.facts.quotes import quotes_of
from retold.schemas.dates import Moment, Precision
from retold.schemas.rows import ItemRow

_AS_KNOWN = """(SELECT * FROM item_versions v WHERE known_from <= %(known)s AND NOT EXISTS (
                    SELECT FROM item_versions later
                    WHERE (later.space, later.item_id, later.number) = (v.space, v.item_id, v.number)
                    AND later.version > v.version AND later.known_from <= %(known)s))"""
_BY_DATE = "coalesce(date, 'infinity'), first_said_at, item_id"
_DATE_ENDS = "(date AT TIME ZONE 'UTC' + ('1 ' || date_precision)::interval) AT TIME ZONE 'UTC'"
_CONDITIONS = {
    "predicates": "predicate = ANY (%(predicates)s)",
    "status": "lower(status) = lower(%(status)s)",
    "is_open": "is_open = %(is_open)s",
    "overdue": f"(is_open AND coalesce({_DATE_ENDS} <= %(at)s, false)) = %(overdue)s",
    "since": f"{_DATE_ENDS} > %(since)s",
    "until": "date <= %(until)s",
}
_SCOPES = {
    "owners": "entity_id = ANY (%(owners)s)",
    "item_ids": "item_id = ANY (%(item_ids)s)",
    "parties": """entity_id <> ALL (%(parties)s) AND item_id = ANY (ARRAY(
        SELECT p.target_id FROM mentions m,
             LATERAL (SELECT * FROM placements WHERE space = m.space AND claim_id = m.claim_id AND live OFFSET 0) p
        WHERE m.space = %(space)s AND m.entity_id = ANY (%(parties)s) AND m.topic = ANY (%(party_topics)s)
          AND p.entities[1] <> m.entity_id))""",
}


@dataclass(frozen=True)
class ItemFilter:
    """What is None limits nothing. `owners` and `parties` are the identities of one entity."""

    owners: Sequence[str] | None = None
    item_ids: Sequence[str] | None = None
    parties: Sequence[str] | None = None  # others' items that name it, such as the promises made to it
    party_topics: Sequence[str] = ()
    predicates: Sequence[str] | None = None
    status: str | None = None
    is_open: bool | None = None
    overdue: bool | None = None
    since: datetime | None = None
    until: datetime | None = None

    @property
    def scope(self) -> str:
        """Whose items are meant, in any state."""
        return " AND ".join(["space = %(space)s AND NOT retracted", *self._given(_SCOPES)])

    @property
    def condition(self) -> str:
        return " AND ".join([self.scope, *self._given(_CONDITIONS)])

    def _given(self, conditions: dict[str, str]) -> list[str]:
        return [condition for name, condition in conditions.items() if getattr(self, name) is not None]

    @property
    def parameters(self) -> dict[str, object]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in vars(self).items()}


def date_order(item: KnownItem) -> tuple[object, ...]:
    """The place that `ItemReader.by_date` goes on after."""
    return Moment.of(item.date).at if item.date else "infinity", item.first_said_at, item.item_id


class ItemReader:
    def __init__(
        self, connection: Connection, space: str, as_of: datetime | None = None, known_at: datetime | None = None
    ) -> None:
        self._connection, self._space, self._known_at = connection, space, known_at
        self._at = as_of or known_at or datetime.now(UTC)
        held_then = "valid_from <= %(at)s AND coalesce(valid_until > %(at)s, true)"
        self._holds = held_then if as_of else "valid_until IS NULL"
        self._is_past = as_of is not None

    def by_date(self, wanted: ItemFilter, after: Sequence[str] | None, limit: int) -> list[KnownItem]:
        """Those with no date come last, in the order said."""
        date, said, item_id = after or (None, None, None)
        beyond = f"({_BY_DATE}) > (%(date)s::timestamptz, %(said)s::timestamptz, %(item_id)s)" if after else "true"
        query = self._first(wanted, f"{self._holds} AND {beyond}", _BY_DATE, limit)
        return self._known(self._rows(query, wanted, date=date, said=said, item_id=item_id))

    def latest(self, wanted: ItemFilter, limit: int, quotes: bool = True) -> list[KnownItem]:
        query = self._first(wanted, self._holds, "last_said_at DESC, item_id", limit)
        return self._known(self._rows(query, wanted), quotes)

    def history(self, item_id: str) -> list[KnownItem]:
        wanted = ItemFilter(item_ids=[item_id])
        return self._known(self._rows(self._first(wanted, "true", "number", None), wanted))

    def leading(self, owners: Sequence[str], each: int, quotes: bool) -> list[KnownItem]:
        """The latest of each predicate, and the open ones whose dates are nearest. Latest first."""
        wanted = ItemFilter(owners=owners)
        of_one = f"{self._holds} AND entity_id = t.owner AND predicate = t.topic"
        dated = f"{self._holds} AND is_open AND date"
        # It hops from one predicate to the next along the index, however many items each has.
        query = f"""WITH RECURSIVE t (owner, topic) AS (
                        SELECT unnest(%(owners)s::text[]) COLLATE "C", ''
                        UNION ALL SELECT owner, (SELECT min(predicate) FROM item_states WHERE space = %(space)s
                                                 AND entity_id = t.owner AND predicate > t.topic)
                        FROM t WHERE topic IS NOT NULL)
                    SELECT i.* FROM t, LATERAL {self._first(wanted, of_one, "last_said_at DESC, item_id", each)} i
                    UNION ALL {self._first(wanted, f"{dated} >= %(at)s", "date, item_id", each)}
                    UNION ALL {self._first(wanted, f"{dated} < %(at)s", "date DESC, item_id", each)}"""
        rows = {row.item_id: row for row in self._rows(query, wanted)}
        return self._known(sorted(rows.values(), key=lambda row: (row.last_said_at, row.item_id), reverse=True), quotes)

    def _first(self, wanted: ItemFilter, condition: str, order: str, limit: int | None) -> str:
        """A subquery of the first states in this order."""
        states = _AS_KNOWN if self._known_at else "item_states"
        return f"""(SELECT * FROM {states} i WHERE {wanted.condition} AND {condition}
                    ORDER BY {order} LIMIT {limit or "ALL"})"""

    def _rows(self, query: str, wanted: ItemFilter, **more: object) -> list[ItemRow]:
        asked = {"space": self._space, "at": self._at, "known": self._known_at} | wanted.parameters | more
        return [ItemRow(**row) for row in self._connection.cursor(row_factory=dict_row).execute(query, asked)]

    def _names(self, entity_ids: Collection[str]) -> dict[str, str]:
        return names_of(self._connection, self._space, entity_ids)

    def _quotes(self, item_ids: Sequence[str]) -> dict[str, list[Quote]]:
        return quotes_of(self._connection, self._space, item_ids, self._known_at)

    def _known(self, rows: Sequence[ItemRow], with_quotes: bool = True) -> list[KnownItem]:
        names = self._names({entity_id for row in rows for entity_id in (row.entity_id, *row.parties.values())})
        quotes = self._quotes([row.item_id for row in rows if with_quotes])
        is_due = with_quotes and self._known_at is None  # all that was extracted has a quote until it expires
        expired = {row.item_id for row in rows if is_due and row.source == "extracted" and not quotes.get(row.item_id)}
        if self._is_past:
            quotes = {key: [quote for quote in said if quote.sent_at <= self._at] for key, said in quotes.items()}
        return [known_item(row, names, self._at, quotes.get(row.item_id, ()), row.item_id in expired) for row in rows]


def known_item(
    row: ItemRow, names: dict[str, str], at: datetime, quotes: Sequence[Quote] = (), quote_expired: bool = False
) -> KnownItem:
    date = Moment(row.date, row.date_precision or Precision.DAY) if row.date else None
    parties = {name: names.get(entity_id, "") for name, entity_id in row.parties.items()}
    parties |= {f"{name}_id": entity_id for name, entity_id in row.parties.items()}
    shown: dict[str, Any] = {
        "entity_name": names.get(row.entity_id, ""),
        "date": str(date) if date else None,
        "overdue": bool(row.is_open and date and date.end <= at),
        "properties": row.properties | parties,
        "quotes": tuple(quotes),
        "quote_expired": quote_expired,
    }
    return KnownItem(**vars(row) | shown)
