"""For Pydantic AI: a capability of an agent, or of one run."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Self

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    ModelRequest,
    ModelResponse,
    RetryPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext

from retold.client.memory import AsyncRetold
from retold.integrations.queries import latest_words
from retold.schemas.errors import InvalidInput

_PROMPTED = "retold_prompted"


@dataclass
class RetoldMemory(AbstractCapability[Any]):
    """`user_id` may be a function of the run, such as `lambda run: run.deps.user_id`."""

    memory: AsyncRetold
    user_id: str | Callable[[RunContext[Any]], str]
    max_tokens: int = 1000
    _has_prompt: bool = field(default=False, init=False, repr=False)

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        """It sees the history as it was given. The run then merges adjacent requests, which drops their metadata.

        And a run with no prompt takes the end of its history for one, even if that is a tool's content.
        """
        for message, following in pairwise(ctx.messages):
            if isinstance(message, ModelRequest) and _is_marked(message):
                _mark(following)
        last = {type(part) for message in ctx.messages[-1:] for part in message.parts}
        ends_in_prompt = UserPromptPart in last and (ToolReturnPart not in last or _is_marked(ctx.messages[-1]))
        own = copy(self)
        own._has_prompt = ctx.prompt is not None or ends_in_prompt
        return own

    def _user(self, run: RunContext[Any]) -> str:
        if (user_id := self.user_id(run) if callable(self.user_id) else self.user_id) is None:
            raise InvalidInput("the run names no user, as `user_id` gave None; pass the run's deps")
        return user_id

    def get_instructions(self) -> Callable[[RunContext[Any]], Awaitable[str]]:
        async def context(run: RunContext[Any]) -> str:
            query = latest_words([_prompt(run.prompt or "")])
            return (await self.memory.context(user_id=self._user(run), query=query, max_tokens=self.max_tokens)).text

        return context

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Marks the request that has the prompt, for later runs too, which read the history again."""
        if self._has_prompt and not any(isinstance(m, ModelResponse) and m.run_id == ctx.run_id for m in ctx.messages):
            _mark(ctx.messages[-1])
        return request_context

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await self.memory.add(list(_as_openai(result.all_messages())), user_id=self._user(ctx))
        return result


def _mark(message: ModelMessage) -> None:
    message.metadata = (message.metadata or {}) | {_PROMPTED: True}


def _is_marked(message: ModelMessage) -> bool:
    return _PROMPTED in (message.metadata or {})


def _prompt(content: str | Sequence[UserContent]) -> dict[str, Any]:
    blocks = []
    for item in [content] if isinstance(content, str) else content:
        if isinstance(item, str | TextContent):
            blocks.append({"type": "text", "text": item if isinstance(item, str) else item.content})
        elif not isinstance(item, CachePoint):
            # The media type of a URL is a guess, which may fail.
            kind = item.kind.removesuffix("-url") if item.kind.endswith("-url") else item.media_type.partition("/")[0]
            blocks.append({"type": kind if kind in ("image", "audio", "video") else "file"})
    return {"role": "user", "content": blocks}


def _parts(messages: Sequence[ModelMessage]) -> Iterator[object]:
    """Without `ToolReturn.content`, which follows tool results as if the user had said it.

    A prompt comes after all that, and is known by the mark on its request or on the response.
    """
    asked: list[object] = []
    has_prompt = False
    for message in (*messages, ModelResponse([])):
        has_prompt |= _is_marked(message)
        if isinstance(message, ModelRequest):
            asked += message.parts
            continue
        if any(isinstance(part, ToolReturnPart) for part in asked):
            prompt = [part for part in asked if isinstance(part, UserPromptPart)][-1:] if has_prompt else []
            asked = [*(part for part in asked if not isinstance(part, UserPromptPart)), *prompt]
        yield from (*asked, *message.parts)
        asked, has_prompt = [], False


def _as_openai(messages: Sequence[ModelMessage]) -> Iterator[dict[str, Any]]:
    for part in _parts(messages):
        match part:
            case UserPromptPart():
                yield _prompt(part.content)
            case TextPart():
                yield {"role": "assistant", "content": part.content}
            case ToolCallPart():
                call = {"name": part.tool_name, "arguments": part.args_as_json_str()}
                yield {"type": "function_call", "call_id": part.tool_call_id, **call}
            case ToolReturnPart():
                yield {"role": "tool", "tool_call_id": part.tool_call_id, "content": part.model_response_str()}
            case RetryPromptPart(tool_name=str()):
                yield {
                    "type": "tool_result",
                    "tool_use_id": part.tool_call_id,
                    "content": part.model_response(),
                    "is_error": True,
                }
