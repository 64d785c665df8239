"""For Pydantic AI: a capability of an agent, or of one run."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic_ai import AgentRunResult, RunContext
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import ModelMessage, RetryPromptPart, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart

from retold.client.memory import AsyncRetold
from retold.integrations.queries import latest_words


@dataclass
class RetoldMemory(AbstractCapability[Any]):
    """`user_id` may be a function of the run, such as `lambda run: run.deps.user_id`."""

    memory: AsyncRetold
    user_id: str | Callable[[RunContext[Any]], str]
    max_tokens: int = 1000

    def _user(self, run: RunContext[Any]) -> str:
        return self.user_id if isinstance(self.user_id, str) else self.user_id(run)

    def get_instructions(self) -> Callable[[RunContext[Any]], Awaitable[str]]:
        async def context(run: RunContext[Any]) -> str:
            query = latest_words(_words(run.prompt or ""))
            return (await self.memory.context(user_id=self._user(run), query=query, max_tokens=self.max_tokens)).text

        return context

    async def after_run(self, ctx: RunContext[Any], *, result: AgentRunResult[Any]) -> AgentRunResult[Any]:
        await self.memory.add(list(_as_openai(result.all_messages())), user_id=self._user(ctx))
        return result


def _words(content: str | Sequence[object]) -> str:
    return content if isinstance(content, str) else "\n".join(part for part in content if isinstance(part, str))


def _as_openai(messages: Sequence[ModelMessage]) -> Iterator[dict[str, Any]]:
    for part in (part for message in messages for part in message.parts):
        match part:
            case UserPromptPart():
                yield {"role": "user", "content": _words(part.content)}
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
