"""Applies a source's mapping to one record."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from retold.agents.inbound.cloud_events import attributes_in
from retold.agents.inbound.field_names import Json
from retold.agents.inbound.shapes import in_own_shape, source_needed_for_bytes
from retold.agents.intake import json_in
from retold.agents.sources import connect, spans
from retold.agents.sources.definition import EventMap, Fields, Source
from retold.agents.sources.expressions import Context, Expression, Scope
from retold.agents.sources.originals import Original
from retold.agents.sources.times import plain_time
from retold.schemas.errors import InvalidInput
from retold.schemas.inbound import INBOUND_TYPES

Decoder = Callable[[bytes, Context], bytes]
"""Gives the JSON of a binary record."""

_FRAMES = {b"\0": 5, b"\1": 17}  # a registry's magic byte, then a schema's id or its GUID


class Mapped(NamedTuple):
    """One event of a record, or the reason why it gave none."""

    original: Original
    event: Json
    fields: Fields
    problem: str | None = None
    element: int | None = None  # its place in `each`

    @property
    def is_history(self) -> bool:
        """Spans tell of one tool call several times, and not in the same words."""
        return self.original.source.format == "otlp" and str(self.event.get("type")).startswith("tool.")

    def explained(self, problem: str) -> str:
        """With the element, and the expressions of the fields that the problem names."""
        named = dict.fromkeys(re.findall(r"(?:^|; |unknown )(\w+)", problem))
        blamed = [str(one) for name in named if name in self.fields for one in _expressions(self.fields[name])]
        element = "" if self.element is None else f"element {self.element} of each: "
        return element + problem + (f" ({', '.join(blamed)})" if blamed else "")


@dataclass(frozen=True)
class Mapper:
    source: Source
    decode: Decoder

    def events(self, location: str, body: bytes, context: Context) -> list[Mapped]:
        """None for a tombstone, and for what `where` leaves out. It raises only if a registry cannot be asked."""
        whole = Original(self.source, location, context, body)
        try:
            originals = self._decoded(whole) if body else []
        except InvalidInput as error:
            # Erasure finds an unreadable letter by its text, which binary bytes don't show.
            return [self._refused(whole, str(error), in_own_space=body[:1] in b"{[")]
        return [mapped for original in originals for mapped in self._mapped(original)]

    def _decoded(self, whole: Original) -> list[Original]:
        body, context, format_ = whole.body, whole.context, self.source.format
        is_binary = format_ in ("avro", "protobuf") or (format_ == "otlp" and not re.match(rb'\s*\{\s*["}]', body))
        if is_binary and not context.is_json:
            body = self.decode(body, context)
        elif format_ == "json-schema":
            body = body[_FRAMES.get(body[:1], 0) :]
        elif needed := source_needed_for_bytes(body):
            raise InvalidInput(needed)
        value = json_in(body)
        if format_ == "otlp":
            return [Original(self.source, whole.location, context, None, one) for one in spans.one_span_each(value)]
        raw = body if body == whole.raw else None
        value = connect.payload_of(value) if format_ == "connect" else value
        return [] if value is None else [Original(self.source, whole.location, context, raw, value)]

    def _mapped(self, original: Original) -> list[Mapped]:
        try:
            found = list(self._of_span(original) if self.source.format == "otlp" else self._of_record(original))
        except InvalidInput as error:
            return [self._refused(original, str(error))]
        original.events = [mapped.event for mapped in found]
        return found

    def _refused(self, original: Original, problem: str, *, in_own_space: bool = True) -> Mapped:
        """Its space may be known all the same: from the key, a header or a constant."""
        scope = Scope(original.value, original.context)
        for one in self.source.maps if in_own_space else ():
            only_space = _only(one.fields, "space")
            # An event with no mapping may name its own space, where that cannot be seen.
            original.events.append(_event(only_space, original.value, scope, {})[0] if one.fields else {})
        return Mapped(original, {}, {}, problem)

    def _of_record(self, original: Original) -> Iterator[Mapped]:
        record, scope = original.value, Scope(original.value, original.context)
        if self.source.where and not self.source.where.holds(record, scope):
            return
        for one in self.source.maps:
            if one.where and not one.where.holds(record, scope):
                continue
            for index, element in enumerate(_elements(one, record, scope)):
                scope.index = index
                both = record | element if isinstance(record, dict) and isinstance(element, dict) else element
                # A map that gives only a space or a chat adds those to an event that is one already.
                is_event = isinstance(both, dict) and one.fields.keys() <= {"space", "chat", "metadata"}
                given = in_own_shape(both if one.each else _enveloped(both, scope.context)) if is_event else {}
                event, problem = _event(one.fields, both, scope, given)
                if not (one.fields or is_event):
                    problem = "the record is not a JSON object; add each, or a map"
                yield Mapped(original, event, one.fields, problem, index if one.each else None)

    def _of_span(self, original: Original) -> Iterator[Mapped]:
        [one], value = self.source.maps, original.value
        try:
            span = spans.span_in(value if isinstance(value, dict) else {})
            scope = Scope(span, original.context)
            if self.source.where and not self.source.where.holds(span, scope):
                return
            given, _ = _event(_only(one.fields, "chat", "sender"), span, scope, {})
            who = given.get("sender")
            user_id = who.get("id") or who.get("name") if isinstance(who, dict) else who
            events = list(spans.events_of(span, original.context.timestamp, given.get("chat"), user_id))
        except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
            raise InvalidInput("the span, or its list of messages, is not as OpenTelemetry defines it") from None
        for index, found in enumerate(events):
            scope.index = index
            fields = {name: field for name, field in one.fields.items() if _applies(name, found)}
            if "session" in found and "chat" in one.fields:
                fields.setdefault("session", one.fields["chat"])
            event, problem = _event(fields, span, scope, found)
            yield Mapped(original, event, fields, problem)


def _enveloped(record: Json, context: Context) -> Json:
    """A CloudEvent in binary mode has its envelope in headers."""
    attributes: Json = attributes_in(context.headers.items())
    return attributes | {"data": record} if "specversion" in attributes else record


def _only(fields: Fields, *names: str) -> Fields:
    return {name: field for name, field in fields.items() if name in names}


def _applies(name: str, event: Json) -> bool:
    """Of a span's events, `sender` is for the user's messages, and `id` for messages."""
    if name in ("sender", "id"):
        return "sender" in event and (name == "id" or "role" not in event["sender"])
    return name in INBOUND_TYPES[event.get("type", "message.posted")].model_fields


def _elements(one: EventMap, record: object, scope: Scope) -> list[Any]:
    if one.each is None:
        return [record]
    if not isinstance(found := one.each.of(record, scope), list):
        raise InvalidInput(f"{one.each}, which gave no list; if some records have none, leave them out with where")
    return found


def _event(fields: Fields, value: object, scope: Scope, given: Json) -> tuple[Json, str | None]:
    """It has all the fields that could be mapped, for erasure to find a dead letter by."""
    event, problems = given | {"space": given.get("space") or scope.context.space}, []
    for name, field in fields.items():
        event[name] = None
        try:
            event[name] = found = _plain(name, _evaluated(field, value, scope))
            # A default in their place would put the event in another tenant's memory, or make a post of it.
            if found is None and name in ("space", "type"):
                problems.append(f"{name} is missing; write a constant in single quotes")
        except InvalidInput as error:
            problems.append(str(error))
    return event, "; ".join(problems) or None


def _evaluated(field: Expression | Fields, value: object, scope: Scope) -> object:
    if isinstance(field, Expression):
        return field.of(value, scope)
    return {name: _evaluated(inner, value, scope) for name, inner in field.items()}


def _plain(name: str, value: object) -> object:
    """Protobuf and many tables have an empty string for what is absent."""
    if name in ("sender", "entity", "forwarded_from") and isinstance(value, dict):
        return {key: inner for key, inner in value.items() if inner not in ("", None)} or None
    if name.rpartition("_")[2] == "at":
        return plain_time(value)
    return None if value == "" and name not in ("text", "result") else value


def _expressions(field: Expression | Fields) -> Iterator[Expression]:
    if isinstance(field, Expression):
        yield field
    else:
        for inner in field.values():
            yield from _expressions(inner)
