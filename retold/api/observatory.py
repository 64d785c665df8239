"""The observatory's WebSocket."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import anyio
from anyio.lowlevel import checkpoint
from anyio.to_thread import run_sync
from fastapi import APIRouter, WebSocket, WebSocketDisconnect
from pydantic import ValidationError

from retold.api.calls import call_of, check_again
from retold.api.problems import refusal
from retold.features.arguments import explained
from retold.features.observatory.messages import Message, Reason, Refusal, Request
from retold.features.observatory.snapshots import Seen, checked_topic, snapshot
from retold.features.observatory.viewers import Observatory, Viewer
from retold.schemas.errors import InvalidInput, NotFound, RetoldError, Unauthorized
from retold.schemas.problems import problem_of

router = APIRouter(prefix="/v1")

MAX_TOPICS = 100
_CHECK_EVERY, _SEND_PATIENCE = 1, 30
_POLICY, _TRY_LATER = 1008, 1013
_USAGE = 'send JSON such as {"type": "subscribe", "topic": "sessions"}'


@router.websocket("/observatory")
async def observe(socket: WebSocket) -> None:
    try:
        call = call_of(socket, socket.query_params.get("space"))
    except RetoldError as error:
        return await socket.send_denial_response(refusal(error))
    if not hasattr(socket.app.state, "observatory"):
        socket.app.state.observatory = Observatory(call.system.store)
    await socket.accept()
    return await _Connection(socket, socket.app.state.observatory, call.space).serve()


class _Connection:
    def __init__(self, socket: WebSocket, observatory: Observatory, space: str) -> None:
        self._socket, self._observatory = socket, observatory
        self._wakeup = asyncio.Event()
        self._viewer = Viewer(space, partial(asyncio.get_running_loop().call_soon_threadsafe, self._wakeup.set))
        self._seen: dict[str, Seen] = {}
        self._turn = anyio.Lock()  # no live event may pass the snapshot that is being read
        self._ending: BaseException | None = None

    async def serve(self) -> None:
        async def until_it_ends(part: Callable[[], Awaitable[None]]) -> None:
            try:
                await part()
            except (RetoldError, TimeoutError, WebSocketDisconnect) as error:
                self._ending = self._ending or error
            parts.cancel_scope.cancel()

        try:
            async with anyio.create_task_group() as parts:
                for part in (self._listen, self._pass_on, self._keep_checking):
                    parts.start_soon(until_it_ends, part)
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(self._observatory.leave, self._viewer)
        await self._close()

    async def _close(self) -> None:
        with suppress(WebSocketDisconnect, RuntimeError), anyio.move_on_after(2):
            if isinstance(self._ending, RetoldError):
                await self._tell(Refusal(error=problem_of(self._ending)))
                await self._socket.close(_POLICY if isinstance(self._ending, Unauthorized) else _TRY_LATER)
            elif isinstance(self._ending, TimeoutError):
                await self._socket.close(_TRY_LATER, "too slow")

    async def _send(self, text: str) -> None:
        with anyio.fail_after(_SEND_PATIENCE):
            await self._socket.send_text(text)
        await checkpoint()  # a socket with room never yields, and a long queue would hold up every other request

    async def _tell(self, message: Message) -> None:
        await self._send(message.model_dump_json())

    async def _keep_checking(self) -> None:
        while True:
            await anyio.sleep(_CHECK_EVERY)
            await run_sync(check_again, self._socket)
            self._observatory.check()

    async def _listen(self) -> None:
        await run_sync(self._observatory.join, self._viewer)
        for topic in self._socket.query_params.getlist("topic"):
            await self._answer(Request.model_construct(type="subscribe", topic=topic))
        while (received := await self._socket.receive())["type"] != "websocket.disconnect":
            try:
                request = Request.model_validate_json(received.get("text") or received.get("bytes") or "")
            except ValidationError as error:
                await self._tell(Refusal(error=problem_of(InvalidInput(f"{explained(error.errors())}; {_USAGE}"))))
            else:
                await self._answer(request)

    async def _answer(self, request: Request) -> None:
        async with self._turn:
            try:
                if request.type == "ping":
                    await self._tell(Message(type="pong"))
                elif request.type == "subscribe":
                    await self._subscribe(checked_topic(request.topic), "subscribed")
                else:
                    self._drop(checked_topic(request.topic))
                    await self._tell(Message(type="unsubscribed", topic=request.topic))
            except (InvalidInput, NotFound) as error:
                self._drop(request.topic)
                await self._tell(Refusal(topic=request.topic, error=problem_of(error)))

    async def _subscribe(self, topic: str, reason: Reason) -> None:
        """It listens first and reads second, and `Seen` drops what both have brought."""
        if len(topics := self._viewer.topics | {topic}) > MAX_TOPICS:
            raise InvalidInput(f"a socket has at most {MAX_TOPICS} topics; unsubscribe from one")
        self._viewer.topics = topics
        await run_sync(check_again, self._socket)
        told, self._seen[topic] = await run_sync(snapshot, self._observatory.store, self._viewer.space, topic, reason)
        await self._tell(told)

    def _drop(self, topic: str) -> None:
        self._viewer.topics -= {topic}
        self._seen.pop(topic, None)

    async def _pass_on(self) -> None:
        while await self._wakeup.wait():
            async with self._turn:
                self._wakeup.clear()
                owed, items = self._viewer.take()
                await run_sync(check_again, self._socket)
                if owed:
                    await self._start_again(owed)
                for item in items:
                    if (seen := self._seen.get(item.topic)) and seen.admits(item):
                        await self._send(item.text)

    async def _start_again(self, reason: Reason) -> None:
        for topic in list(self._seen):
            try:
                await self._subscribe(topic, reason)
            except NotFound:
                self._drop(topic)
                await self._tell(Message(type="session.erased", topic=topic))
