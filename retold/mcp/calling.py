"""One tool call from end to end: read, checked, performed, logged, and only then answered."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime

from mcp.types import CallToolResult, InputRequiredResult
from pydantic import BaseModel

from retold.agents.thinking import stages
from retold.features.admin.keys import Scope
from retold.features.operation import Call
from retold.features.thinking import records
from retold.features.thinking.entry import get_state
from retold.features.thinking.peer import Peer, called_by
from retold.mcp import descriptions, replies
from retold.mcp.asking import Asked, Caller, WrongCall, unknown
from retold.mcp.audit import log_call
from retold.mcp.client_peer import InputNeeded
from retold.mcp.critiquing import add_and_critique
from retold.mcp.offering import CATALOGUES, HUBS, OPERATIONS, Offered, stage_of
from retold.mcp.remembering import as_the_user
from retold.mcp.spelling import snake
from retold.schemas.errors import RetoldError, Unavailable

log = logging.getLogger(__name__)


def answer(
    caller: Caller, peer: Peer, tool: str, given: Mapping[str, object], state: str | None
) -> CallToolResult | InputRequiredResult:
    """`state` is what an earlier reply gave the client to repeat the call with."""
    began, asked = datetime.now(UTC), Asked.of(tool, given)
    call = Call(caller.system, caller.space, caller.access)  # where the call is logged if its own space is refused
    reply: CallToolResult | InputRequiredResult
    try:
        call = caller.call(asked.space)
        with called_by(peer):
            result = _help(call, asked) if asked.for_help else _perform(call, asked, state)
        reply = replies.success(caller, asked, result)
    except InputNeeded as needed:
        _logged(call, asked, began, "InputRequired")
        return needed.result
    except Exception as error:
        _logged(call, asked, began, type(error).__name__)
        return replies.failure(caller, asked, explained(error))
    except BaseException:
        _logged(call, asked, began, "Cancelled")
        raise
    if trouble := _logged(call, asked, began, result):
        lost = Unavailable(f"{asked.name} was carried out, but the call could not be logged: {trouble}")
        return replies.failure(caller, asked, lost)
    return reply


def explained(error: Exception) -> RetoldError:
    """What an unforeseen error says is kept back: it may quote another's data."""
    if isinstance(error, RetoldError):
        return error
    log.error("An MCP request failed", exc_info=error)
    return RetoldError(f"Retold failed with {type(error).__name__}; the server's log has the trace")


def _logged(call: Call, asked: Asked, began: datetime, ending: BaseModel | str) -> RetoldError | None:
    try:
        log_call(call, asked, began, ending)
    except Exception as error:
        log.warning("An MCP call was not logged: %s", trouble := explained(error))
        return trouble
    return None


def _perform(call: Call, asked: Asked, state: str | None) -> BaseModel:
    operation = asked.operation()
    call.access.check(call.space, operation.scope)
    _check_stage(call, operation, asked.arguments.get("session_id"))
    given = asked.given_to(operation)
    arguments = operation.parse(given if operation.destructive else as_the_user(call, given))
    if operation.name == "add_thought" and vars(arguments)["critique"]:
        return add_and_critique(call, arguments, state)
    result: BaseModel = operation.perform(call, arguments)
    return result


def _check_stage(call: Call, operation: Offered, session_id: object) -> None:
    """Before the arguments, which are of no use to one who is locked out. Notebooks have no other check."""
    if (needed := stage_of(operation.name)) in (None, "entry"):
        return
    if operation.name in HUBS["notebook"] and not call.access.allows(Scope.WRITE):
        return  # such a key cannot start a session, nor prime one
    if not (checked := vars(get_state.parse({"session_id": session_id or None}))["session_id"]):
        # Told only how to unlock it, a model that has forgotten the id would start a second session.
        steps = ", then ".join(stages.steps_for(operation.name, None, needed))
        raise stages.Locked(
            f"{operation.name} is locked without a session_id. Pass your thinking session's. If you have none, {steps}"
        )
    stages.check(operation.name, records.standing(call.system, call.space, checked), needed)


def _help(call: Call, asked: Asked) -> BaseModel:
    name = asked.arguments.get("operation") or asked.arguments.get("name")
    part = asked.arguments.get("catalogue") or (asked.tool if asked.tool in HUBS else None)
    name = snake(name) if isinstance(name, str) else name
    if isinstance(name, str) and name in CATALOGUES:
        name, part = None, name
    if name:
        if not (isinstance(name, str) and name in OPERATIONS):
            raise unknown(name, asked.tool)
        return descriptions.described(OPERATIONS[name], asked.tool)
    if part is None:
        return descriptions.index(call.access)
    if not (isinstance(part, str) and part in CATALOGUES):
        raise WrongCall(f"no catalogue is called {part!r:.80}; there are {', '.join(CATALOGUES)}")
    return descriptions.catalogue(part, call.access)
