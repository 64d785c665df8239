"""Reads a tool call's arguments, as leniently as later checks allow."""

from typing import Annotated, TypeVar

from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, ValidationError

from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON, Reading
from retold.schemas.dates import PartialDate
from retold.schemas.errors import InvalidInput


class Arguments(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class GetEntityContext(Arguments):
    entity: str


class FindEntityByName(Arguments):
    name: str = Field(min_length=1, max_length=200)


class Dated(Arguments):
    valid_from: PartialDate | None = None
    valid_until: PartialDate | None = None


class Quoted(Dated):
    quote: str
    message: str = ""
    confidence: float = Field(0.8, ge=0, le=1)
    reading: Annotated[Reading, BeforeValidator(lambda given: str(given).lower())] = Reading.PLAIN


class CreateFact(Quoted):
    entity: str
    predicate: str
    value: str = ""
    replaces: str | None = None


class RelationMember(Dated):
    entity: str
    role: str
    label: str | None = Field(None, max_length=100)


class CreateRelation(Quoted):
    relation_type: str
    members: tuple[RelationMember, ...]


class CreatePendingEntity(Arguments):
    ref: str | None = Field(None, pattern=r"^[\w:.-]{1,40}$")
    name: str | None = None
    kind: str = PERSON
    mentioned_as: str | None = Field(None, max_length=100)
    related_to: str | None = None
    relation_type: str | None = None
    role: str | None = None
    candidates: tuple[str, ...] | None = None
    message: str = ""
    quote: str | None = None


A = TypeVar("A", bound=Arguments)


def parse(shape: type[A], arguments: JsonValue) -> A:
    try:
        return shape.model_validate(arguments)
    except ValidationError as error:
        problems = (
            f"{'.'.join(map(str, found['loc'])) or 'arguments'}: {found['msg']}" for found in error.errors()[:3]
        )
        raise InvalidInput("; ".join(problems)) from None


def tidied(value: JsonValue) -> JsonValue:
    """Without the nulls and blanks that models write for "not given", and without NUL, which can't be stored."""
    if isinstance(value, str):
        return value.replace("\0", "\ufffd")
    if isinstance(value, dict):
        return {key.replace("\0", "\ufffd"): tidied(v) for key, v in value.items() if v not in (None, "")}
    return [tidied(item) for item in value] if isinstance(value, list) else value


def entities_in(arguments: JsonValue) -> list[str]:
    """How the arguments name entities, whether or not they are valid."""
    if not isinstance(arguments, dict):
        return [arguments] if isinstance(arguments, str) else []
    found: list[str] = []
    for key in ("entity", "related_to", "candidates", "members"):
        given = arguments.get(key)
        for item in given if isinstance(given, list) else [given]:
            found += entities_in(item)
    return found
