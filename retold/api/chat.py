"""`POST /v1/chat`, as one reply or as server-sent events."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from threading import Event, Thread
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response
from pydantic import BaseModel, Field, create_model
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from retold.agents.chat.shapes import ChatReply, ChatStep
from retold.api.calls import SPACE_HELP, SpaceQuery, call_of, check_again, check_query, permitted
from retold.api.routes import documented
from retold.features.arguments import Arguments
from retold.features.chat.operations import Blocked, Provider, chat
from retold.features.operation import Call
from retold.schemas.errors import InvalidInput, RetoldError
from retold.schemas.problems import Problem, problem_of

log = logging.getLogger(__name__)
router = APIRouter()

_EVENTS = "text/event-stream"
_QUIET_SECONDS = 15  # a proxy closes a stream that stays silent
_AS_EVENTS: Any = {200: {"content": {_EVENTS: {"schema": {"type": "string"}}}}}

ChatRequest: Any = create_model(
    "ChatRequest",
    __base__=chat.arguments,
    __cls_kwargs__={"defer_build": False, "json_schema_extra": {"examples": [dict(chat.example)]}},
    space=(str | None, Field(default=None, min_length=1, max_length=128, description=SPACE_HELP)),
    modelProvider=(Provider, Field(default=None, description="Another name for `model_provider`")),
    blockedServers=(Blocked | None, Field(default=None, description="Another name for `blocked_servers`")),
    stream=(
        bool,
        Field(default=False, description=f"Send each step as a server-sent event, as `Accept: {_EVENTS}` does"),
    ),
)


@router.post(
    "/v1/chat", response_model=ChatReply, responses=_AS_EVENTS, dependencies=[permitted(chat.scope)], **documented(chat)
)
async def post_chat(request: Request, body: Annotated[ChatRequest, Body()], space: SpaceQuery = None) -> Response:
    check_query(request, "space")
    if space and body.space and space != body.space:
        raise InvalidInput("the query and the body name different spaces; name one")
    call = call_of(request, space or body.space, chat.scope)
    if body.model_provider and body.modelProvider not in (None, body.model_provider):
        raise InvalidInput("model_provider and modelProvider name different providers; give one")
    given = {name: getattr(body, name) for name in chat.signature.parameters}
    given["model_provider"] = body.model_provider or body.modelProvider
    given["blocked_servers"] = (*body.blocked_servers, *(body.blockedServers or ()))
    arguments = chat.parse(given)
    if body.stream or request.headers.get("accept", "").lower().startswith(_EVENTS):
        return await _Stream(request, call, arguments).opened()
    reply = await run_in_threadpool(chat.perform, call, arguments)
    return Response(reply.model_dump_json(), media_type="application/json")


class _Left(Exception):
    """The client has gone, so no more is spent on it."""


class _Stream:
    def __init__(self, request: Request, call: Call, arguments: Arguments) -> None:
        self._request, self._left = request, Event()
        self._loop, self._queue = asyncio.get_running_loop(), asyncio.Queue[ChatStep | ChatReply | Exception]()
        Thread(target=self._answer, args=(call, arguments), name="chat", daemon=True).start()

    async def opened(self) -> Response:
        """What fails before the first step is an ordinary error, with its status."""
        if isinstance(first := await self._queue.get(), Exception):
            raise first
        return StreamingResponse(self._events(first), media_type=_EVENTS, headers={"X-Accel-Buffering": "no"})

    def _answer(self, call: Call, arguments: Arguments) -> None:
        try:
            self._put(chat.perform(replace(call, on_step=self._on_step), arguments))
        except Exception as error:
            self._put(error)

    def _on_step(self, step: ChatStep) -> None:
        if self._left.is_set() and step.type not in ("thinking", "text"):  # an answer that is paid for is logged
            raise _Left
        check_again(self._request)
        self._put(step)

    def _put(self, item: ChatStep | ChatReply | Exception) -> None:
        with suppress(RuntimeError):  # the server has stopped
            self._loop.call_soon_threadsafe(self._queue.put_nowait, item)

    async def _events(self, first: ChatStep | ChatReply) -> AsyncIterator[str]:
        item: ChatStep | ChatReply | Exception | None = first
        try:
            while item is None or isinstance(item, ChatStep):
                yield _event("step", item) if item else ": waiting\n\n"
                try:
                    item = await asyncio.wait_for(self._queue.get(), _QUIET_SECONDS)
                except TimeoutError:
                    item = None
            yield _event("error", _problem(item)) if isinstance(item, Exception) else _event("reply", item)
        finally:
            self._left.set()


def _event(name: str, data: BaseModel) -> str:
    # Some readers of events also break lines at these, which JSON leaves as they are.
    text = data.model_dump_json().replace("\x85", r"\u0085").replace("\u2028", r"\u2028").replace("\u2029", r"\u2029")
    return f"event: {name}\ndata: {text}\n\n"


def _problem(error: Exception) -> Problem:
    if isinstance(error, RetoldError):
        return problem_of(error)
    log.error("A chat failed", exc_info=error)
    detail = f"Retold failed with {type(error).__name__}; the server's log has the trace"
    return Problem(type="about:blank", title="Internal Server Error", status=500, detail=detail)
