"""The chat: a hosted model answers a message with the memory and the operator's tools."""

from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from retold.agents.chat.outcome import TurnOutcome
from retold.agents.chat.results import TurnResults
from retold.agents.chat.shapes import ChatReply, ChatSender, ChatStep, HistoryMessage
from retold.agents.chat.turn import ChatTurn, FirstPrompt
from retold.features.arguments import Key
from retold.features.chat.earlier import CHAT, turns_of
from retold.features.chat.history import TurnLog, earlier_calls, identified, read_history, read_memory
from retold.features.chat.own_tools import own_tools
from retold.features.chat.tool_servers import servers_of
from retold.features.memory.search import AllChats
from retold.features.operation import Call
from retold.features.work.arguments import Text
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import RetoldError
from retold.schemas.problems import problem_of
from retold.schemas.usage import Usage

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

MAX_ATTACHED = 8 * 1024 * 1024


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
        Key | None, Field(description="Give one, and a retry logs neither the message nor a reply twice"), _AS_TEXT
    ] = None,
    wait: Annotated[bool, Field(description="Answer only once the facts in the message are known")] = True,
    all_chats: AllChats = False,
) -> ChatReply:
    """Have the hosted model answer a message, with the sender's memory and the operator's tools.

    It reads only the chats in which the sender has written, and stated facts.
    The message, the tool calls and the reply are appended to the log.
    """
    # A request that cannot be served stores nothing. After that, the user's message is kept whatever happens.
    system, space = call.system, call.space
    settings, caller = system.settings, system.caller("CHAT", provider=model_provider)
    with closing(caller.model) as model:
        servers = servers_of(system)
        servers.check(blocked_servers)
        budget, person = settings.chat_context_tokens, identified(system, space, sender)
        turn_log = TurnLog(system, space, chat, person, message_id)
        viewer = None if all_chats else ids.entity_id(space, person.id)
        # First, or the message would find itself.
        memory, memory_trace = read_memory(system, space, person, chat, message, budget, all_chats=all_chats)
        turn_log.log_message(message)
        unasked = TurnOutcome(steps=[], artifacts=[], provider=model.provider, model=model.name, usage=Usage(), cost=0)
        if message_id and (before := _given_before(call, chat, turn_log, unasked)):
            return _reply(chat, turn_log, before, wait=wait)
        turns, trace = read_history(system, space, chat, history, viewer)
        turn_log.trace |= memory_trace | trace
        toolkit = servers.toolkit(own_tools(replace(call, viewer=viewer)), blocked_servers, MAX_ATTACHED)
        today = datetime.now(UTC).date()
        prompt = FirstPrompt(message, turns, person.name or person.id, memory, today, toolkit.notices)
        results = TurnResults(settings.tool_result_limit)
        results.add_earlier(earlier_calls(system, space, chat, person, trace))
        complete = partial(caller.complete, space, "chat")
        turn = ChatTurn(prompt, complete, toolkit, turn_log, call.on_step, settings.retry_wait, results)

        def outcome(**ending: Any) -> TurnOutcome:
            shown = {"steps": turn.steps, "artifacts": results.artifacts}
            return unasked.model_copy(update=shown | {"usage": turn.usage, "cost": caller.budget.spent} | ending)

        try:
            stop = turn.run(settings.chat_max_steps)
        except RetoldError as error:
            turn_log.log_outcome(outcome(error=problem_of(error)))
            if wait and settings.extractor == "local":  # a hosted one has most likely failed too
                turn_log.await_facts()
            raise
        except Exception:  # such as a client that has left
            turn_log.log_outcome(outcome())
            raise
    own = outcome(stop=stop, reply_id=turn_log.log_reply(turn.said("text")))
    overtaking = None if own.reply_id else _given_before(call, chat, turn_log, own)
    if not overtaking:
        turn_log.log_outcome(own)
    return _reply(chat, turn_log, overtaking or own, wait=wait)


def _given_before(call: Call, chat: str, turn_log: TurnLog, spent: TurnOutcome) -> TurnOutcome | None:
    """The answer that another try has stored, with the usage and the cost of this one."""
    with call.system.database.snapshot() as connection:
        if not (stored := turn_log.stored_reply(connection)):
            return None
        (reply_id, text), kept = stored, turns_of(connection, call.space, chat, [turn_log.source]).get(turn_log.source)
    if kept and kept.reply_id == reply_id and kept.said("text") == text:
        return kept.model_copy(update={"usage": spent.usage, "cost": spent.cost})
    bare = {"steps": [ChatStep(type="text", text=text)], "artifacts": [], "stop": "done", "reply_id": reply_id}
    return spent.model_copy(update=bare)


def _reply(chat: str, turn_log: TurnLog, outcome: TurnOutcome, *, wait: bool) -> ChatReply:
    if wait:
        turn_log.await_facts()
    said = {"thinking": outcome.said("thinking"), "conversation": outcome.said("text")}
    shared = {name: value for name, value in outcome if name != "error"}
    return ChatReply.model_validate(shared | said | {"chat": chat, "message_id": turn_log.message_id})


@CHAT.route("GET /chat/options")
def get_chat_options(call: Call) -> ChatOptions:
    """List the providers that a chat may ask for, and the tool servers that it may block."""
    return ChatOptions(providers=list(call.system.settings.providers), servers=servers_of(call.system).names)
