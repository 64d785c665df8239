"""An entity's facts, history and relations: now, at a past time, or as they were known at one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

from retold.agents.memory import KnownEntity, KnownFact, KnownMember, KnownRelation, Profile, Quote
from retold.projections.db.database import Connection
from retold.projections.facts.claims import quotes_of_claims
from retold.schemas.dates import Moment, Precision
from retold.schemas.rows import MemberRow

_QUOTES = 3
_LEADING = ("allergy", "company", "position", "city", "marital_status", "diet", "birthday", "hometown")


@dataclass(frozen=True)
class Lens:
    """When to look, and how much to take."""

    as_of: datetime | None = None
    known_at: datetime | None = None
    facts: int | None = None
    history: int | None = None
    relations: int | None = None
    quotes: bool = True


def profiles(connection: Connection, space: str, entity_ids: Sequence[str], lens: Lens) -> dict[str, Profile]:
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
        found[asked] = ProfileReader(connection, space, cluster, lens).profile(entity)
    return found


def date_text(at: datetime | None, precision: str | None) -> str | None:
    return str(Moment(at, Precision(precision or "day"))) if at else None


def _present(member: MemberRow, at: datetime) -> bool:
    return member.valid_from <= at and (member.valid_until is None or member.valid_until > at)


def member_at(member: MemberRow, name: str, at: datetime) -> KnownMember:
    dated = member.from_precision is not Precision.OBSERVED
    return KnownMember(
        entity_id=member.entity_id,
        name=name,
        role=member.role,
        label=member.label,
        valid_from=date_text(member.valid_from, member.from_precision) if dated else None,
        valid_until=date_text(member.valid_until, member.until_precision),
        current=_present(member, at),
    )


class RelationColumns(NamedTuple):
    relation_id: str
    relation_type: str
    members: Sequence[MemberRow]
    source: str
    target_id: str  # the row that its claims support: itself, or the fact that it mirrors


class ProfileReader:
    def __init__(self, connection: Connection, space: str, cluster: list[str], lens: Lens) -> None:
        self._connection, self._space, self._cluster, self._lens = connection, space, cluster, lens
        self._at = lens.as_of or lens.known_at or datetime.now(UTC)

    def profile(self, entity: KnownEntity) -> Profile:
        facts = self.facts()
        return Profile(
            **vars(entity),
            facts=tuple(facts["current"]),
            history=tuple(facts["past"]),
            announced=tuple(facts["announced"]),
            relations=tuple(self.relations()),
        )

    def _rows(self, query: str, **more: object) -> list[tuple[Any, ...]]:
        parameters = {"space": self._space, "cluster": self._cluster, "at": self._at, "known": self._lens.known_at}
        return self._connection.execute(query, parameters | more).fetchall()

    def _as_known(self, kind: str) -> str:
        """The table of facts or of relations, as it stood."""
        if self._lens.known_at is None:
            return f"{kind}s"
        return f"""(SELECT * FROM {kind}_versions v WHERE known_from <= %(known)s AND NOT EXISTS (
                        SELECT FROM {kind}_versions later WHERE later.space = v.space AND later.{kind}_id = v.{kind}_id
                        AND later.version > v.version AND later.known_from <= %(known)s))"""

    def facts(self) -> dict[str, list[KnownFact]]:
        """Current ones are ranked: what matters most in any talk, then the best of each other predicate in turn."""
        ours = f"""SELECT fact_id, predicate, value, valid_from, from_precision, valid_until, until_precision,
            confidence,
                          source, last_confirmed_at
                   FROM {self._as_known("fact")} f WHERE space = %(space)s AND entity_id = ANY (%(cluster)s)
                   AND status = 'accepted'"""
        rows = self._rows(
            f"""WITH ours AS ({ours})
                (SELECT 'current', * FROM ours WHERE valid_from <= %(at)s AND coalesce(valid_until > %(at)s, true)
                 ORDER BY array_position(%(leading)s::text[], predicate), row_number() OVER (
                     PARTITION BY predicate ORDER BY confidence DESC, last_confirmed_at DESC, value), predicate
                 LIMIT %(facts)s)
                UNION ALL (SELECT 'past', * FROM ours WHERE valid_until <= %(at)s
                           ORDER BY valid_until DESC, valid_from DESC, predicate, value LIMIT %(history)s)
                UNION ALL (SELECT 'announced', * FROM ours WHERE valid_from > %(at)s AND %(ahead)s
                           ORDER BY valid_from, predicate, value LIMIT %(history)s)""",
            leading=list(_LEADING),
            facts=self._lens.facts,
            history=self._lens.history,
            ahead=self._lens.as_of is None,
        )
        quotes = self._quotes([row[1] for row in rows])
        facts: dict[str, list[KnownFact]] = defaultdict(list)
        for (
            tense,
            fact_id,
            predicate,
            value,
            start,
            from_precision,
            end,
            until_precision,
            confidence,
            source,
            _,
        ) in rows:
            facts[tense].append(
                KnownFact(
                    fact_id=fact_id,
                    predicate=predicate,
                    value=value,
                    valid_from=date_text(start, from_precision) or "",
                    observed=from_precision == Precision.OBSERVED,
                    valid_until=date_text(end, until_precision),
                    confidence=confidence,
                    source=source,
                    quotes=tuple(quotes[fact_id]),
                )
            )
        return facts

    def _relation_rows(self) -> list[RelationColumns]:
        rows = self._rows(
            f"""SELECT DISTINCT r.relation_id, relation_type, members, source, coalesce(fact_id, r.relation_id)
                FROM seats s, LATERAL (SELECT * FROM {self._as_known("relation")} r
                                       WHERE r.space = s.space AND r.relation_id = s.relation_id OFFSET 0) r
                WHERE s.space = %(space)s AND s.entity_id = ANY (%(cluster)s) AND r.status = 'accepted'
                ORDER BY relation_type, r.relation_id"""
        )
        return [
            RelationColumns(relation_id, relation_type, [*map(MemberRow.model_validate, members)], source, target_id)
            for relation_id, relation_type, members, source, target_id in rows
        ]

    def _names(self, entity_ids: Sequence[str]) -> dict[str, str]:
        query = "SELECT entity_id, name FROM entities WHERE space = %(space)s AND entity_id = ANY (%(ids)s)"
        return dict[str, str](self._rows(query, ids=entity_ids) if entity_ids else ())

    def relations(self) -> list[KnownRelation]:
        seated = [(row, self._seated(row.members)) for row in self._relation_rows()]
        seated = [(row, members) for row, members in seated if any(m.entity_id in self._cluster for m in members)]
        seated.sort(key=lambda pair: not self._holds(pair[1]))
        seated = seated[: self._lens.relations]
        names = self._names(list({member.entity_id for _, members in seated for member in members}))
        quotes = self._quotes([row.target_id for row, _ in seated])
        return [
            KnownRelation(
                relation_id=relation_id,
                relation_type=relation_type,
                members=tuple(member_at(member, names.get(member.entity_id, ""), self._at) for member in members),
                current=self._holds(members),
                source=source,
                quotes=tuple(quotes[target_id]),
            )
            for (relation_id, relation_type, _, source, target_id), members in seated
        ]

    def _seated(self, members: Sequence[MemberRow]) -> list[MemberRow]:
        return [row for row in members if self._lens.as_of is None or row.valid_from <= self._at]

    def _holds(self, members: list[MemberRow]) -> bool:
        present = {member.entity_id for member in members if _present(member, self._at)}
        return len(present) > 1 and not present.isdisjoint(self._cluster)

    def _quotes(self, target_ids: list[str]) -> dict[str, list[Quote]]:
        return quotes_of(self._connection, self._space, target_ids if self._lens.quotes else [])


def quotes_of(connection: Connection, space: str, target_ids: Sequence[str]) -> dict[str, list[Quote]]:
    query = """SELECT p.claim_id, p.target_id FROM unnest(%b::text[]) AS s (id),
               LATERAL (SELECT * FROM placements WHERE space = %s AND target_id = s.id AND live OFFSET 0) p"""
    targets = dict[str, str](connection.execute(query, (list(set(target_ids)), space)).fetchall() if target_ids else ())
    return first_and_latest_quotes(connection, space, targets)


def first_and_latest_quotes(connection: Connection, space: str, targets: Mapping[str, str]) -> dict[str, list[Quote]]:
    """For each fact or relation, given the one that each claim supports."""
    quotes: dict[str, list[Quote]] = defaultdict(list)
    for claim_id, quote in quotes_of_claims(connection, space, list(targets)).items():
        if quote not in (known := quotes[targets[claim_id]]):
            known.append(quote)
        if len(known) > _QUOTES:
            del known[1]
    return quotes


def manual_values(connection: Connection, space: str) -> dict[tuple[str, str], str]:
    """The latest value that a person has set, by entity and predicate."""
    query = """SELECT entity_id, predicate, value FROM facts
               WHERE space = %s AND source = 'manual' AND status = 'accepted' ORDER BY valid_from"""
    return {(entity_id, predicate): value for entity_id, predicate, value in connection.execute(query, (space,))}
