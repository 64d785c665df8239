"""Reads a tool call's arguments, as leniently as later checks allow."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, NamedTuple, TypeVar

import orjson
from pydantic import BeforeValidator, ConfigDict, Field, JsonValue, ValidationError

from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON, Ending, Reading
from retold.schemas.dates import PartialDate
from retold.schemas.errors import InvalidInput

_LISTS = ("facts", "items", "relations", "names")


class Arguments(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class GetEntityContext(Arguments):
    entity: str


class FindEntityByName(Arguments):
    name: str = Field(min_length=1, max_length=200)


class Dated(Arguments):
    valid_from: PartialDate | None = None
    valid_until: PartialDate | None = None


class Quoted(Arguments):
    """What an entry takes from its finding."""

    quote: str
    message: str = ""
    who: str | None = None
    guess: bool = False


class Read(Quoted, Dated):
    reading: Annotated[Reading, BeforeValidator(lambda given: str(given).lower())] = Reading.PLAIN


class Fact(Read):
    predicate: str
    value: str = ""
    replaces: str | None = None


class Item(Quoted):
    predicate: str = ""
    text: str | None = None
    date: PartialDate | None = None
    status: str | None = None
    properties: dict[str, str | int | float] = Field(default={})
    ref: str | None = Field(None, max_length=40)
    of: str | None = None
    replaces: str | None = None
    ends: Ending | None = None


class RelationMember(Dated):
    entity: str
    role: str
    label: str | None = Field(None, max_length=100)


class Relation(Read):
    type: str
    members: tuple[RelationMember, ...]


class Name(Quoted):
    name: str = Field(min_length=1, max_length=200)


class NewEntity(Arguments):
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


class Entry(NamedTuple):
    """One thing to write, from a call of `record`. With no `kind`, `arguments` says why it cannot be read."""

    path: str
    kind: str | None
    arguments: JsonValue


def entries_of(arguments: JsonValue) -> Iterator[Entry]:
    """Each is checked alone, so that a bad one costs no other."""
    if not isinstance(arguments, dict) or arguments.keys() - {"people", "findings"}:
        yield Entry("arguments", None, "give an object with findings and people, and nothing else")
    given = arguments if isinstance(arguments, dict) else {}
    yield from (Entry(path, "people", entity) for path, entity in _listed(given, "people"))
    for at, finding in _listed(given, "findings"):
        if not isinstance(finding, dict) or finding.keys().isdisjoint(_LISTS):
            yield Entry(at, None, f"a finding is an object with at least one of {', '.join(_LISTS)}")
            continue
        shared = {key: value for key, value in finding.items() if key not in _LISTS}
        for kind in _LISTS:
            for path, entry in _listed(finding, kind):
                own: JsonValue = {"name": entry} if kind == "names" and isinstance(entry, str) else entry
                yield Entry(f"{at}.{path}", kind, shared | own if isinstance(own, dict) else own)


def _listed(arguments: dict[str, JsonValue], key: str) -> Iterator[tuple[str, JsonValue]]:
    given = arguments.get(key, [])
    if isinstance(given, str):  # models do write a long list as a string of JSON
        with suppress(orjson.JSONDecodeError):
            given = tidied(orjson.loads(given))
    return ((f"{key}[{at}]", entry) for at, entry in enumerate(given if isinstance(given, list) else [given]))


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
    for key in ("entity", "who", "related_to", "candidates", "members", "properties"):
        given = arguments.get(key)
        given = list(given.values()) if key == "properties" and isinstance(given, dict) else given
        for item in given if isinstance(given, list) else [given]:
            found += entities_in(item)
    return found
