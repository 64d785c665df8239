"""Reads the memory for a chat's turn and logs the turn, with the identities whose erasure must take each part."""

import logging
import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime

import orjson
from pydantic import JsonValue, ValidationError
from pydantic_core import to_jsonable_python

from retold.agents.chat.outcome import TurnOutcome
from retold.agents.chat.results import FinishedCall
from retold.agents.chat.shapes import ChatSender, HistoryMessage
from retold.agents.chat.tools import Attachment, ToolOutput, Trace, possible_names, trace_of
from retold.agents.context import context_text
from retold.agents.fusion import keys
from retold.agents.models.interface import ToolUse
from retold.features.memory.messages import append
from retold.features.memory.search import material_for
from retold.features.memory.viewers import View
from retold.features.operation import Call
from retold.projections.db.database import Connection
from retold.projections.erasures.recent import erased_since
from retold.projections.facts.entity_ids import entities_with_keys
from retold.projections.messages.assistant_chats import reply_to
from retold.projections.messages.turns import calls_behind, latest_sender, logged_turns, sender_of
from retold.projections.queues.message_queue import unread_messages
from retold.projections.work.records import Reader
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.claims import PERSON
from retold.schemas.errors import Conflict, InvalidInput, RetoldError, TooLarge
from retold.schemas.events.calls import Outcome, ToolCalled
from retold.schemas.events.envelope import Draft
from retold.schemas.inbound import MAX_EVENT_BYTES, event_bytes
from retold.schemas.work.internal import ReplyTrace, ReplyTraced, TurnRecord, TurnRecorded
from retold.streams.stages.intake import Arrival, Intake, Status
from retold.system import System

log = logging.getLogger(__name__)

ASSISTANT = {"id": "retold:assistant", "name": "Assistant", "role": "assistant"}
_MAX_LOGGED = 300 * 1024  # of arguments, and of a result: the two must fit in one record of the broker
_MAX_REPLY = 80_000  # characters, which fit in an event however they are escaped

_MAX_QUERY = 2000
_EARLIER_CALLS = 20


class _LoggedResult(Frozen):
    text: str
    artifacts: tuple[Attachment, ...] = ()


