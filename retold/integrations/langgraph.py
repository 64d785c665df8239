"""For LangGraph, with a state that has `messages`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AnyMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.runnables import RunnableConfig

from retold.client.memory import Retold
from retold.integrations.queries import latest_words
from retold.schemas.errors import InvalidInput


@dataclass(frozen=True)
class RetoldMemory:
    """The user is the `user_id` among a run's `configurable` values."""

    memory: Retold
    max_tokens: int = 1000

    def prompt(self, state: Mapping[str, Any], config: RunnableConfig) -> list[AnyMessage]:
        """The messages, after the user's context."""
        query = latest_words(list(_history(state)))
        known = self.memory.context(user_id=_user_id(config), query=query, max_tokens=self.max_tokens).text
        return [*[SystemMessage(known)] * bool(known), *state["messages"]]

    def log(self, state: Mapping[str, Any], config: RunnableConfig) -> None:
        """A node for the end of a turn."""
        self.memory.add(list(_history(state)), user_id=_user_id(config))


def _history(state: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """LangChain's converter to OpenAI's shape raises on what that API lacks, such as a file's URL."""
    for message in convert_to_messages(state["messages"]):
        if isinstance(message, ToolMessage):
            yield _result(message.tool_call_id, message.content, message.status)
        elif role := _role(message):
            yield {"role": role, "content": [_block(block) for block in message.content_blocks]}


def _role(message: BaseMessage) -> str | None:
    match message:
        case HumanMessage() | ChatMessage(role="user"):
            return "user"
        case AIMessage() | ChatMessage(role="assistant"):
            return "assistant"
    return None


def _block(block: Mapping[str, Any]) -> Mapping[str, Any]:
    match block["type"]:
        case "tool_call" | "server_tool_call":
            call_id = block.get("id") or block["name"]
            return {"type": "tool_use", "id": call_id, "name": block["name"], "input": block.get("args")}
        case "server_tool_result":
            return _result(block["tool_call_id"], block.get("output"), block.get("status"))
    return {**block.get("extras", {}), **block}  # a file's name may be among the extras


def _result(call_id: str, content: object, status: str | None) -> dict[str, Any]:
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": status == "error"}


def _user_id(config: RunnableConfig) -> str:
    if (user_id := config.get("configurable", {}).get("user_id")) is None:
        raise InvalidInput('the run names no user; pass config={"configurable": {"user_id": …}}')
    return str(user_id)
