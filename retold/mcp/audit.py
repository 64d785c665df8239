"""Logs a tool call by reference: ids, numbers and choices, and only the length of any text.

A query or a refused argument may repeat what is erased, before or after, with no id to tell of it. So none is kept.
"""

import re
import secrets
from collections.abc import Iterator
from datetime import UTC, datetime

from pydantic import BaseModel, JsonValue

from retold.catalogue.operation import Call
from retold.mcp.asking import TOOLS, Asked
from retold.mcp.descriptions import Json, schema_of
from retold.mcp.offering import HELP, PLAIN, stage_of
from retold.schemas.events.calls import Outcome, ToolCalled
from retold.streams.work.commands import execute

_ID = re.compile("[0-9a-f]{24}")
_MOST_IDS = 100


def _is_id(name: str, value: object) -> bool:
    named = name == "id" or name.endswith(("_id", "_ids"))
    return named and isinstance(value, str) and bool(_ID.fullmatch(value))


def _reference(name: str, value: object, schema: Json) -> JsonValue:
    choices = schema.get("enum")
    match value:
        case str() if _is_id(name, value) or (isinstance(choices, list) and value in choices):
            return value
        case str():
            return {"characters": len(value)}
        case bool() | None:
            return value
        case int() | float() if schema.get("type") in ("integer", "number") and abs(value) < 2**53:
            return value
        case list() | dict():
            return {"items": len(value)}
    return {}


def _arguments(asked: Asked) -> Json:
    known = asked.known
    fields: dict[str, Json] = schema_of(known)["properties"] if known else {}
    if known and stage_of(known.name):
        fields = {"session_id": {}} | fields
    kept = {name: _reference(name, each, fields[name]) for name, each in asked.arguments.items() if name in fields}
    if asked.tool in PLAIN:
        return kept
    return {"operation": known.name if known else HELP if asked.for_help else None, "args": kept}


def _ids_in(value: object, name: str = "") -> Iterator[str]:
    """Only from models' own fields: a dict is the caller's data."""
    if isinstance(value, BaseModel):
        for field, each in vars(value).items():
            yield from _ids_in(each, field)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _ids_in(each, name)
    elif _is_id(name, value):
        yield str(value)


def log_call(call: Call, asked: Asked, began: datetime, ending: BaseModel | str) -> None:
    """`ending` is the result, or the kind of failure."""
    now = datetime.now(UTC)
    if isinstance(ending, str):
        outcome, session_id = Outcome(error=ending, at=now), None
    else:
        shown: list[JsonValue] = [*dict.fromkeys(_ids_in(ending))]
        outcome, session_id = Outcome(result={"ids": shown[:_MOST_IDS]}, at=now), vars(ending).get("session_id")
    session_id = session_id or asked.arguments.get("session_id")
    called = ToolCalled(
        session=f"mcp:{session_id if _is_id('id', session_id) else ''}",
        call_id=secrets.token_hex(12),
        tool=asked.tool if asked.tool in TOOLS else "unknown",
        arguments=_arguments(asked),
        at=began,
        outcome=outcome,
        metadata={"key_id": call.access.key_id} if call.access.key_id else None,
    )
    execute(call.system.store, call.space, lambda desk: desk.emit(called))
