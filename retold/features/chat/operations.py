"""The chat."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from pydantic import BeforeValidator, Field

from retold.agents.chat.shapes import ChatReply, ChatSender, ChatStep, HistoryMessage
from retold.features.admin.keys import Scope
from retold.features.arguments import Arguments, Key
from retold.features.chat.answering import Question, answer
from retold.features.chat.own_tools import own_tools
from retold.features.chat.tool_servers import servers_of
from retold.features.memory.search import AllChats
from retold.features.operation import Call, Part
from retold.features.work.arguments import Text
from retold.schemas.base import Frozen

CHAT = Part("Chat")
Provider = Annotated[Key | None, Field(description="One of RETOLD_PROVIDERS. By default, the first")]
Blocked = Annotated[
    tuple[Key, ...],
    Field(max_length=200, description="Tool servers that may not be used. `retold` is the memory's own"),
]
History = Annotated[
    tuple[HistoryMessage, ...], Field(max_length=2000, description="The turns so far. They are not logged again")
]
_NULL_IS_NONE = BeforeValidator(lambda given: () if given is None else given)  # as clients send an empty list
_AS_TEXT = BeforeValidator(lambda given: str(given) if type(given) is int else given)  # as ids are in events


class ChatOptions(Frozen):
    providers: list[str] = Field(description="The first is the default. With none, there is no chat")
    servers: list[str] = Field(description="The names that `blocked_servers` takes")


@CHAT.route("POST /chat", example={"message": "What should I cook tonight?", "sender": "Ivan"})
def chat(
    call: Call,
    message: Text,
    history: Annotated[History, _NULL_IS_NONE] = (),
    *,
    model_provider: Provider = None,
    blocked_servers: Annotated[Blocked, _NULL_IS_NONE] = (),
    chat: Annotated[Key, _AS_TEXT] = "chat",
    sender: Annotated[
        Key | ChatSender, Field(description="The user's id, or an object with id and name"), _AS_TEXT
    ] = "user",
    message_id: Annotated[
        Key | None, Field(description="Give one, and a retry does not log the message twice"), _AS_TEXT
    ] = None,
    wait: Annotated[bool, Field(description="Answer only once the facts in the message are known")] = True,
    all_chats: AllChats = False,
) -> ChatReply:
    """Have the hosted model answer a message, with the sender's memory and the operator's tools.

    It reads only the chats in which the sender has written, and stated facts.
    The message, the tool calls and the reply are appended to the log.
    """
    asked = Question(message, history, model_provider, blocked_servers, chat, sender, message_id, wait, all_chats)
    return _answer(call, asked, lambda step: None)


def chat_in_steps(call: Call, arguments: Arguments, on_step: Callable[[ChatStep], None]) -> ChatReply:
    """`chat`, for a door that shows each step as it happens. If `on_step` raises, the turn ends."""
    call.access.check(call.space, Scope.WRITE)
    return _answer(call, Question(**dict(arguments)), on_step)


def _answer(call: Call, asked: Question, on_step: Callable[[ChatStep], None]) -> ChatReply:
    tools = own_tools(replace(call, viewer=asked.viewer(call.space)))
    return answer(call.system, call.space, asked, tools, on_step)


@CHAT.route("GET /chat/options")
def get_chat_options(call: Call) -> ChatOptions:
    """List the providers that a chat may ask for, and the tool servers that it may block."""
    return ChatOptions(providers=list(call.system.settings.providers), servers=servers_of(call.system).names)
