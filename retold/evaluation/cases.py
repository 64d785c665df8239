"""The format of a case, and the cases that ship with Retold."""

import re
from collections.abc import Sequence
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Literal, Self

import orjson
from pydantic import Field, JsonValue, ValidationError, model_validator

from retold.importers.json_lines import read_json_lines
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import Space

SHIPPED = [files(__package__) / name for name in ("chats.jsonl", "fusion.jsonl")]

FactCheck = Literal["current", "past", "not_current", "never", "conflict", "facts", "entities"]
RelationCheck = Literal["relation", "no_relation", "relations"]


class Check(Frozen):
    kind: FactCheck | RelationCheck = Field(alias="is")
    who: re.Pattern[str] | None = None
    predicate: str = "*"
    value: re.Pattern[str] | None = None
    start: str = Field(default="", alias="from")
    type: str | None = None
    members: tuple[tuple[re.Pattern[str], str], ...] = ()
    count: int | None = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        needed = ["type" if "relation" in self.kind else "who", *["count"] * self.kind.endswith("s")]
        if missing := [name for name in needed if getattr(self, name) is None]:
            raise ValueError(f"a check of {self.kind} needs {missing[0]}")
        return self

    @property
    def finds(self) -> bool:
        """Whether it asks for something to be there. The others are guards."""
        return self.kind in ("current", "past", "relation", "conflict")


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
                for location, body, _ in read_json_lines(file, str(path)):  # type: ignore[arg-type]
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
