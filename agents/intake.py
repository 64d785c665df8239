"""Reads what a producer sent, and translates it into a stored event."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NoReturn

import orjson
from pydantic import JsonValue, ValidationError
from pydantic_core import ErrorDetails

from retold.agents.inbound.cloud_events import is_cloud_event, unwrapped
from retold.agents.inbound.shapes import in_own_shape, source_needed, source_needed_for_bytes
from retold.agents.validation import validated
from retold.schemas import ids, inbound
from retold.schemas.claims import PERSON, Claim, FactClaim, ItemClaim, Member, Mention, RelationClaim
from retold.schemas.errors import InvalidInput
from retold.schemas.events.calls import Outcome, ToolCalled, ToolReturned
from retold.schemas.events.claims import ClaimsMade, Origin, SourceWithdrawn
from retold.schemas.events.messages import MessageDeleted, MessageEdited, MessagePosted
from retold.schemas.events.payload import Payload
from retold.schemas.inbound import INBOUND_TYPES, MAX_EVENT_BYTES, InboundEvent, Leniency
from retold.schemas.ontology import Ontology
from retold.schemas.people import Attachment, Named, Sender
from retold.schemas.topics import ALL_SPACES

MAX_DEPTH = 64
CONFIDENCE = {"imported": 0.9, "manual": 1.0}

_NEEDS_CARE = re.compile(rb"\\u0000|[0-9]{19}")  # NUL, and integers that orjson would round
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_HINTS = {
    "sent_at": "; add an ISO 8601 time",
    "stated_at": "; add an ISO 8601 time",
    "sender": "; add a name, or an object with an id and a name",
    "id": "; add the producer's own id for it",
}


def read_json(body: bytes) -> dict[str, Any]:
    if len(body) > MAX_EVENT_BYTES:
        raise InvalidInput(f"the event is larger than {MAX_EVENT_BYTES // 1024} KiB; split or shorten it")
    if not body.strip():
        raise InvalidInput("the event is empty; a tombstone deletes nothing, so send message.deleted")
    if not isinstance(value := json_in(body), dict):
        raise InvalidInput("the event is not a JSON object; send one object for each event")
    return value


def json_in(body: bytes) -> object:
    """A JSON value in which NUL and lone surrogates have become U+FFFD."""
    value: object = None
    if not _NEEDS_CARE.search(body) and body.count(b"{") + body.count(b"[") <= MAX_DEPTH:
        with suppress(orjson.JSONDecodeError):
            value = orjson.loads(body)
    return _read_carefully(body) if value is None else value


def read_event(body: bytes) -> dict[str, Any]:
    """In the contract's shape, if it came in one that needs no mapping."""
    event = in_own_shape(record := read_json(body))
    encoded = is_cloud_event(record) and not isinstance(record.get("data"), dict)  # so it has not been checked
    return read_json(inbound.event_bytes(event)) if encoded else event


def refusal(body: bytes, error: InvalidInput) -> str:
    """The reason, and that the record needs a source if it does."""
    if needed := source_needed_for_bytes(body):
        return needed
    with suppress(InvalidInput):
        if is_cloud_event(unwrapped(record := read_json(body))):
            return "the data of this CloudEvent is not a JSON object; send the event's fields in it"
        needed = source_needed(record)
    return f"{needed} ({error})" if needed else str(error)


def _read_carefully(body: bytes) -> object:
    def refuse(constant: str) -> NoReturn:
        raise InvalidInput(f"not valid JSON: {constant} is no JSON number; use null")

    try:
        text = body.decode("utf-8-sig", "surrogatepass")
        return _cleaned(json.loads(text, strict=False, parse_constant=refuse), MAX_DEPTH)
    except UnicodeDecodeError as error:
        raise InvalidInput(f"byte {error.start + 1} is not UTF-8; send the event as UTF-8") from None
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}") from None
    except RecursionError:
        raise InvalidInput(f"the event is nested more than {MAX_DEPTH} deep") from None
    except ValueError:
        raise InvalidInput("not valid JSON: a number is too long") from None


def _cleaned(value: object, depth: int) -> object:
    if depth < 0:
        raise RecursionError
    match value:
        case str():
            return _UNSTORABLE.sub("\ufffd", value)
        case dict():
            return {_cleaned(key, depth): _cleaned(item, depth - 1) for key, item in value.items()}
        case list():
            return [_cleaned(item, depth - 1) for item in value]
        case int() if not -(2**63) <= value < 2**63:
            return str(value)
        case float() if abs(value) == float("inf"):
            raise ValueError
    return value


