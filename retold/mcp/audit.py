"""Logs a tool call: its result by ids, and its arguments whole if an erasure would find them, or else by length."""

import re
import secrets
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import orjson
from pydantic import BaseModel, JsonValue

from retold.agents.chat.tools import Trace, trace_of
from retold.features.chat.history import trace_of_names
from retold.features.operation import Call, Scope
from retold.mcp.asking import TOOLS, ToolRequest
from retold.mcp.catalogue import CATALOGUES, HELP, PLAIN, Json, Offered, schema_of, stage_of
from retold.projections.db.database import Connection
from retold.projections.erasures.recent import erased_targets
from retold.projections.work.locks import keep_erasure_out
from retold.schemas import ids
from retold.schemas.events.calls import Outcome, ToolCalled
from retold.schemas.events.envelope import Draft

_MOST_IDS = 100
_LONGEST = 16 * 1024  # bytes of one argument

_ID = re.compile("[0-9a-f]{24}")
_MOST_SUBJECTS = 2000
# The results of these catalogues' other writes don't tell where their words went.
_UNTRACED = {*CATALOGUES["memory"], *CATALOGUES["agents"]} - {"remember", "add_message"}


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


def _by_reference(request: ToolRequest) -> Json:
    known = request.known
    fields: dict[str, Json] = schema_of(known)["properties"] if known else {}
    if known and stage_of(known.name):
        fields = {"session_id": {}} | fields
    return {name: _reference(name, value, fields[name]) for name, value in request.arguments.items() if name in fields}


def _whole(request: ToolRequest) -> Json:
    """As the operation read them, so they can be stored."""
    if not (known := request.known):
        return {}
    read = known.parse(request.given_to(known)).model_dump(mode="json", exclude_unset=True)
    return {name: value for name, value in read.items() if len(orjson.dumps(value)) <= _LONGEST}


def _as_called(request: ToolRequest, arguments: Json) -> Json:
    if request.tool in PLAIN:
        return arguments
    return {"operation": request.known.name if request.known else HELP if request.for_help else None, "args": arguments}


def log_call(call: Call, request: ToolRequest, began: datetime, ending: BaseModel | str) -> None:
    """`ending` is the result, or the kind of failure."""
    now, space, kept = datetime.now(UTC), call.space, _by_reference(request)
    if isinstance(ending, str):
        outcome, session_id, whole = Outcome(error=ending, at=now), None, kept
    else:
        shown: list[JsonValue] = [*dict.fromkeys(ids_in(ending))]
        outcome, session_id = Outcome(result={"ids": shown[:_MOST_IDS]}, at=now), vars(ending).get("session_id")
        whole = kept | _whole(request)
    session_id = session_id or request.arguments.get("session_id")
    with call.system.store.commit() as commit:
        keep_erasure_out(commit.connection, space)
        trace = None
        if whole != kept and request.known and isinstance(ending, BaseModel):
            trace = trace_of_call(commit.connection, space, request.known, whole, ending, datetime.now(UTC) - began)
        subjects = trace or Trace()
        called = ToolCalled(
            session=f"mcp:{session_id if is_id('id', session_id) else ''}",
            call_id=secrets.token_hex(12),
            tool=request.tool if request.tool in TOOLS else "unknown",
            arguments=_as_called(request, whole if trace else kept),
            at=began,
            outcome=outcome,
            sources=tuple(sorted(subjects.sources - subjects.entity_ids)),
            entity_ids=tuple(sorted(subjects.entity_ids)),
            metadata={"key_id": call.access.key_id} if call.access.key_id else None,
        )
        commit.emit(Draft(space, ids.digest(space, "mcp call", called.call_id), called))
        # The row is otherwise left to the projection stage, and a caller reads its own writes.
        commit.audited = True


def is_id(name: str, value: object) -> bool:
    named = name == "id" or name.endswith(("_id", "_ids"))
    return named and isinstance(value, str) and bool(_ID.fullmatch(value))


def ids_in(value: object, name: str = "") -> Iterator[str]:
    """Only from models' own fields: a dict is the caller's data."""
    if isinstance(value, BaseModel):
        for field, item in vars(value).items():
            yield from ids_in(item, field)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from ids_in(item, name)
    elif is_id(name, value):
        yield str(value)


def _named(space: str, given: Json) -> Iterator[str]:
    for name, value in given.items():
        for item in value if isinstance(value, list) else [value]:
            if name in ("chat", "chats"):
                yield ids.chat_id(space, str(item))
            elif is_id(name, item):
                yield str(item)


def trace_of_call(
    connection: Connection, space: str, operation: Offered, given: Json, result: BaseModel, took: timedelta
) -> Trace | None:
    """None if an erasure could miss its words. The connection must be keeping erasures out."""
    reads = operation.scope is Scope.READ
    if operation.name in _UNTRACED and not reads:
        return None
    erasures = erased_targets(connection, space, took)
    if any(erasures.values()):  # one ran beside the call, and may have taken what the call stored or showed
        return None
    # What was erased is known only by its hash, so nothing tells whether a later query repeats it.
    if reads and erasures.keys() - ({"record"} if operation.name in CATALOGUES["memory"] else set()):
        return None
    trace = trace_of(space, result.model_dump(mode="json")) | Trace(frozenset(ids_in(result)))
    if reads:
        trace |= trace_of_names(connection, space, orjson.dumps(given).decode())
    elif not trace.identities:
        return None
    trace |= Trace(frozenset(_named(space, given)))
    return trace if len(trace.identities) <= _MOST_SUBJECTS else None
