"""Answers one message of a chat."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from retold.agents.chat.exchange import Exchange
from retold.agents.chat.prompt import Opening
from retold.agents.chat.shapes import ChatReply, ChatSender, ChatStep, HistoryMessage
from retold.agents.chat.tools import Offer
from retold.features.chat.journal import ChatJournal
from retold.features.chat.recollection import identified, read_history, recollect
from retold.features.chat.tool_servers import servers_of
from retold.schemas import ids
from retold.schemas.errors import RetoldError
from retold.settings import Values
from retold.system import System

MAX_ATTACHED = 8 * 1024 * 1024


@dataclass(frozen=True)
class Question:
    message: str
    history: Sequence[HistoryMessage]
    model_provider: str | None
    blocked_servers: Sequence[str]
    chat: str
    sender: str | ChatSender
    message_id: str | None
    wait: bool
    all_chats: bool

    def viewer(self, space: str) -> str | None:
        """The entity of the person to whose chats the answer keeps, if it does."""
        sender_id = self.sender if isinstance(self.sender, str) else self.sender.id
        return None if self.all_chats else ids.entity_id(space, sender_id)


def retry_wait(values: Values) -> float:
    return 1 if (seconds := values.number("RETRY_WAIT")) is None else seconds


def answer(
    system: System, space: str, asked: Question, own_tools: Sequence[Offer], on_step: Callable[[ChatStep], None]
) -> ChatReply:
    """A request that cannot be served stores nothing. After that, the user's message is kept whatever happens."""
    values, caller = system.settings.values, system.caller("CHAT", provider=asked.model_provider)
    with closing(caller.model) as model:
        servers = servers_of(system)
        servers.check(asked.blocked_servers)
        max_steps, budget = values.count("CHAT_MAX_STEPS") or 12, values.count("CHAT_CONTEXT_TOKENS") or 1500
        first_wait, sender = retry_wait(values), identified(system, space, asked.sender)
        journal = ChatJournal(system, space, asked.chat, sender, asked.message_id)
        # First, or the message would find itself.
        memory = recollect(system, space, sender, asked.chat, asked.message, budget, all_chats=asked.all_chats)
        journal.log_message(asked.message)
        history, trace = read_history(system, space, asked.chat, asked.history, asked.viewer(space))
        journal.trace |= memory.trace | trace
        toolkit = servers.toolkit(own_tools, asked.blocked_servers, MAX_ATTACHED)
        today = datetime.now(UTC).date()
        opening = Opening(asked.message, history, sender.name or sender.id, memory.text, today, toolkit.notices)
        exchange = Exchange(opening, partial(caller.complete, space, "chat"), toolkit, journal, on_step, first_wait)
        try:
            stop = exchange.hold(max_steps)
        except RetoldError:
            if asked.wait and system.settings.extractor == "local":  # a hosted one has most likely failed too
                journal.await_facts()
            raise
    reply_id = journal.log_reply(exchange.said("text"))
    if asked.wait:
        journal.await_facts()
    return ChatReply(
        thinking=exchange.said("thinking"),
        conversation=exchange.said("text"),
        artifacts=exchange.artifacts,
        steps=exchange.steps,
        stop=stop,
        chat=asked.chat,
        message_id=journal.message_id,
        reply_id=reply_id,
        provider=model.provider,
        model=model.name,
        usage=exchange.usage,
        cost=caller.budget.spent,
    )