def parse(raw: dict[str, Any], space: str, leniency: Leniency) -> InboundEvent:
    name = raw.get("type") or "message.posted"
    model = INBOUND_TYPES.get(name) if isinstance(name, str) else None
    if model is None:
        raise InvalidInput(f"unknown type {name!r:.60}; use one of {', '.join(INBOUND_TYPES)}")
    try:
        event = model.model_validate({**raw, "type": name, "space": _or(raw.get("space"), space)}, context=leniency)
    except ValidationError as error:
        raise InvalidInput("; ".join(map(_explain, error.errors()[:3]))) from None
    if isinstance(event, inbound.CallTool) and "arguments" not in raw:
        raise InvalidInput("arguments is missing; send {} for none")
    if isinstance(event, inbound.ReturnTool) and "result" not in raw and raw.get("error") is None:
        raise InvalidInput("result and error are both missing; add one")
    return event


def _or(value: object, default: object) -> object:
    return default if value is None or value == "" else value


def _explain(error: ErrorDetails) -> str:
    field = ".".join(map(str, error["loc"]))
    if error["type"] == "missing":
        return f"{field} is missing{_HINTS.get(field, '')}"
    if field == "sender.role":
        return "sender.role should be 'user' for any person, staff too, 'assistant' for a bot, or 'system'"
    if error["type"] == "string_pattern_mismatch":
        return f"{field} is not a date; write 2019, 2025-03 or 2025-03-04"
    if error["type"] == "string_too_short":
        return f"{field} is empty"
    message = re.sub(r"^(Value error, |(Input|String) )| or instance of \w+", "", error["msg"])
    return f"{field} {message}" if re.match("(should|is|needs|cannot) ", message) else f"{field}: {message}"


def translate(event: InboundEvent, ontology: Ontology) -> Payload:
    space = event.space
    match event:
        case inbound.PostMessage():
            return _post(event)
        case inbound.EditMessage(chat=chat, id=id_):
            source = ids.message_source(space, chat, id_)
            return MessageEdited(
                source=source, chat=chat, id=id_, text=event.text, edited_at=event.edited_at, metadata=event.metadata
            )
        case inbound.DeleteMessage(chat=chat, id=id_):
            source = ids.message_source(space, chat, id_)
            return MessageDeleted(source=source, chat=chat, id=id_, deleted_at=event.deleted_at)
        case inbound.StateFact() | inbound.StateRelation() | inbound.StateItem():
            source = ids.statement_source(space, event.id)
            origin = Origin(source=source, kind=event.source, said_at=event.stated_at, statement_id=event.id)
            claim = validated(_stated(event, ontology), ontology)
            metadata = None if claim.type == "relation" else event.metadata
            return ClaimsMade(origin=origin, claims=(claim,), metadata=metadata)
        case inbound.WithdrawStatement():
            return SourceWithdrawn(source=ids.statement_source(space, event.id), at=event.at)
        case inbound.CallTool(session=session, id=id_, metadata=metadata):
            return ToolCalled(
                session=session,
                call_id=id_,
                tool=event.tool,
                arguments=event.arguments,
                at=event.at,
                metadata=metadata,
                entity_ids=_users(event),
            )
        case inbound.ReturnTool():
            outcome = Outcome(result=event.result, error=_as_text(event.error), at=event.at)
            return ToolReturned(
                session=event.session,
                call_id=event.id,
                outcome=outcome,
                metadata=event.metadata,
                entity_ids=_users(event),
            )


def _users(event: inbound.CallTool | inbound.ReturnTool) -> tuple[str, ...]:
    return (ids.entity_id(event.space, event.user_id),) if event.user_id else ()


def _as_text(value: JsonValue) -> str | None:
    return value if value is None or isinstance(value, str) else orjson.dumps(value).decode()


def _post(event: inbound.PostMessage) -> MessagePosted:
    author = event.sender
    sender_id = author.id or (author.name or "")[:256]
    name = (author.name or "").strip() or author.handle or sender_id
    return MessagePosted(
        source=ids.message_source(event.space, event.chat, event.id),
        chat=event.chat,
        id=event.id,
        sender=Sender(id=sender_id, name=name, handle=author.handle or None, role=author.role),
        sent_at=event.sent_at,
        text=event.text,
        edited_at=event.edited_at,
        reply_to=event.reply_to,
        mentions=tuple(Named(**vars(named)) for named in event.mentions if named.id or named.name or named.handle),
        forwarded_from=Named(**vars(event.forwarded_from)) if event.forwarded_from else None,
        attachments=tuple(Attachment(**vars(attached)) for attached in event.attachments) or None,
        chat_title=(event.chat_title or "").strip() or None,
        metadata=event.metadata,
    )


