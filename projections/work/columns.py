"""The column that stands for each field of a record."""

from datetime import datetime
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import AwareDatetime
from sqlalchemy import BigInteger, Boolean, DateTime, Double, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSON
from sqlalchemy.types import TypeEngine

from retold.schemas.work.record import Record

_PLAIN: dict[object, TypeEngine[Any]] = {
    bool: Boolean(),
    int: BigInteger(),
    float: Double[float](),
    datetime: DateTime(timezone=True),
    AwareDatetime: DateTime(timezone=True),
}


def columns_of(kind: type[Record]) -> dict[str, TypeEngine[Any]]:
    """The record's own fields come first."""
    names = sorted(kind.model_fields, key=lambda name: name in Record.model_fields)
    return {name: _column(name, kind.model_fields[name].annotation) for name in names}


def _column(name: str, annotation: Any) -> TypeEngine[Any]:
    origin, parts = get_origin(annotation), [each for each in get_args(annotation) if each not in (NoneType, ...)]
    if origin is Annotated or (origin in (Union, UnionType) and len(parts) == 1):
        return _column(name, parts[0])
    if origin is Literal:
        return _column(name, type(parts[0]))
    if isinstance(annotation, type) and issubclass(annotation, str):
        return Text(collation="C") if name.endswith("_id") else Text()
    if origin in (tuple, list) and parts == [str]:
        return ARRAY(Text)
    # Not jsonb, which would reorder keys and rewrite numbers.
    return JSON() if origin else _PLAIN.get(annotation, JSON())
