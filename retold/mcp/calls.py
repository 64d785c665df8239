"""One tool call from end to end: read, checked, performed, logged, and only then answered."""

import logging
from collections.abc import Mapping
from datetime import UTC, datetime

import orjson
from mcp.types import CallToolResult, EmbeddedResource, InputRequiredResult, TextContent
from pydantic import BaseModel

from retold.agents.thinking import stages
from retold.agents.thinking.library import MentalModel
from retold.agents.thinking.stages import REVEALS, Locked
from retold.features.arguments import Arguments
from retold.features.operation import Call, Scope
from retold.features.thinking import records
from retold.features.thinking.entry import get_state
from retold.features.thinking.peer import Peer, called_by
from retold.features.thinking.results import ThinkingState, ThoughtReply
from retold.features.thinking.thoughts import add_thought, critique_thought, read_thoughts, reply_to
from retold.mcp import resources
from retold.mcp.asking import Caller, ToolRequest, WrongCall, snake, unknown
from retold.mcp.audit import log_call
from retold.mcp.catalogue import (
    CATALOGUES,
    OFFERED,
    TOOL_GROUPS,
    Json,
    Offered,
    catalogue_index,
    described,
    described_catalogue,
    example_of,
    schema_of,
    stage_of,
)
from retold.mcp.client_peer import InputNeeded
from retold.mcp.remember import as_the_user
from retold.mcp.resources import CATALOGUE_URI, CIPHER, GUIDE, MODEL_URI, OPERATION_URI
from retold.schemas.errors import InvalidInput, RetoldError, Unavailable
from retold.schemas.problems import problem_of

log = logging.getLogger(__name__)

_MISCALLED = InvalidInput, Locked  # a locked call's arguments are unchecked, and may be wrong too


def answer_call(
    caller: Caller, peer: Peer, tool: str, given: Mapping[str, object], state: str | None
) -> CallToolResult | InputRequiredResult:
    """`state` is what an earlier reply gave the client to repeat the call with."""
    began, request = datetime.now(UTC), ToolRequest.of(tool, given)
    call = Call(caller.system, caller.space, caller.access)  # where the call is logged if its own space is refused
    reply: CallToolResult | InputRequiredResult
    try:
        call = caller.call(request.space)
        with called_by(peer):
            result = _help(call, request) if request.for_help else _perform(call, request, state)
        reply = _success(caller, request, result)
    except InputNeeded as needed:
        _logged(call, request, began, "InputRequired")
        return needed.result
    except Exception as error:
        _logged(call, request, began, type(error).__name__)
        return _failure(caller, request, explained(error))
    except BaseException:
        _logged(call, request, began, "Cancelled")
        raise
    if trouble := _logged(call, request, began, result):
        lost = Unavailable(f"{request.name} was carried out, but the call could not be logged: {trouble}")
        return _failure(caller, request, lost)
    return reply


def explained(error: Exception) -> RetoldError:
    """What an unforeseen error says is kept back: it may quote another's data."""
    if isinstance(error, RetoldError):
        return error
    log.error("An MCP request failed", exc_info=error)
    return RetoldError(f"Retold failed with {type(error).__name__}; the server's log has the trace")


def _logged(call: Call, request: ToolRequest, began: datetime, ending: BaseModel | str) -> RetoldError | None:
    try:
        log_call(call, request, began, ending)
    except Exception as error:
        log.warning("An MCP call was not logged: %s", trouble := explained(error))
        return trouble
    return None


def _perform(call: Call, request: ToolRequest, state: str | None) -> BaseModel:
    operation = request.operation()
    call.access.check(call.space, operation.scope)
    _check_stage(call, operation, request.arguments.get("session_id"))
    given = request.given_to(operation)
    arguments = operation.parse(given if operation.destructive else as_the_user(call, given))
    if operation.name == "add_thought" and vars(arguments)["critique"]:
        return add_and_critique(call, arguments, state)
    result: BaseModel = operation.perform(call, arguments)
    return result


def _check_stage(call: Call, operation: Offered, session_id: object) -> None:
    """Before the arguments, which are of no use to one who is locked out. Notebooks have no other check."""
    if (needed := stage_of(operation.name)) in (None, "entry"):
        return
    if operation.name in TOOL_GROUPS["notebook"] and not call.access.allows(Scope.WRITE):
        return  # such a key cannot start a session, nor prime one
    if not (checked := vars(get_state.parse({"session_id": session_id or None}))["session_id"]):
        # Told only how to unlock it, a model that has forgotten the id would start a second session.
        steps = ", then ".join(stages.steps_for(operation.name, None, needed))
        raise stages.Locked(
            f"{operation.name} is locked without a session_id. Pass your thinking session's. If you have none, {steps}"
        )
    stages.check(operation.name, records.read_progress(call.system, call.space, checked), needed)