def _stated(event: inbound.Statement, ontology: Ontology) -> Claim:
    confidence = CONFIDENCE[event.source] if event.confidence is None else event.confidence
    if isinstance(event, inbound.StateItem):
        properties, parties = stated_properties(event.properties, event.predicate, ontology)
        return ItemClaim(
            subject=_subject(event, ontology),
            predicate=event.predicate,
            text=event.text,
            confidence=confidence,
            status=event.status,
            date=event.date,
            key=event.key,
            properties=properties,
            parties={name: _party(name, value) for name, value in parties.items()},
        )
    if isinstance(event, inbound.StateFact):
        return FactClaim(
            subject=_subject(event, ontology),
            predicate=event.predicate,
            value=event.value,
            confidence=confidence,
            valid_from=event.valid_from,
            valid_until=event.valid_until,
        )
    kinds = {}  # an employer with no kind is an organisation
    if predicate := ontology.mirrored_by(event.relation_type):
        kinds[ontology.relations[event.relation_type].roles[1]] = ontology.predicates[predicate].value_kind
    members = tuple(
        Member.model_validate(vars(member) | {"entity": _mention(member.entity, kinds.get(member.role) or PERSON)})
        for member in event.members
    )
    return RelationClaim(
        relation_type=event.relation_type, members=members, confidence=confidence, metadata=event.metadata
    )


def stated_properties(
    given: Mapping[str, JsonValue], predicate: str, ontology: Ontology
) -> tuple[dict[str, str | int | float], dict[str, JsonValue]]:
    """An item's plain properties, and those that name an entity. Null means absent."""
    formats = ontology.predicates[predicate].properties if predicate in ontology.predicates else {}
    plain: dict[str, str | int | float] = {}
    parties: dict[str, JsonValue] = {}
    for name, value in given.items():
        if value is None:
            continue
        if formats.get(name) == "entity":
            parties[name] = value
        elif isinstance(value, dict | list | bool):
            raise InvalidInput(f"the property {name[:64]!r} should be text or a number; put other data in metadata")
        else:
            plain[name] = value
    return plain, parties


def _party(name: str, value: JsonValue) -> Mention:
    try:
        return _mention(inbound.StatedEntity.model_validate(str(value) if type(value) is int else value), PERSON)
    except (ValidationError, InvalidInput):
        raise InvalidInput(
            f"the property {name} names an entity; give an id, or an object with an id or a name"
        ) from None


def _subject(event: inbound.StateFact | inbound.StateItem, ontology: Ontology) -> Mention:
    predicate = ontology.predicates.get(event.predicate)
    return _mention(event.entity, (predicate and predicate.subject_kind) or PERSON)


def _mention(entity: inbound.StatedEntity, kind: str) -> Mention:
    if not (entity.id or (entity.name or "").strip()):
        raise InvalidInput("entity needs an id or a name")
    name = (entity.name or "").strip() or None
    return Mention(id=entity.id, name=name, aliases=entity.aliases, kind=entity.kind or kind)


def named_space(raw: dict[str, Any]) -> str | None:
    """The space of an event that may be bad otherwise."""
    named = raw.get("space")
    return str(named) if isinstance(named, str | int) and 0 < len(str(named)) <= 128 and named != ALL_SPACES else None


def space_in_damaged(body: bytes) -> str | None:
    """Of a record that is cut off or too large, if its bytes name just one."""
    found = set(re.findall(rb'"space"\s*:\s*"([^"\\\0]+)"', body))
    return named_space({"space": found.pop().decode(errors="replace")}) if len(found) == 1 else None


def subjects_of(space: str, raw: dict[str, Any]) -> list[str]:
    """As much of a bad event's identity as can be read, for erasure to find it by."""

    def text(value: object) -> str | None:
        value = (value.get("id") or value.get("name")) if isinstance(value, dict) else value
        return str(value) if isinstance(value, str | int) else None

    chat, own_id = text(raw.get("chat")), text(raw.get("id"))
    listed = raw["members"] if isinstance(raw.get("members"), list) else []
    members = [member.get("entity") for member in listed if isinstance(member, dict)]
    found = [ids.entity_id(space, key) for key in map(text, [raw.get("sender"), raw.get("entity"), *members]) if key]
    if chat:
        found.append(ids.chat_id(space, chat))
    if own_id:
        found.append(ids.message_source(space, chat, own_id) if chat else ids.statement_source(space, own_id))
    return found


def storable(value: JsonValue) -> object:
    """A model's JSON, held to the same limits as a producer's."""
    try:
        return _cleaned(value, MAX_DEPTH)
    except (RecursionError, ValueError):
        return None
