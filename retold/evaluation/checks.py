"""Judges a check against the public views."""

import re
from collections import defaultdict

from retold.evaluation.cases import Check
from retold.projections.db.database import Connection, column

Seat = tuple[str, str]


def _fits(pattern: re.Pattern[str] | None, text: str) -> bool:
    return pattern is None or re.search(pattern.pattern, text, re.IGNORECASE) is not None


class Judge:
    def __init__(self, connection: Connection, space: str) -> None:
        self._connection, self._space = connection, space
        query = "SELECT entity_id, alias FROM retold.entity_aliases WHERE space = %s"
        self._aliases = connection.execute(query, (space,)).fetchall()

    def holds(self, check: Check) -> bool:
        match check.kind:
            case "relation" | "no_relation":
                wanted = [{(each, role) for each in self._called(who)} for who, role in check.members]
                return any(_seatable(wanted, seats) for seats in self._relations(check)) == (check.kind == "relation")
            case "relations":
                return len(self._relations(check)) == check.count
            case "entities":
                return len(self._called(check.who)) == check.count
            case "conflict":
                return bool(self._about(check, "predicate", "reviews", "kind = 'conflict' AND status = 'open'"))
            case "current":
                return bool(self._facts(check, "current_facts", start=check.start[:10]))
            case "past":
                ended = self._facts(check, "fact_history", "valid_until IS NOT NULL")
                return bool(ended) and not self._facts(check, "current_facts")
            case "not_current":
                return not self._facts(check, "current_facts")
            case "never":
                return not self._facts(check, "fact_history")
            case "facts":
                return self._facts(check, "fact_history") == check.count

    def _called(self, who: re.Pattern[str] | None) -> set[str]:
        return {entity_id for entity_id, alias in self._aliases if _fits(who, alias)}

    def _about(self, check: Check, what: str, view: str, condition: str, *more: object) -> list[str]:
        query = f"""SELECT {what} FROM retold.{view}
                    WHERE space = %s AND entity_id = ANY (%s) AND %s IN ('*', predicate) AND {condition}"""
        return column(self._connection, query, self._space, list(self._called(check.who)), check.predicate, *more)

    def _facts(self, check: Check, view: str, condition: str = "true", start: str = "") -> int:
        values = self._about(check, "value", view, f"{condition} AND starts_with(valid_from::text, %s)", start)
        return sum(_fits(check.value, value) for value in values)

    def _relations(self, check: Check) -> list[set[Seat]]:
        query = """SELECT relation_id, entity_id, role
                   FROM retold.entity_relations JOIN retold.entity_relation_members USING (space, relation_id)
                   WHERE space = %s AND relation_type = %s AND tstzrange(valid_from, valid_until) @> now()"""
        seats: dict[str, set[Seat]] = defaultdict(set)
        for relation_id, entity_id, role in self._connection.execute(query, (self._space, check.type)):
            seats[relation_id].add((entity_id, role))
        return list(seats.values())


def _seatable(wanted: list[set[Seat]], free: set[Seat]) -> bool:
    """Whether each wanted member can have a seat of their own."""
    return not wanted or any(_seatable(wanted[1:], free - {seat}) for seat in wanted[0] & free)
