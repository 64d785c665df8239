"""For Pydantic AI: a capability of an agent, or of one run."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import (
    CachePoint,
    ModelMessage,
    RetryPromptPart,
    TextContent,
    TextPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from retold.client.memory import AsyncRetold
from retold.integrations.queries import latest_words
from retold.schemas.errors import InvalidInput

_UNPROMPTED = "retold_unprompted"


@dataclass
class RetoldMemory(AbstractCapability[Any]):
    """`user_id` may be a function of the run, such as `lambda run: run.deps.user_id`."""

    memory: AsyncRetold
    user_id: str | Callable[[RunContext[Any]], str]
    max_tokens: int = 1000

    def _user(self, run: RunContext[Any]) -> str:
        if (user_id := self.user_id(run) if callable(self.user_id) else self.user_id) is None:
            raise InvalidInput("the run names no user, as `user_id` gave None; pass the run's deps")
        return user_id

    def get_instructions(self) -> Callable[[RunContext[Any]], Awaitable[str]]:
        async def context(run: RunContext[Any]) -> str:
            query = latest_words([_prompt(run.prompt or "")])
            return (await self.memory.context(user_id=self._user(run), query=query, max_tokens=self.max_tokens)).text

        return context

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        for first in result.new_messages()[:1] if ctx.prompt is None else ():
            first.metadata = (first.metadata or {}) | {_UNPROMPTED: True}  # later runs read this message again
        await self.memory.add(list(_as_openai(result.all_messages())), user_id=self._user(ctx))
        return result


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

    A run that begins with the results of deferred tools has its prompt, if any, after all that.
    """
    for at, message in enumerate(messages):
        begins_run = at == 0 or message.run_id != messages[at - 1].run_id
        prompt = message.parts[-1:] if begins_run and _UNPROMPTED not in (message.metadata or {}) else []
        has_results = any(isinstance(part, ToolReturnPart) for part in message.parts)
        for part in message.parts:
            if not (has_results and isinstance(part, UserPromptPart)) or part in prompt:
                yield part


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
