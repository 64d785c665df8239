"""A source as its file defines it: a topic, a format, and how its records become events."""

import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from difflib import get_close_matches
from typing import Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from retold.agents.inbound.field_names import OWN
from retold.agents.sources.expressions import Expression
from retold.schemas.dates import instant
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import Author, Lenient, Someone, StatedEntity
from retold.schemas.topics import SOURCE_STAGE, SourceTopic

FORMATS = ("json", "avro", "protobuf", "json-schema", "connect", "otlp")
_KEYS = ("name", "topic", "format", "registry", "start", "tz", "where", "each", "map")
_PARTS: dict[str, type[Lenient]] = {"sender": Author, "forwarded_from": Someone, "entity": StatedEntity}

Fields = Mapping[str, "Expression | Fields"]


@dataclass(frozen=True)
class EventMap:
    """With no fields, the record or the element is taken for an inbound event."""

    where: Expression | None
    each: Expression | None
    fields: Fields


@dataclass(frozen=True)
class Source:
    name: str
    topic: str | None  # None: for files only
    format: str
    registry: str | None
    start: Literal["beginning", "now"] | datetime
    zone: ZoneInfo | None
    where: Expression | None
    maps: tuple[EventMap, ...]

    @property
    def stage(self) -> str:
        return SOURCE_STAGE + self.name

    @property
    def input(self) -> SourceTopic:
        return SourceTopic(f"{self.name}:{self.topic}")


def parse_sources(text: str) -> dict[str, Source]:
    try:
        whole = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InvalidInput(f"not valid TOML: {error}") from None
    _only(whole, ["source"])
    sources: dict[str, Source] = {}
    for number, table in enumerate(_tables("source", whole.get("source", [])), 1):
        try:
            source = _source(table)
        except InvalidInput as error:
            raise InvalidInput(f"source {table.get('name', number)!r:.80}: {error}") from None
        if sources.setdefault(source.name, source) is not source:
            raise InvalidInput(f"two sources are called {source.name!r}")
    return sources


def _tables(name: str, value: object) -> list[dict[str, Any]]:
    tables: list[Any] = value if isinstance(value, list) else [value]
    if not all(isinstance(table, dict) for table in tables):
        raise InvalidInput(f"{name} must be a table, or a list of tables")
    return tables


def _only(table: Mapping[str, object], known: Collection[str], prefix: str = "") -> None:
    for key in sorted(table.keys() - known):
        close = get_close_matches(key.lower(), known, 1)
        advice = f"did you mean {close[0]}?" if close else f"use {', '.join(sorted(known))}"
        raise InvalidInput(f"unknown key {prefix + key!r:.80}; {advice}")


def _text(table: Mapping[str, object], key: str, pattern: str, advice: str) -> str | None:
    if (value := table.get(key)) is None or (isinstance(value, str) and re.fullmatch(pattern, value)):
        return value
    raise InvalidInput(f"{key} must be {advice}")


def _expression(table: Mapping[str, object], key: str, prefix: str = "") -> Expression | None:
    return Expression(prefix + key, table[key]) if key in table else None


def _source(table: dict[str, Any]) -> Source:
    _only(table, _KEYS)
    if not (name := _text(table, "name", r"[A-Za-z0-9._-]{1,100}", "letters, digits, dots, dashes and underscores")):
        raise InvalidInput("name is missing")
    format_ = _text(table, "format", "|".join(FORMATS), f"one of {', '.join(FORMATS)}") or "json"
    registry = _text(table, "registry", r"https?://\S+", "a URL that begins with http:// or https://")
    if format_ in ("avro", "protobuf") and not registry:
        raise InvalidInput(f"the format {format_} needs registry, the URL of your schema registry")
    if registry and format_ not in ("avro", "protobuf", "json-schema"):
        raise InvalidInput("registry needs the format avro, protobuf or json-schema")
    maps = tuple(_map(one, _expression(table, "each")) for one in _tables("map", table.get("map") or {}))
    if format_ == "otlp" and (len(maps) > 1 or maps[0].each or maps[0].where):
        raise InvalidInput("the format otlp finds the messages of a span itself; give one map, and no each")
    return Source(
        name=name,
        topic=_text(table, "topic", r"[A-Za-z0-9._-]{1,249}", "the name of one Kafka topic"),
        format=format_,
        registry=registry,
        start=_start(table.get("start", "beginning")),
        zone=_zone(table["tz"]) if "tz" in table else None,
        where=_expression(table, "where"),
        maps=maps,
    )


def _map(table: dict[str, Any], each: Expression | None) -> EventMap:
    _only(table, {*OWN, "where", "each"}, "map.")
    for name, model in _PARTS.items():
        if isinstance(table.get(name), dict):
            _only(table[name], model.model_fields, f"map.{name}.")
    fields = _fields({key: value for key, value in table.items() if key in OWN}, "map.")
    return EventMap(_expression(table, "where", "map."), _expression(table, "each", "map.") or each, fields)


def _fields(table: dict[str, Any], prefix: str) -> Fields:
    return {
        key: _fields(value, f"{prefix}{key}.") if isinstance(value, dict) else Expression(prefix + key, value)
        for key, value in table.items()
    }


def _start(value: object) -> Literal["beginning", "now"] | datetime:
    if value == "beginning" or value == "now":
        return "now" if value == "now" else "beginning"
    try:
        time = instant(value.isoformat() if isinstance(value, date) else str(value))
    except ValueError:
        raise InvalidInput('start must be "beginning", "now", or a time such as 2026-03-04T10:00:00Z') from None
    return max(time, datetime.fromtimestamp(0, UTC))


def _zone(name: object) -> ZoneInfo:
    try:
        return ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InvalidInput("tz must be a time zone, such as Europe/Berlin") from None
