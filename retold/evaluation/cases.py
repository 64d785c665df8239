"""The format of a case, the cases that ship with Retold, and how a check is judged against the public views."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache, partial
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any, Literal, Self

import orjson
from pydantic import Field, JsonValue, TypeAdapter, ValidationError, model_validator

from retold.importers.json_lines import read_json_lines
from retold.projections.db.database import Connection
from retold.projections.facts.directory import view_rows
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import Space

SHIPPED = [files(__package__) / name for name in ("chats.jsonl", "fusion.jsonl")]

FactCheck = Literal["current", "past", "not_current", "never", "conflict", "facts", "entities"]
RelationCheck = Literal["relation", "no_relation", "relations"]
ItemCheck = Literal["item", "no_item", "items"]
Member = tuple[str, str]
_PATTERN = TypeAdapter[re.Pattern[str]](re.Pattern[str])


class Check(Frozen):
    kind: FactCheck | RelationCheck | ItemCheck = Field(alias="is")
    who: re.Pattern[str] | None = None
    predicate: str = "*"
    value: re.Pattern[str] | None = None
    start: str = Field(default="", alias="from")
    type: str | None = None
    members: tuple[tuple[re.Pattern[str], str], ...] = ()
    count: int | None = None
    status: str | None = None
    date: str = ""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = ["type" if "relation" in self.kind else "who", *["count"] * self.kind.endswith("s")]
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f"a check of {self.kind} needs {missing[0]}")
        if "item" in self.kind and self.predicate != "*":
            _PATTERN.validate_python(self.predicate)
        return self

    @property
    def finds(self) -> bool:
        """Whether it asks for something to be there. The others are guards."""
        return self.kind in ("current", "past", "relation", "conflict", "item", "items")


class Case(Frozen):
    id: Space
    lang: str = ""
    kind: str = ""
    events: tuple[dict[str, JsonValue], ...]
    expect: tuple[Check, ...]


def read_cases(paths: Sequence[Traversable]) -> list[Case]:
    cases: dict[str, Case] = {}
    for path in paths:
        try:
            with path.open("rb") as file:
                for location, body, *_ in read_json_lines(file, str(path)):  # type: ignore[arg-type]
                    case = _case(location, body)
                    if cases.setdefault(case.id, case) is not case:
                        raise InvalidInput(f"{location}: the id {case.id!r} is taken; give each case its own")
        except OSError as error:
            raise InvalidInput(f"{path}: {error.strerror}") from None
    if not cases:
        raise InvalidInput(f"{paths[0]}: holds no cases")
    return list(cases.values())


def _case(location: str, body: bytes) -> Case:
    try:
        return Case.model_validate(orjson.loads(body))
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidInput(f"{location}: not a case: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except orjson.JSONDecodeError as error:
        raise InvalidInput(f"{location}: not valid JSON in UTF-8: {error.msg}") from None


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
            case "item" | "no_item":
                return bool(self._items(check)) == (check.kind == "item")
            case "items":
                return len(self._items(check)) == check.count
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

    def _items(self, check: Check) -> list[dict[str, Any]]:
        """Here `predicate` is a pattern too, since readers may fairly differ on it."""
        called, predicate = self._called(check.who), None if check.predicate == "*" else re.compile(check.predicate)
        return [
            row
            for row in self._rows("items")
            if row["entity_id"] in called and _fits(predicate, row["predicate"]) and _fits(check.value, row["text"])
            if check.status in (None, row["status"]) and (row["date"] or "").startswith(check.date)
        ]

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
