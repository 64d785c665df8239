"""Decides whether the log may keep a call's words, and whose erasure must then take them."""

import re
from collections.abc import Iterator
from datetime import timedelta

import orjson
from pydantic import BaseModel

from retold.agents.chat.traces import Trace, trace_of
from retold.features.admin.keys import Scope
from retold.features.chat.recollection import trace_of_names
from retold.mcp.descriptions import Json
from retold.mcp.offering import CATALOGUES, Offered
from retold.projections.db.database import Connection
from retold.schemas import ids

_ID = re.compile("[0-9a-f]{24}")
_MOST_TIES = 2000
# The results of these catalogues' other writes don't tell where their words went.
_UNTRACED = {*CATALOGUES["memory"], *CATALOGUES["agents"]} - {"remember", "add_message"}
_ERASURES = """
    SELECT target, bool_or(completed_at IS NULL OR requested_at >= clock_timestamp() - %s)
    FROM erasures WHERE space = %s GROUP BY target"""


def is_id(name: str, value: object) -> bool:
    named = name == "id" or name.endswith(("_id", "_ids"))
    return named and isinstance(value, str) and bool(_ID.fullmatch(value))


def ids_in(value: object, name: str = "") -> Iterator[str]:
    """Only from models' own fields: a dict is the caller's data."""
    if isinstance(value, BaseModel):
        for field, each in vars(value).items():
            yield from ids_in(each, field)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from ids_in(each, name)
    elif is_id(name, value):
        yield str(value)


def _named(space: str, given: Json) -> Iterator[str]:
    for name, value in given.items():
        for each in value if isinstance(value, list) else [value]:
            if name in ("chat", "chats"):
                yield ids.chat_id(space, str(each))
            elif is_id(name, each):
                yield str(each)


def trace_of_call(
    connection: Connection, space: str, operation: Offered, given: Json, result: BaseModel, took: timedelta
) -> Trace | None:
    """None if an erasure could miss its words. The connection must be keeping erasures out."""
    reads = operation.scope is Scope.READ
    if operation.name in _UNTRACED and not reads:
        return None
    erasures = dict[str, bool](connection.execute(_ERASURES, (took, space)).fetchall())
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
    return trace if len(trace.identities) <= _MOST_TIES else None
