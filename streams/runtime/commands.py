"""Runs a command: decides it under its locks, then logs and projects it in one commit."""

import secrets
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import psycopg
from pydantic import BaseModel

from retold.agents.work.memories import ACTION_SOURCE
from retold.agents.work.unit_of_work import UnitOfWork, joined
from retold.projections.db.database import Connection
from retold.projections.db.writer import write
from retold.projections.erasures.recent import tombstoned
from retold.projections.search import index
from retold.projections.search.corpora import Corpus, document_of
from retold.projections.work import locks, pending
from retold.projections.work.projection import records
from retold.projections.work.records import Reader
from retold.schemas import ids
from retold.schemas.errors import Conflict, NotFound, TooLarge, Unavailable
from retold.schemas.events.envelope import Draft
from retold.schemas.events.payload import Payload
from retold.schemas.work.internal import Answer, CommandAnswered
from retold.schemas.work.memories import Memory, MemoryChanged, MemoryStored
from retold.schemas.work.record import Change, Record
from retold.schemas.work.workflows import ENDED, WorkflowChanged
from retold.streams.runtime.store import Commit, Store

T = TypeVar("T")
M = TypeVar("M", bound=BaseModel)

MAX_RECORD_BYTES = 900 * 1024
_TRIES = 3


@dataclass(frozen=True)
class Once(Generic[M]):
    """An idempotency key, what was asked under it, and the type of the answer."""

    key: str
    request: str
    result: type[M]

    def command_id(self, space: str) -> str:
        return ids.digest(space, "command", self.key)

    def answered(self, reader: Reader | UnitOfWork) -> M | None:
        if (answer := reader.get_or_none(Answer, self.command_id(reader.space))) is None:
            return None
        if answer.request != ids.digest(reader.space, self.request):
            raise Conflict("this idempotency key was used for another request; give each request a key of its own")
        return self.result.model_validate_json(_unpacked(answer.result))


def execute(store: Store, space: str, decide: Callable[[UnitOfWork], T]) -> T:
    """`decide` may run more than once, so it must do nothing but use the unit of work."""
    for _ in range(_TRIES - 1):
        try:
            return _attempt(store, space, decide)
        except Unavailable as error:  # two commands may lock the same streams in opposite order
            if not isinstance(error.__cause__, psycopg.errors.DeadlockDetected):
                raise
    return _attempt(store, space, decide)


def execute_once(store: Store, space: str, decide: Callable[[UnitOfWork], M], once: Once[M]) -> M:
    """A retry gets the first answer and writes nothing, also after a rebuild."""
    command_id, request = once.command_id(space), ids.digest(space, once.request)

    def decide_once(unit: UnitOfWork) -> M:
        unit.lock(command_id)
        if (earlier := once.answered(unit)) is not None:
            return earlier
        result = decide(unit)
        shown = [*unit.changed.values(), *_records_in(result)]
        answer = Answer(
            stream_id=shown[0].stream_id if shown else "commands",
            command_id=command_id,
            request=request,
            result=_packed(result.model_dump_json()),
            erased_with=joined([record.id for record in shown]),
        )
        unit.put(CommandAnswered, answer)
        return result

    return execute(store, space, decide_once)


def _packed(answer: str) -> str:
    """An answer repeats whole records, with their quotes escaped once more, so a long one would not fit an event."""
    short = len(answer.encode()) < MAX_RECORD_BYTES // 3
    return answer if short else b64encode(zlib.compress(answer.encode())).decode()


def _unpacked(answer: str) -> str:
    return answer if answer.startswith("{") else zlib.decompress(b64decode(answer)).decode()


def _records_in(value: object) -> list[Record]:
    if isinstance(value, Record):
        return [value]
    parts = vars(value).values() if isinstance(value, BaseModel) else value if isinstance(value, list | tuple) else ()
    return [record for part in parts for record in _records_in(part)]


def _attempt(store: Store, space: str, decide: Callable[[UnitOfWork], T]) -> T:
    with store.commit() as commit:
        locks.keep_erasure_out(commit.connection, space)
        unit = UnitOfWork(space, Reader(commit.connection, space), secrets.token_hex(12))
        result = decide(unit)
        if unit.events:
            _refuse_erased(commit.connection, unit)
            _log(commit, unit)
            _follow(commit.connection, unit)
    return result


def _refuse_erased(connection: Connection, unit: UnitOfWork) -> None:
    """An id that was not drawn by chance may be one that an erasure has taken for good."""
    chosen = {
        record.id: record for record in unit.changed.values() if record.version == 1 and record.id not in unit.minted
    }
    for erased in tombstoned(connection, unit.space, list(chosen)) if chosen else ():
        raise NotFound(f"this {chosen[erased].NOUN} was erased, and what is erased does not come back")


def _log(commit: Commit, unit: UnitOfWork) -> None:
    drafts = [
        Draft(
            unit.space, unit.new_id(), _bounded(data), data.record.updated_at if isinstance(data, Change) else unit.now
        )
        for data in unit.events
    ]
    commit.emit(*drafts)
    commit.audited = True


def _follow(connection: Connection, unit: UnitOfWork) -> None:
    """Indexes the memories at once, and notes what is left to do in the background."""
    space, memories = unit.space, [record for record in unit.changed.values() if isinstance(record, Memory)]
    if changed := [memory for memory in memories if memory.version > 1]:
        # The index reads the table, which the commit would write only at its end.
        write(connection, ((records[Memory], {"space": space, **vars(memory)}) for memory in changed))
        index.refresh(connection, {Corpus.MEMORIES: [(space, memory.id) for memory in changed]})
    if new := [document_of(space, memory) for memory in memories if memory.version == 1]:
        index.add(connection, space, Corpus.MEMORIES, new)
    worded = [event.record for event in unit.events if isinstance(event, MemoryStored | MemoryChanged)]
    # What actions leave is all alike in form, and would link to little but itself.
    pending.note(connection, space, "memory", {memory.id for memory in worded if memory.source != ACTION_SOURCE})
    workflows = [event.record for event in unit.events if isinstance(event, WorkflowChanged)]
    pending.note(connection, space, "workflow", {workflow.id for workflow in workflows if workflow.status in ENDED})


def _bounded(data: Payload) -> Payload:
    if not isinstance(data, CommandAnswered) and len(data.__pydantic_serializer__.to_json(data)) > MAX_RECORD_BYTES:
        raise TooLarge("a record holds at most 900 KiB; keep a large content in a file, and record its path")
    return data