def _help(call: Call, request: ToolRequest) -> BaseModel:
    name = request.arguments.get("operation") or request.arguments.get("name")
    part = request.arguments.get("catalogue") or (request.tool if request.tool in TOOL_GROUPS else None)
    name = snake(name) if isinstance(name, str) else name
    if isinstance(name, str) and name in CATALOGUES:
        name, part = None, name
    if name:
        if not (isinstance(name, str) and name in OFFERED):
            raise unknown(name, request.tool)
        return described(OFFERED[name], request.tool)
    if part is None:
        return catalogue_index(call.access)
    if not (isinstance(part, str) and part in CATALOGUES):
        raise WrongCall(f"no catalogue is called {part!r:.80}; there are {', '.join(CATALOGUES)}")
    return described_catalogue(part, call.access)


def add_and_critique(call: Call, arguments: Arguments, added: str | None) -> ThoughtReply:
    """`added` is the thought's id, if this call is the repeat of one that asked for a sample."""
    given, failure = vars(arguments), None
    session_id = given["session_id"]
    added = added or add_thought.perform(call, arguments.model_copy(update={"critique": False})).thought.id
    [thought] = read_thoughts(call, session_id, thought_id=added).items
    try:
        thought = thought if thought.critique else critique_thought(call, session_id, added)
    except InputNeeded as needed:
        needed.result.request_state = added
        raise
    except RetoldError as error:
        failure = str(error)
    with records.dry_run(call.system, call.space) as unit:
        return reply_to(unit, thought, failure, include_guide=given["include_guide"])


def _text(value: object) -> str:
    return orjson.dumps(value).decode()


def _embedded(caller: Caller, uris: list[str]) -> list[EmbeddedResource]:
    return [EmbeddedResource(resource=resources.read(caller, uri)) for uri in uris]


def _documents(request: ToolRequest, result: BaseModel) -> dict[str, str]:
    """The result's fields that are the text of a resource, and its URI."""
    if isinstance(result, MentalModel):
        return {"text": f"{MODEL_URI}/{result.name}"}
    held = (
        {"guide": GUIDE, "primer": CIPHER} if request.name in (*TOOL_GROUPS["session"], *TOOL_GROUPS["think"]) else {}
    )
    return {field: uri for field, uri in held.items() if vars(result).get(field)}


def _unlocked(request: ToolRequest, result: BaseModel) -> list[str]:
    """The descriptions of what this call has opened."""
    uris = [f"{OPERATION_URI}/{name}" for name in REVEALS.get(str(request.name), ())]
    if request.name == "cipher":
        uris.append(f"{CATALOGUE_URI}/think")
    at_domain = isinstance(result, ThinkingState) and result.stage == "domain"
    if at_domain and (request.name == "cipher" or "domain" in request.arguments):
        uris.append(f"{CATALOGUE_URI}/mental_models")
    return uris


def _success(caller: Caller, request: ToolRequest, result: BaseModel) -> CallToolResult:
    """The structured form is the HTTP API's. The text, which a model reads, leaves out what is null."""
    documents = _documents(request, result)
    shown = result.model_dump(mode="json", exclude_none=True) | documents
    embedded = _embedded(caller, [*documents.values(), *_unlocked(request, result)])
    return CallToolResult(
        content=[TextContent(text=_text(shown)), *embedded], structured_content=result.model_dump(mode="json")
    )


def _failure(caller: Caller, request: ToolRequest, error: RetoldError) -> CallToolResult:
    problem = problem_of(error)
    lines, uris = [problem.detail], []
    structured: Json = {"error": problem.model_dump(mode="json")}
    meant = error.meant if isinstance(error, WrongCall) else request.known if isinstance(error, _MISCALLED) else None
    if meant:
        structured |= {"example": example_of(meant, request.tool), "input_schema": schema_of(meant)}
        lines += [f"A right call: {_text(structured['example'])}", f"Its arguments: {_text(schema_of(meant))}"]
    elif isinstance(error, WrongCall):
        uris.append(f"{CATALOGUE_URI}/{request.tool}" if request.tool in TOOL_GROUPS else CATALOGUE_URI)
    said = TextContent(text="\n".join(lines))
    return CallToolResult(content=[said, *_embedded(caller, uris)], structured_content=structured, is_error=True)
