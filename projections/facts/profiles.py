"""An entity's facts, history, relations and items: now, at a past time, or as they were known at one."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from psycopg.rows import dict_row

from retold.agents.memory import KnownEntity, KnownFact, KnownMember, KnownRelation, Profile, Quote
from retold.projections.db.database import Connection
from retold.projections.facts.entities import names_of
from retold.projections.facts.quotes import quotes_of
from retold.projections.items.reading import ItemReader
from retold.schemas.dates import Moment, Precision, is_date
from retold.schemas.rows import MemberRow, Period, RelationRow

_LEADING = ("allergy", "company", "position", "city", "marital_status", "diet", "birthday", "hometown")


@dataclass(frozen=True)
class ProfileOptions:
    """When to look, and how much to take."""

    as_of: datetime | None = None
    known_at: datetime | None = None
    facts: int | None = None
    history: int | None = None
    relations: int | None = None
    items: int = 0  # of each predicate
    quotes: bool = True
    item_quotes: bool = True


def profiles(
    connection: Connection, space: str, entity_ids: Sequence[str], options: ProfileOptions
) -> dict[str, Profile]:
    rows = connection.execute(
        """SELECT s.id, root.entity_id, root.name, root.kind, root.status,
                  ARRAY(SELECT DISTINCT unnest(aliases) FROM entities
                        WHERE space = root.space AND root_id = root.entity_id AND status <> 'gone' ORDER BY 1),
                  ARRAY(SELECT entity_id FROM entities WHERE space = root.space AND root_id = root.entity_id)
           FROM unnest(%(ids)s::text[]) AS s (id),
                LATERAL (SELECT root_id FROM entities WHERE space = %(space)s AND entity_id = s.id OFFSET 0) e,
                LATERAL (SELECT * FROM entities WHERE space = %(space)s AND entity_id = e.root_id OFFSET 0) root
           WHERE root.status <> 'gone'""",
        {"space": space, "ids": list(entity_ids)},
    ).fetchall()
    found = {}
    for asked, entity_id, name, kind, status, aliases, cluster in rows:
        entity = KnownEntity(entity_id=entity_id, name=name, kind=kind, status=status, aliases=aliases)
        found[asked] = ProfileReader(connection, space, cluster, options).profile(entity)
    return found


def date_text(at: datetime | None, precision: str | None, offset: int = 0) -> str | None:
    return str(Moment(at, Precision(precision or "day"), offset)) if at else None


def dates_of(period: Period) -> dict[str, Any]:
    """As the speakers' calendars have them."""
    start, end = period.start, period.end
    observed = start.precision is Precision.OBSERVED
    return {"valid_from": str(start), "observed": observed, "valid_until": str(end) if end else None}


def has_come(edge: str, at: datetime) -> str:
    """`Moment.holds_from` in SQL, for a row's `from` or `until` and the parameter `at`."""
    ahead = f"({edge}_precision = 'observed')::int - {int(not is_date(at))}"
    return f"coalesce(valid_{edge} + ({ahead}) * {edge}_offset * interval '1s' <= %(at)s, false)"


def known_relation(row: RelationRow, names: Mapping[str, str], at: datetime) -> KnownRelation:
    """Without quotes. It holds while two of its members are present."""
    members = tuple(
        KnownMember(
            entity_id=member.entity_id,
            name=names.get(member.entity_id, ""),
            role=member.role,
            label=member.label,
            valid_from=None if member.from_precision is Precision.OBSERVED else str(member.start),
            valid_until=str(member.end) if member.end else None,
            current=member.holds_at(at),
        )
        for member in row.members
    )
    holds = len({member.entity_id for member in members if member.current}) > 1
    return KnownRelation(
        relation_id=row.relation_id, relation_type=row.relation_type, members=members, current=holds, source=row.source
    )


