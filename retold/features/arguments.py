"""The arguments of operations: how they are checked, and the kinds that many share."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime
from functools import partial
from inspect import Parameter
from math import isfinite
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from retold.schemas.dates import PartialDate, instant, is_date
from retold.schemas.storable import storable

_DEEPEST = 64


def _storable(value: object, depth: int = 0) -> object:
    if depth > _DEEPEST:
        raise ValueError(f"is nested more than {_DEEPEST} deep")
    match value:
        case str() if (mended := storable(value)) != value:  # an enum's member stays one
            return mended
        case dict():
            return {_storable(key): _storable(item, depth + 1) for key, item in value.items()}
        case list() | tuple():
            return [_storable(item, depth + 1) for item in value]
        case float() if not isfinite(value):
            raise ValueError("holds a number that is not finite")
        case int() if not -(2**63) <= value < 2**64:
            raise ValueError("holds a whole number of more than 64 bits; send it as a string")
    return value


class Arguments(BaseModel):
    """A misspelt argument is an error. NUL and lone surrogates become U+FFFD, as in events."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _make_storable(cls, data: object) -> object:
        return _storable(data)


def fields_of(parameters: Mapping[str, Parameter]) -> dict[str, Any]:
    """A function's parameters, as `create_model` takes fields."""
    return {
        name: (arg.annotation, ... if arg.default is arg.empty else arg.default) for name, arg in parameters.items()
    }


def explained(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors in one line, without the input, which may be people's text."""

    def line(error: Mapping[str, Any]) -> str:
        where = ".".join(str(step) for step in error["loc"]).encode(errors="replace").decode() or "the input"
        plain = {"missing": "is missing", "extra_forbidden": "is not an argument"}.get(error["type"])
        own = error["msg"].removeprefix("Value error, ") if error["type"] == "value_error" else None
        return f"{where} {plain or own}" if plain or own else f"{where}: {error['msg'][0].lower()}{error['msg'][1:]}"

    return "; ".join(line(error) for error in list(errors)[:5])


def _instant(value: object, *, closing: bool) -> object:
    if isinstance(value, datetime) and is_date(value):
        return value
    return instant(value.isoformat() if isinstance(value, date) else str(value), closing=closing)


def _day(value: object) -> object:
    return value.isoformat()[:10] if isinstance(value, date) else value


def _as_given(at: datetime) -> str:
    return (at.date() if is_date(at) else at).isoformat()


Since = Annotated[
    datetime,
    BeforeValidator(partial(_instant, closing=False), json_schema_input_type=str),
    PlainSerializer(_as_given, when_used="json"),
    Field(description="A time, or a whole or partial date, which stands for its first instant on a speaker's clock"),
]
AsOf = Annotated[
    datetime,
    BeforeValidator(partial(_instant, closing=True), json_schema_input_type=str),
    PlainSerializer(_as_given, when_used="json"),
    Field(description="A time, or a whole or partial date, which stands for its last instant on a speaker's clock"),
]
Day = Annotated[PartialDate, BeforeValidator(_day)]
Key = Annotated[str, Field(min_length=1, max_length=256)]
EntityName = Annotated[str, Field(min_length=1, max_length=1000, description="An entity's id, name or @handle")]
UserId = Annotated[Key, Field(description="A sender's exact id. Only what that person may see is read")]
Query = Annotated[str, Field(min_length=1, max_length=10_000)]
Share = Annotated[float, Field(ge=0, le=1)]
