"""Logs a tool call: its result by ids, and its arguments whole if an erasure would find them, or else by length."""

import secrets
from datetime import UTC, datetime

import orjson
from pydantic import BaseModel, JsonValue

from retold.agents.chat.traces import Trace
from retold.features.operation import Call
from retold.mcp.asking import TOOLS, Asked
from retold.mcp.descriptions import Json, schema_of
from retold.mcp.offering import HELP, PLAIN, stage_of
from retold.mcp.tracing import ids_in, is_id, trace_of_call
from retold.projections.work.locks import keep_erasure_out
from retold.schemas import ids
from retold.schemas.events.calls import Outcome, ToolCalled
from retold.schemas.events.envelope import Draft

_MOST_IDS = 100
_LONGEST = 16 * 1024  # bytes of one argument


def _reference(name: str, value: object, schema: Json) -> JsonValue:
    choices = schema.get("enum")
    match value:
        case str() if is_id(name, value) or (isinstance(choices, list) and value in choices):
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


def _by_reference(asked: Asked) -> Json:
    known = asked.known
    fields: dict[str, Json] = schema_of(known)["properties"] if known else {}
    if known and stage_of(known.name):
        fields = {"session_id": {}} | fields
    return {name: _reference(name, each, fields[name]) for name, each in asked.arguments.items() if name in fields}


def _whole(asked: Asked) -> Json:
    """As the operation read them, so they can be stored."""
    if not (known := asked.known):
        return {}
    read = known.parse(asked.given_to(known)).model_dump(mode="json", exclude_unset=True)
    return {name: each for name, each in read.items() if len(orjson.dumps(each)) <= _LONGEST}


def _as_called(asked: Asked, arguments: Json) -> Json:
    if asked.tool in PLAIN:
        return arguments
    return {"operation": asked.known.name if asked.known else HELP if asked.for_help else None, "args": arguments}


def log_call(call: Call, asked: Asked, began: datetime, ending: BaseModel | str) -> None:
    """`ending` is the result, or the kind of failure."""
    now, space, kept = datetime.now(UTC), call.space, _by_reference(asked)
    if isinstance(ending, str):
        outcome, session_id, whole = Outcome(error=ending, at=now), None, kept
    else:
        shown: list[JsonValue] = [*dict.fromkeys(ids_in(ending))]
        outcome, session_id = Outcome(result={"ids": shown[:_MOST_IDS]}, at=now), vars(ending).get("session_id")
        whole = kept | _whole(asked)
    session_id = session_id or asked.arguments.get("session_id")
    with call.system.store.commit() as commit:
        keep_erasure_out(commit.connection, space)
        trace = None
        if whole != kept and asked.known and isinstance(ending, BaseModel):
            trace = trace_of_call(commit.connection, space, asked.known, whole, ending, datetime.now(UTC) - began)
        ties = trace or Trace()
        called = ToolCalled(
            session=f"mcp:{session_id if is_id('id', session_id) else ''}",
            call_id=secrets.token_hex(12),
            tool=asked.tool if asked.tool in TOOLS else "unknown",
            arguments=_as_called(asked, whole if trace else kept),
            at=began,
            outcome=outcome,
            sources=tuple(sorted(ties.sources - ties.entity_ids)),
            entity_ids=tuple(sorted(ties.entity_ids)),
            metadata={"key_id": call.access.key_id} if call.access.key_id else None,
        )
        commit.emit(Draft(space, ids.digest(space, "mcp call", called.call_id), called))
        # The row is otherwise left to the projection stage, and a caller reads its own writes.
        commit.audited = True
