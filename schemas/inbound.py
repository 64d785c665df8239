"""What producers send: the inbound events of the public contract."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    StringConstraints,
    ValidationInfo,
    field_validator,
    model_validator,
)
from pydantic_core import to_jsonable_python

from retold.schemas.base import Frozen
from retold.schemas.dates import MAX_OFFSET, PartialDate
from retold.schemas.errors import InvalidInput
from retold.schemas.storable import storable
from retold.schemas.topics import ALL_SPACES

MAX_EVENT_BYTES = 512 * 1024
DEFAULT_SPACE = "default"
_UNIX_SECONDS_FROM = 1e8  # 1973. A smaller number is a date such as 20250304, a count of days, or unset
_UNIX_MILLISECONDS_FROM = 1e11  # the year 5138 in seconds, and 1973 in milliseconds


@dataclass
class Leniency:
    """The validation context: how to read what the producer left unsaid, and what to warn of."""

    zone: tzinfo | None = None
    unknown_fields: set[str] = field(default_factory=set)
    assumed_utc: bool = False


def _id(value: object) -> object:
    whole = type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53)
    return f"{value:.0f}" if whole and type(value) is float else str(value) if whole else value


def _time(value: object) -> object:
    if isinstance(value, str):
        value = value.strip()
        if not re.fullmatch(r"[0-9]{9,13}(\.[0-9]+)?", value):
            try:
                return datetime.fromisoformat(re.sub(r" ?(z|UTC|GMT)$", "Z", value))
            except ValueError:
                raise ValueError("is not a time; write it in ISO 8601, as 2025-03-04T10:15:00+03:00") from None
        value = float(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        if abs(value) < _UNIX_SECONDS_FROM:
            raise ValueError("is too small for Unix seconds; write it in ISO 8601, as 2025-03-04T10:15:00+03:00")
        try:
            return datetime.fromtimestamp(value / 1000 if value >= _UNIX_MILLISECONDS_FROM else value, UTC)
        except (ValueError, OverflowError, OSError):
            raise ValueError("is out of range for Unix seconds or milliseconds") from None
    return value


def _zoned(time: datetime, info: ValidationInfo) -> datetime:
    if not 1000 < time.year < 9000:
        raise ValueError("is out of range; use a year between 1000 and 9000")
    if time.tzinfo is None:
        leniency = info.context or Leniency()
        leniency.assumed_utc |= leniency.zone is None
        time = time.replace(tzinfo=leniency.zone or UTC)
    offset = time.utcoffset()
    if offset and abs(offset) > MAX_OFFSET:
        raise ValueError("is at an offset from UTC that no place has; use one between -15:59 and +15:59")
    # Offsets with seconds, as zones had before standard time, have no RFC 3339 form.
    return time.astimezone(UTC) if offset and offset.seconds % 60 else time


def _date(value: object) -> object:
    if type(value) is int:
        return str(value)
    if isinstance(value, str) and re.match(r"[0-9]{4}-[0-9]{2}-[0-9]{2}[T ]", value):
        return value[:10]
    return value


def _space(name: str) -> str:
    if name == ALL_SPACES:
        raise ValueError(f"cannot be {ALL_SPACES!r}")
    return name


def checked_space(name: str) -> str:
    if not (isinstance(name, str) and 0 < len(name) <= 128) or name == ALL_SPACES:
        raise InvalidInput(f"a space has 1 to 128 characters, and is not {ALL_SPACES}")
    return storable(name)


def event_bytes(event: object) -> bytes:
    """Keeps what is wrong with an event, such as NaN or a lone surrogate, for intake to name or mend."""
    try:
        return json.dumps(event, ensure_ascii=False, default=to_jsonable_python).encode(errors="backslashreplace")
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"an event is not JSON: {error}") from None


# Keys go into indexes, whose entries Postgres limits to 2,700 bytes.
_Key = Annotated[str, StringConstraints(min_length=1, max_length=256)]
Id = Annotated[_Key, BeforeValidator(_id, json_schema_input_type=str | int)]
Space = Annotated[
    Annotated[str, StringConstraints(min_length=1, max_length=128)],
    BeforeValidator(_id, json_schema_input_type=str | int),
    AfterValidator(_space),
]
Name = Annotated[Annotated[str, StringConstraints(max_length=1000)], BeforeValidator(_id)]
Time = Annotated[datetime, BeforeValidator(_time, json_schema_input_type=str | float), AfterValidator(_zoned)]
Date = Annotated[PartialDate, BeforeValidator(_date, json_schema_input_type=str | int)]


class Lenient(Frozen):
    """Null means absent, and an unknown field is noted for a warning."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tolerate(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        if info.context:
            info.context.unknown_fields.update(data.keys() - cls.__pydantic_fields__.keys())
        return {key: value for key, value in data.items() if value is not None}


class Someone(Lenient):
    id: Id | None = None
    name: Name | None = None
    handle: Name | None = None


