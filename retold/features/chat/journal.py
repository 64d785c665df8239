"""Appends a chat's turn to the log, each part with the identities whose erasure must take it."""

import logging
import secrets
from collections.abc import Callable
from datetime import UTC, datetime

import orjson
from pydantic import JsonValue

from retold.agents.chat.shapes import ChatSender
from retold.agents.chat.tools import Returned
from retold.agents.chat.traces import Trace
from retold.agents.models.interface import ToolUse
from retold.features.chat.recollection import trace_of_names
from retold.features.memory.publish import publish
from retold.projections.db.database import Connection, scalar
from retold.schemas import ids
from retold.schemas.errors import Conflict, InvalidInput, RetoldError, TooLarge
from retold.schemas.events.calls import Outcome, ToolCalled
from retold.schemas.events.envelope import Draft
from retold.schemas.inbound import MAX_EVENT_BYTES, event_bytes
from retold.schemas.work.replies import ReplyTrace, ReplyTraced
from retold.streams.stages.intake import Arrival, Intake, Status
from retold.system import System

log = logging.getLogger(__name__)

ASSISTANT = {"id": "retold:assistant", "name": "Assistant", "role": "assistant"}
_MAX_LOGGED = 300 * 1024  # of arguments, and of a result: the two must fit in one record of the broker
_MAX_REPLY = 80_000  # characters, which fit in an event however they are escaped

_OVERTAKEN = """
    SELECT EXISTS (SELECT FROM tombstones WHERE space = %(space)s AND identity = ANY (%(sources)s))
        OR EXISTS (SELECT FROM bars WHERE space = %(space)s AND identity = ANY (%(entities)s))
           AND EXISTS (SELECT FROM erasures WHERE space = %(space)s AND requested_at >= %(began)s)"""


class ChatJournal:
    """`trace` grows with all that the model is shown, since whatever it writes next may repeat that."""

    def __init__(self, system: System, space: str, chat: str, sender: ChatSender, message_id: str | None) -> None:
        if sender.id == ASSISTANT["id"]:
            raise InvalidInput(f"the sender {sender.id!r} is the assistant; give the user's own id")
        self._system, self._space, self._chat, self._sender = system, space, chat, sender
        self.message_id, self._reply_id = message_id or secrets.token_hex(12), secrets.token_hex(12)
        self._calls, self._posted = 0, b""
        self.trace = Trace(frozenset([ids.message_source(space, chat, self.message_id)]))
        with system.database.connection() as connection:
            self._began = scalar(connection, "SELECT clock_timestamp()")

    def log_message(self, text: str) -> None:
        self._posted = self._message(self.message_id, self._sender.model_dump(), text, None)
        if len(self._posted) > MAX_EVENT_BYTES:
            raise TooLarge(f"the message is over {MAX_EVENT_BYTES // 1024} KiB; shorten it")
        [result] = publish(self._system, self._space, [self._posted], wait=False).results
        if result.status is Status.REJECTED:
            raise InvalidInput(f"{result.reason}. It is kept as a dead letter")
        if result.status is Status.ERASED:
            raise Conflict("this message, or its chat or sender at this time, has been erased, so it is not stored")
        query = "SELECT sender_id FROM messages WHERE space = %s AND source = %s"
        with self._system.database.connection() as connection:
            writer = scalar(
                connection, query, self._space, ids.message_source(self._space, self._chat, self.message_id)
            )
        if writer != ids.entity_id(self._space, self._sender.id):  # the reply would be filed as an answer to them
            raise Conflict(f"message_id {self.message_id!r} is another sender's in this chat; give a new one")

    def await_facts(self) -> None:
        """Until the message has been read. It is in the log, so a failure here costs nobody their answer."""
        try:
            publish(self._system, self._space, [self._posted], wait=True)
        except RetoldError as error:
            log.warning("The message is stored, but its facts are not read yet: %s", error)

    def new_call_id(self) -> str:
        self._calls += 1
        return f"{self._reply_id}-{self._calls}"

    def run_call(self, call_id: str, use: ToolUse, run: Callable[[ToolUse], Returned]) -> Returned:
        """It is logged once it has returned, in one event: only then is it known whom it speaks of."""
        called_at, returned = datetime.now(UTC), run(use)
        kept: JsonValue = [vars(each) for each in returned.attachments]
        result = _loggable({"text": returned.text, "artifacts": kept}, {"text": returned.text[: _MAX_LOGGED // 6]})
        error = returned.text[: _MAX_LOGGED // 6] if returned.is_error else None
        outcome = Outcome(result=None if error else result, error=error, at=datetime.now(UTC))
        arguments = _loggable(use.arguments, {})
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
            if not self._is_overtaken(commit.connection, trace):
                commit.emit(Draft(self._space, ids.digest(self._space, "chat call", call_id), called))
                # The row is otherwise left to the projection stage, and a caller reads its own writes.
                commit.audited = True
        return returned

    def log_reply(self, text: str) -> str | None:
        """Its id, if it was stored. Its role keeps every extractor from reading facts in it."""
        if not text.strip():
            return None
        space, store = self._space, self._system.store
        source = ids.message_source(space, self._chat, self._reply_id)
        body = self._message(self._reply_id, ASSISTANT, text[:_MAX_REPLY], self.message_id)
        with store.commit([space]) as commit:
            trace = self.trace | trace_of_names(commit.connection, space, text)
            if self._is_overtaken(commit.connection, trace):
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

    def _message(self, message_id: str, sender: object, text: str, reply_to: str | None) -> bytes:
        event = {"chat": self._chat, "id": message_id, "sender": sender, "text": text, "reply_to": reply_to}
        return event_bytes(event | {"sent_at": datetime.now(UTC)})

    def _is_overtaken(self, connection: Connection, trace: Trace) -> bool:
        """Whether something that the model was shown has been erased since. The space is locked."""
        asked = {"space": self._space, "sources": list(trace.sources), "entities": list(trace.entity_ids)}
        return connection.execute(_OVERTAKEN, asked | {"began": self._began}).fetchall() == [(True,)]


def _loggable(whole: JsonValue, else_: dict[str, JsonValue]) -> JsonValue:
    size = len(orjson.dumps(whole))
    return whole if size <= _MAX_LOGGED else else_ | {"bytes_left_out": size}
