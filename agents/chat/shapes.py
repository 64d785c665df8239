"""What a chat is sent and answers with, in one shape for all providers."""

from typing import Literal

from pydantic import ConfigDict, Field, JsonValue, field_validator, model_validator

from retold.schemas.base import Frozen
from retold.schemas.usage import Usage

Ending = Literal["done", "max_steps", "max_tokens", "context_exceeded", "refusal", "malformed"]
_Content = str | list[str | dict[str, JsonValue]] | dict[str, JsonValue] | None


class HistoryMessage(Frozen):
    """An earlier turn. Only the words of the user and the assistant are sent on, since old tool calls are done with."""

    role: Literal["user", "assistant", "tool"]
    content: str = Field(max_length=500_000)

    @model_validator(mode="before")
    @classmethod
    def _take_a_reply(cls, given: object) -> object:
        if not isinstance(given, dict) or "content" in given:
            return given
        if "conversation" in given:
            return {"role": given.get("role", "assistant"), "content": given["conversation"]}
        return given | {"content": None} if "tool_calls" in given else given

    @field_validator("content", mode="before", json_schema_input_type=_Content)
    @classmethod
    def _take_the_words(cls, given: object) -> object:
        match given:
            case None:
                return ""
            case {"conversation": words} | {"type": "text", "text": words}:
                return words
            case list():
                parts = (part.get("text") if isinstance(part, dict) else part for part in given)
                return "\n\n".join(part for part in parts if isinstance(part, str))
        return given


class ChatSender(Frozen):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(min_length=1, max_length=256)
    name: str | None = Field(default=None, max_length=1000)
    handle: str | None = Field(default=None, max_length=1000)


class ChatArtifact(Frozen):
    """A structured part of a tool's result, kept whole."""

    id: str
    media_type: str
    title: str
    position: int = Field(description="Its place among the reply's artifacts, from 0")
    content: JsonValue = Field(description="Text, base64 or a JSON value, as `encoding` says")
    encoding: Literal["text", "base64", "json"]
    call_ids: tuple[str, ...] = Field(description="The tool calls that it came from")


class ChatStep(Frozen):
    """One thing that happened on the way to a reply."""

    type: Literal["memory", "thinking", "text", "tool_call", "tool_result", "notice"]
    text: str = Field(default="", description="What the model was shown or wrote, or what went wrong")
    call_id: str | None = Field(
        default=None, description="Pairs a call with its result, and with its row in tool_calls"
    )
    tool: str | None = None
    arguments: JsonValue = None
    is_error: bool = False


class ChatReply(Frozen):
    thinking: str = Field(description="The model's reasoning, where the provider shows it")
    conversation: str = Field(description="What the assistant said")
    artifacts: list[ChatArtifact]
    steps: list[ChatStep]
    stop: Ending = Field(description="`done`, or why the answer was cut short")
    chat: str
    message_id: str = Field(description="Of the user's message in the log")
    reply_id: str | None = Field(description="Of the assistant's. Null if it said nothing, or an erasure overtook it")
    provider: str
    model: str
    usage: Usage
    cost: float = Field(description="In US dollars")
