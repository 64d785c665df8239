"""Judges a check against the public views."""

import re
from collections import defaultdict
from datetime import UTC, datetime
from functools import cache, partial
from typing import Any

from retold.evaluation.cases import Check
from retold.projections.db.database import Connection
from retold.projections.facts.directory import view_rows

Member = tuple[str, str]


def _fits(pattern: re.Pattern[str] | None, text: str) -> bool:
    return pattern is None or re.search(pattern.pattern, text, re.IGNORECASE) is not None


class Judge:
    def __init__(self, connection: Connection, space: str) -> None:
        self._rows = cache(partial(view_rows, connection, space))

    def holds(self, check: Check) -> bool:
        match check.kind:
            case "relation" | "no_relation":
                wanted = [{(entity_id, role) for entity_id in self._called(who)} for who, role in check.members]
                return any(_can_match(wanted, members) for members in self._relations(check)) == (
                    check.kind == "relation"
                )
            case "relations":
                return len(self._relations(check)) == check.count
            case "entities":
                return len(self._called(check.who)) == check.count
            case "conflict":
                return any(
                    row["kind"] == "conflict" and row["status"] == "open" for row in self._about(check, "reviews")
                )
            case "current":
                return any(
                    row["valid_from"].startswith(check.start[:10]) for row in self._facts(check, "current_facts")
                )
            case "past":
                ended = any(row["valid_until"] for row in self._facts(check, "fact_history"))
                return ended and not self._facts(check, "current_facts")
            case "not_current":
                return not self._facts(check, "current_facts")
            case "never":
                return not self._facts(check, "fact_history")
            case "facts":
                return len(self._facts(check, "fact_history")) == check.count

    def _called(self, who: re.Pattern[str] | None) -> set[str]:
        return {row["entity_id"] for row in self._rows("entity_aliases") if _fits(who, row["alias"])}

    def _about(self, check: Check, view: str) -> list[dict[str, Any]]:
        called = self._called(check.who)
        return [
            row for row in self._rows(view) if row["entity_id"] in called and check.predicate in ("*", row["predicate"])
        ]

    def _facts(self, check: Check, view: str) -> list[dict[str, Any]]:
        return [row for row in self._about(check, view) if _fits(check.value, row["value"])]

    def _relations(self, check: Check) -> list[set[Member]]:
        """The present members of each relation of the type that has any."""
        of_type = {row["relation_id"] for row in self._rows("entity_relations") if row["relation_type"] == check.type}
        members: dict[str, set[Member]] = defaultdict(set)
        for row in self._rows("entity_relation_members"):
            if row["relation_id"] in of_type and _is_past(row["valid_from"]) and not _is_past(row["valid_until"]):
                members[row["relation_id"]].add((row["entity_id"], row["role"]))
        return list(members.values())


def _is_past(time: str | None) -> bool:
    return time is not None and datetime.fromisoformat(time) <= datetime.now(UTC)


def _can_match(wanted: list[set[Member]], free: set[Member]) -> bool:
    """Whether each wanted member can be matched with a different one of the `free`."""
    return not wanted or any(_can_match(wanted[1:], free - {member}) for member in wanted[0] & free)