class TurnLog:
    """`trace` grows with all that the model is shown, since whatever it writes next may repeat that."""

    def __init__(self, system: System, space: str, chat: str, sender: ChatSender, message_id: str | None) -> None:
        if sender.id == ASSISTANT["id"]:
            raise InvalidInput(f"the sender {sender.id!r} is the assistant; give the user's own id")
        self._system, self._space, self._chat, self._sender = system, space, chat, sender
        self.message_id, self._reply_id = message_id or secrets.token_hex(12), secrets.token_hex(12)
        self._calls, self._posted = 0, b""
        self.source = ids.message_source(space, chat, self.message_id)
        self.trace = Trace(frozenset([self.source]))
        with system.database.connection() as connection:
            self._began = Reader(connection, space).now()

    def log_message(self, text: str) -> None:
        self._posted = self._message(self.message_id, self._sender.model_dump(), text, None)
        if len(self._posted) > MAX_EVENT_BYTES:
            raise TooLarge(f"the message is over {MAX_EVENT_BYTES // 1024} KiB; shorten it")
        [result] = append(Call(self._system, self._space), [self._posted], wait=False).results
        if result.status is Status.REJECTED:
            raise InvalidInput(f"{result.reason}. It is kept as a dead letter")
        if result.status is Status.ERASED:
            raise Conflict("this message, or its chat or sender at this time, has been erased, so it is not stored")
        with self._system.database.connection() as connection:
            writer = sender_of(connection, self._space, self.source)
        if writer != ids.entity_id(self._space, self._sender.id):  # the reply would be filed as an answer to them
            raise Conflict(f"message_id {self.message_id!r} is another sender's in this chat; give a new one")

    def await_facts(self) -> None:
        """Until the message has been read. It is in the log, so a failure here costs nobody their answer."""
        try:
            append(Call(self._system, self._space), [self._posted], wait=True)
        except RetoldError as error:
            log.warning("The message is stored, but its facts are not read yet: %s", error)

    def new_call_id(self) -> str:
        self._calls += 1
        return f"{self._reply_id}-{self._calls}"

    def run_call(self, call_id: str, use: ToolUse, run: Callable[[ToolUse], ToolOutput]) -> ToolOutput:
        """It is logged once it has returned, in one event: only then is it known whom it speaks of."""
        called_at, returned = datetime.now(UTC), run(use)
        result = _logged_result(returned)
        error = returned.text[: _MAX_LOGGED // 6] if returned.is_error else None
        outcome = Outcome(result=None if error else result, error=error, at=datetime.now(UTC))
        arguments = _loggable(use.arguments)
        with self._system.database.connection() as connection:
            named = trace_of_names(connection, self._space, orjson.dumps([arguments, result]).decode())
        self.trace |= returned.trace
        trace = self.trace | named
        called = ToolCalled(
            session=self._chat,
            call_id=call_id,
            tool=use.name,
            arguments=arguments,
            at=called_at,
            outcome=outcome,
            sources=tuple(sorted(trace.sources)),
            entity_ids=tuple(sorted(trace.entity_ids)),
        )
        with self._system.store.commit([self._space]) as commit:
            if not erased_since(commit.connection, self._space, trace, self._began):
                commit.emit(Draft(self._space, ids.digest(self._space, "chat call", call_id), called))
                # The row is otherwise left to the projection stage, and a caller reads its own writes.
                commit.audited = True
        return returned

    def stored_reply(self, connection: Connection) -> tuple[str, str] | None:
        """The id and the text of the reply that some try has given to this message."""
        return reply_to(connection, self._space, self.source, ids.entity_id(self._space, ASSISTANT["id"]))

    def log_reply(self, text: str) -> str | None:
        """Its id, if it was stored: a message has one reply. Its role keeps extractors from reading facts in it."""
        if not text.strip():
            return None
        space, store = self._space, self._system.store
        source = ids.message_source(space, self._chat, self._reply_id)
        body = self._message(self._reply_id, ASSISTANT, text[:_MAX_REPLY], self.message_id)
        with store.commit([space]) as commit:
            trace = self.trace | trace_of_names(commit.connection, space, text)
            if erased_since(commit.connection, space, trace, self._began) or self.stored_reply(commit.connection):
                return None
            [admission] = Intake(space).admit(commit, [Arrival("the assistant's reply", body)], keep_rejected=False)
            if admission.status is not Status.ACCEPTED:
                return None
            record = ReplyTrace(
                stream_id=source,
                source=source,
                erased_with=trace.identities,
                version=1,
                created_at=commit.now,
                updated_at=commit.now,
            )
            commit.emit(Draft(space, ids.digest(space, source, "traced"), ReplyTraced(record=record)))
        store.log.flush()
        return self._reply_id

    def log_outcome(self, outcome: TurnOutcome) -> None:
        """For reading the chat again. A failure here costs nobody their answer, and hides no other error."""
        space, kept = self._space, outcome.fitted()
        written = "\n".join(step.text for step in kept.steps if step.type in ("thinking", "text"))
        reply = [ids.message_source(space, self._chat, outcome.reply_id)] if outcome.reply_id else []
        turn_id = ids.digest(space, "chat turn", self._reply_id)
        try:
            with self._system.store.commit([space]) as commit:
                trace = self.trace | trace_of_names(commit.connection, space, written) | Trace(frozenset(reply))
                if not erased_since(commit.connection, space, trace, self._began):
                    record = TurnRecord(
                        stream_id=self.source,
                        turn_id=turn_id,
                        source_id=self.source,
                        provider_id=kept.provider,
                        model_id=kept.model,
                        outcome=kept.model_dump(mode="json", exclude={"provider", "model"}),
                        erased_with=trace.identities,
                        version=1,
                        created_at=commit.now,
                        updated_at=commit.now,
                    )
                    commit.emit(Draft(space, turn_id, TurnRecorded(record=record)))
        except RetoldError as error:
            log.warning("The steps of a chat's turn were not kept: %s", error)

    def _message(self, message_id: str, sender: object, text: str, reply_to: str | None) -> bytes:
        event = {"chat": self._chat, "id": message_id, "sender": sender, "text": text, "reply_to": reply_to}
        return event_bytes(event | {"sent_at": datetime.now(UTC)})


def _logged_result(returned: ToolOutput) -> JsonValue:
    """What does not fit is left out, artifacts before text, so that a later turn can read as much as possible."""
    text, kept, left_out = returned.text, list[JsonValue](), 0
    if (size := len(orjson.dumps(text))) > _MAX_LOGGED:
        text = text[: _MAX_LOGGED // 6]
        left_out = size - (size := len(orjson.dumps(text)))
    for attachment in returned.attachments:
        if size + (own := len(orjson.dumps(vars(attachment))) + 1) <= _MAX_LOGGED:
            kept.append(vars(attachment))
            size += own
        else:
            left_out += own
    logged: dict[str, JsonValue] = {"text": text, "artifacts": kept}
    return logged | ({"bytes_left_out": left_out} if left_out else {})


def _loggable(whole: JsonValue) -> JsonValue:
    size = len(orjson.dumps(whole))
    return whole if size <= _MAX_LOGGED else {"bytes_left_out": size}


def identified(system: System, space: str, sender: str | ChatSender) -> ChatSender:
    """Someone who is given by id alone keeps the name under which they last wrote."""
    given = ChatSender(id=sender) if isinstance(sender, str) else sender
    if given.name:
        return given
    with system.database.connection() as connection:
        last = latest_sender(connection, space, ids.entity_id(space, given.id))
    return ChatSender(id=given.id, name=last.get("name") or given.id, handle=given.handle or last.get("handle"))


def read_memory(
    system: System, space: str, sender: ChatSender, chat: str, message: str, max_tokens: int, *, all_chats: bool
) -> tuple[str, Trace]:
    """As the `context` operation, but for a sender whom the memory has not met too."""
    own, name = ids.entity_id(space, sender.id), sender.name or sender.id
    with system.database.snapshot() as connection:
        view = View(connection, Call(system, space), None if all_chats else sender.id, writing_in=chat)
        material = material_for(system, view, own, name, message[:_MAX_QUERY], quotes=True)
        unread = unread_messages(connection, space)
    text, _ = context_text(material, unread, max_tokens)
    return text, trace_of(space, to_jsonable_python(material))


def read_history(
    system: System, space: str, chat: str, history: Sequence[HistoryMessage], viewer: str | None
) -> tuple[list[HistoryMessage], Trace]:
    """The turns to send on, and the chat's logged messages among them.

    A client that lists an unshared chat and sends it all back would give the model other people's turns.
    """
    if not history:
        return [], Trace()
    with system.database.snapshot() as connection:
        logged = logged_turns(connection, space, chat, [turn.content for turn in history], viewer)
    hidden = {text for _, text, _ in logged} - {text for _, text, is_visible in logged if is_visible}
    sources = frozenset(source for source, text, _ in logged if text not in hidden)
    return [turn for turn in history if turn.content not in hidden], Trace(sources)


def earlier_calls(
    system: System, space: str, chat: str, sender: ChatSender, history: Trace
) -> list[list[FinishedCall]]:
    """For each reply in the history, what tool servers gave for it.

    Only replies to this sender count, as a call may repeat what its own sender alone may see. Our own tools' results
    are left out: the memory may have changed, and can be asked again.
    """
    if not history.sources:
        return []
    with system.database.snapshot() as connection:
        own = ids.entity_id(space, sender.id)
        rows = calls_behind(connection, space, chat, sorted(history.sources), own, _EARLIER_CALLS)
    turns: dict[str, list[FinishedCall]] = {}
    for reply, call_id, tool, arguments, result in rows:
        with suppress(ValidationError):  # an outside agent may log a call of any shape under any id
            logged = _LoggedResult.model_validate(result)
            trace = Trace(frozenset([ids.digest(space, "tool", chat, call_id)]))
            output = ToolOutput(logged.text, attachments=logged.artifacts, trace=trace)
            turns.setdefault(reply, []).append(FinishedCall(call_id, tool, arguments, output))
    return list(turns.values())


def trace_of_names(connection: Connection, space: str, text: str) -> Trace:
    """The entities that a text calls by one of their names."""
    wanted = {keys.exact_key(name, kind) for name in possible_names(text) for kind in (PERSON, "")}
    return Trace(entity_ids=frozenset(entities_with_keys(connection, space, list(wanted)) if wanted else ()))