class Author(Someone):
    role: Literal["user", "assistant", "system"] = "user"

    @model_validator(mode="after")
    def _identified(self) -> "Author":
        if not (self.id or self.name):
            raise ValueError("needs an id or a name")
        return self


def _named(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


class Inbound(Lenient):
    space: Space = DEFAULT_SPACE
    metadata: dict[str, JsonValue] | None = Field(default=None, description="The producer's own data")


class Attached(Lenient):
    kind: Name = Field(default="file", description="Such as image, video, audio, sticker or file")
    name: Name | None = None
    description: str | None = Field(default=None, description="What it shows or says. It is nobody's own word")


class PostMessage(Inbound):
    type: Literal["message.posted"] = "message.posted"
    chat: Id
    id: Id
    sender: Author
    sent_at: Time
    text: str
    edited_at: Time | None = None
    reply_to: Id | None = None
    mentions: tuple[Annotated[Someone, BeforeValidator(_named)], ...] = ()
    forwarded_from: Annotated[Someone, BeforeValidator(_named)] | None = None
    attachments: tuple[Attached, ...] = Field(default=(), description="With any, the text may be left out")
    chat_title: Name | None = Field(default=None, description="What people call the chat")

    @model_validator(mode="before")
    @classmethod
    def _wordless(cls, data: Any) -> Any:
        wordless = isinstance(data, dict) and data.get("attachments") and data.get("text") is None
        return data | {"text": ""} if wordless else data

    @field_validator("sender", mode="before", json_schema_input_type=Author | str | int)
    @classmethod
    def _short_sender(cls, value: object) -> object:
        return {"id": value, "name": value} if isinstance(value, str | int) else value


class EditMessage(Inbound):
    type: Literal["message.edited"]
    chat: Id
    id: Id
    text: str
    edited_at: Time


class DeleteMessage(Inbound):
    type: Literal["message.deleted"]
    chat: Id
    id: Id
    deleted_at: Time


class StatedEntity(Lenient):
    id: Id | None = None
    name: Name | None = None
    kind: str | None = Field(default=None, description="By default person, or the kind that its role implies")
    aliases: tuple[Name, ...] = Field(default=(), max_length=100, description="Other names, such as nicknames")

    @model_validator(mode="before")
    @classmethod
    def _short(cls, value: Any) -> Any:
        return {"id": value, "name": value} if isinstance(value, str) else value


class StateFact(Inbound):
    type: Literal["fact.stated"]
    id: Id
    entity: StatedEntity
    predicate: str
    value: Annotated[str, BeforeValidator(lambda v: str(v) if type(v) in (int, float) else v)]
    stated_at: Time
    valid_from: Date | None = None
    valid_until: Date | None = None
    confidence: float | None = Field(default=None, ge=0, le=1)
    source: Literal["imported", "manual"] = "imported"


class StateItem(Inbound):
    type: Literal["item.stated"]
    id: Id
    entity: StatedEntity
    predicate: str
    text: str
    stated_at: Time
    key: Id | None = Field(default=None, description="A later statement with this key and predicate updates the item")
    status: str | None = None
    date: Date | None = None
    properties: dict[str, JsonValue] = Field(default={}, description="One that names an entity is written as `entity`")
    confidence: float | None = Field(default=None, ge=0, le=1)
    source: Literal["imported", "manual"] = "imported"


class StatedMember(Lenient):
    entity: StatedEntity
    role: str
    label: Name | None = None
    properties: dict[str, JsonValue] | None = None
    valid_from: Date | None = None
    valid_until: Date | None = None


class StateRelation(Inbound):
    type: Literal["relation.stated"]
    id: Id
    relation_type: str
    members: tuple[StatedMember, ...]
    stated_at: Time
    confidence: float | None = Field(default=None, ge=0, le=1)
    source: Literal["imported", "manual"] = "imported"


class WithdrawStatement(Inbound):
    type: Literal["statement.withdrawn"]
    id: Id
    at: Time


class CallTool(Inbound):
    type: Literal["tool.called"]
    id: Id
    session: Id
    tool: Id
    arguments: JsonValue = None
    at: Time
    user_id: Id | None = Field(
        default=None, description="The sender for whom it was called, and with whom it is erased"
    )


class ReturnTool(Inbound):
    type: Literal["tool.returned"]
    id: Id
    session: Id
    result: JsonValue = None
    error: JsonValue = None
    at: Time
    user_id: Id | None = None


Statement = StateFact | StateRelation | StateItem
InboundEvent = PostMessage | EditMessage | DeleteMessage | Statement | WithdrawStatement | CallTool | ReturnTool

INBOUND_TYPES: dict[str, type[InboundEvent]] = {
    "message.posted": PostMessage,
    "message.edited": EditMessage,
    "message.deleted": DeleteMessage,
    "fact.stated": StateFact,
    "relation.stated": StateRelation,
    "item.stated": StateItem,
    "statement.withdrawn": WithdrawStatement,
    "tool.called": CallTool,
    "tool.returned": ReturnTool,
}