class ProfileReader:
    def __init__(self, connection: Connection, space: str, cluster: list[str], options: ProfileOptions) -> None:
        self._connection, self._space, self._cluster, self._options = connection, space, cluster, options
        self._at = options.as_of or options.known_at or datetime.now(UTC)

    def profile(self, entity: KnownEntity) -> Profile:
        facts, options = self.facts(), self._options
        items = (
            self._item_reader().leading(self._cluster, options.items, options.quotes and options.item_quotes)
            if options.items
            else []
        )
        return Profile(
            **vars(entity),
            facts=tuple(facts["current"]),
            history=tuple(facts["past"]),
            announced=tuple(facts["announced"]),
            relations=tuple(self.relations()),
            items=tuple(items),
        )

    def _item_reader(self) -> ItemReader:
        return ItemReader(self._connection, self._space, self._options.as_of, self._options.known_at)

    def _rows(self, query: str, **more: object) -> list[dict[str, Any]]:
        parameters = {"space": self._space, "cluster": self._cluster, "at": self._at, "known": self._options.known_at}
        return self._connection.cursor(row_factory=dict_row).execute(query, parameters | more).fetchall()

    def _as_known(self, kind: str) -> str:
        """The table of facts or of relations, as it stood."""
        if self._options.known_at is None:
            return f"{kind}s"
        return f"""(SELECT * FROM {kind}_versions v WHERE known_from <= %(known)s AND NOT EXISTS (
                        SELECT FROM {kind}_versions later WHERE later.space = v.space AND later.{kind}_id = v.{kind}_id
                        AND later.version > v.version AND later.known_from <= %(known)s))"""

    def facts(self) -> dict[str, list[KnownFact]]:
        """Current ones are ranked: what matters most in any talk, then the best of each other predicate in turn."""
        ours = f"""SELECT * FROM {self._as_known("fact")} f
                   WHERE space = %(space)s AND entity_id = ANY (%(cluster)s) AND status = 'accepted'"""
        begun, over = has_come("from", self._at), has_come("until", self._at)
        rows = self._rows(
            f"""WITH ours AS ({ours})
                (SELECT 'current' AS tense, * FROM ours
                 WHERE {begun} AND NOT {over}
                 ORDER BY array_position(%(leading)s::text[], predicate), row_number() OVER (
                     PARTITION BY predicate ORDER BY confidence DESC, last_confirmed_at DESC, value), predicate
                 LIMIT %(facts)s)
                UNION ALL (SELECT 'past', * FROM ours WHERE {over}
                           ORDER BY valid_until DESC, valid_from DESC, predicate, value LIMIT %(history)s)
                UNION ALL (SELECT 'announced', * FROM ours WHERE NOT {begun} AND %(ahead)s
                           ORDER BY valid_from, predicate, value LIMIT %(history)s)""",
            leading=list(_LEADING),
            facts=self._options.facts,
            history=self._options.history,
            ahead=self._options.as_of is None,
        )
        quotes = self._quotes([row["fact_id"] for row in rows])
        facts: dict[str, list[KnownFact]] = defaultdict(list)
        for row in rows:
            shown = row | dates_of(Period(**row))
            facts[row["tense"]].append(KnownFact(**shown, **self._quoted(row["source"], quotes[row["fact_id"]])))
        return facts

    def _relation_rows(self) -> list[RelationRow]:
        query = f"""SELECT DISTINCT r.relation_id, relation_type, members, source, confidence, fact_id
                    FROM memberships s, LATERAL (SELECT * FROM {self._as_known("relation")} r
                                           WHERE r.space = s.space AND r.relation_id = s.relation_id OFFSET 0) r
                    WHERE s.space = %(space)s AND s.entity_id = ANY (%(cluster)s) AND r.status = 'accepted'
                    ORDER BY relation_type, r.relation_id"""
        return [RelationRow(**row) for row in self._rows(query)]

    def _names(self, entity_ids: Collection[str]) -> dict[str, str]:
        return names_of(self._connection, self._space, entity_ids)

    def relations(self) -> list[KnownRelation]:
        rows = [row for row in map(self._as_begun, self._relation_rows()) if self._has_us(row.members)]
        rows = sorted(rows, key=lambda row: not self._holds(row))[: self._options.relations]
        names = self._names({member.entity_id for row in rows for member in row.members})
        quotes = self._quotes([row.fact_id or row.relation_id for row in rows])  # an employment has its fact's
        return [
            known_relation(row, names, self._at).model_copy(
                update={"current": self._holds(row), **self._quoted(row.source, quotes[row.fact_id or row.relation_id])}
            )
            for row in rows
        ]

    def _as_begun(self, row: RelationRow) -> RelationRow:
        """With `as_of`, without the members who joined later."""
        members = tuple(
            member for member in row.members if self._options.as_of is None or member.start.holds_from(self._at)
        )
        return row.model_copy(update={"members": members})

    def _has_us(self, members: Sequence[MemberRow]) -> bool:
        return any(member.entity_id in self._cluster for member in members)

    def _holds(self, row: RelationRow) -> bool:
        present = {member.entity_id for member in row.members if member.holds_at(self._at)}
        return len(present) > 1 and not present.isdisjoint(self._cluster)

    def _quoted(self, source: str, quotes: list[Quote]) -> dict[str, Any]:
        """All that was extracted has a quote until it expires. One from the past may have been deleted since."""
        is_due = source == "extracted" and self._options.quotes and self._options.known_at is None
        return {"quotes": tuple(quotes), "quote_expired": is_due and not quotes}

    def _quotes(self, target_ids: list[str]) -> dict[str, list[Quote]]:
        wanted = target_ids if self._options.quotes else []
        return quotes_of(self._connection, self._space, wanted, self._options.known_at)


def manual_values(connection: Connection, space: str) -> dict[tuple[str, str], str]:
    """The latest value that a person has set, by entity and predicate."""
    query = """SELECT entity_id, predicate, value FROM facts
               WHERE space = %s AND source = 'manual' AND status = 'accepted' ORDER BY valid_from"""
    return {(entity_id, predicate): value for entity_id, predicate, value in connection.execute(query, (space,))}
