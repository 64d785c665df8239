"""Asks the client for its roots, or for a sample of its model, in either era of the protocol."""

from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, TypeVar

from anyio import CancelScope, from_thread
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import BaseModel, ValidationError

from retold.agents.models.interface import THINKING_ROOM, Request, UserTurn
from retold.features.thinking.peer import Peer, Root
from retold.schemas.errors import RetoldError

Answer = TypeVar("Answer", bound=BaseModel)
Question = types.ListRootsRequest | types.CreateMessageRequest
_ROOTS_SECONDS, _SAMPLE_SECONDS = 30, 300  # a person may have to approve a sample
_MOST_OPEN = 50


class InputNeeded(Exception):
    """Ends the call. Since 2026-07-28 a server cannot ask in mid-call: the client calls again with the answer."""

    def __init__(self, key: str, question: Question) -> None:
        self.result = types.InputRequiredResult(input_requests={key: question})


class OpenQuestions:
    """Each holds a thread and a request's slot. So beyond a number the oldest is given up, and blocks no one else."""

    def __init__(self) -> None:
        self._waiting: list[CancelScope] = []

    async def answer_to(self, question: Question, ask: Callable[[], Awaitable[Answer]]) -> Answer:
        with CancelScope() as scope:
            self._waiting.append(scope)
            for oldest in self._waiting[:-_MOST_OPEN]:
                oldest.cancel()
            try:
                return await ask()
            finally:
                self._waiting.remove(scope)
        raise RetoldError(f"the client did not answer {question.method} before many others were asked")


class ClientPeer(Peer):
    """For a worker thread of the request."""

    def __init__(
        self,
        context: ServerRequestContext[Any],
        answers: Mapping[str, BaseModel],
        repeated: bool,
        questions: OpenQuestions,
    ) -> None:
        self._questions = questions
        self._context, self._answers, self._repeated = context, answers, repeated
        self._offers = context.session.client_capabilities or types.ClientCapabilities()

    def roots(self) -> list[Root]:
        if self._offers.roots is None:
            return []
        listed = self._ask("roots", types.ListRootsRequest(), types.ListRootsResult, _ROOTS_SECONDS)
        return [Root(uri=str(root.uri), name=root.name and root.name.replace("\0", "")) for root in listed.roots]

    def sample(self, request: Request) -> str | None:
        if self._offers.sampling is None:
            return None
        said = (types.TextContent(text=turn.text) for turn in request.turns if isinstance(turn, UserTurn))
        parameters = types.CreateMessageRequestParams(
            messages=[types.SamplingMessage(role="user", content=content) for content in said],
            system_prompt=request.system,
            max_tokens=(request.max_tokens or 1000) + THINKING_ROOM,
        )
        question = types.CreateMessageRequest(params=parameters)
        content = self._ask("sample", question, types.CreateMessageResult, _SAMPLE_SECONDS).content
        return content.text if isinstance(content, types.TextContent) else ""

    def _ask(self, key: str, question: Question, kind: type[Answer], seconds: float) -> Answer:
        context = self._context
        try:
            if context.protocol_version not in MODERN_PROTOCOL_VERSIONS:
                related = ServerMessageMetadata(related_request_id=context.request_id)
                ask = partial(context.session.send_request, question, kind, seconds, related)
                return from_thread.run(self._questions.answer_to, question, ask)
            if key not in self._answers and self._repeated:
                raise RetoldError(f"the client did not answer {question.method}")
            if key not in self._answers:
                raise InputNeeded(key, question)
            return kind.model_validate(self._answers[key].model_dump(mode="json", by_alias=True, exclude_none=True))
        except MCPError as error:
            raise RetoldError(f"the client did not answer {question.method}: {error}") from None
        except ValidationError:
            raise RetoldError(f"the client's answer to {question.method} is not in the protocol's form") from None
