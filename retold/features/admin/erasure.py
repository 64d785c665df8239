"""Erases a message, a chat, an entity or a whole space, and lets old text expire."""

import secrets
from contextlib import suppress
from datetime import datetime
from typing import Annotated

from pydantic import Field

from retold.features.admin.runs import HISTORY
from retold.features.arguments import Key, Since
from retold.features.memory.consolidate import summarise_if_free
from retold.features.notebooks.folders import drop_erased
from retold.features.operation import Call, Scope, local
from retold.projections.db.database import Connection, clock
from retold.projections.erasures import retention, scope
from retold.projections.erasures.target import target_called
from retold.projections.queues.leases import ExtractionScope
from retold.projections.queues.message_queue import waiting_chats
from retold.schemas import ids
from retold.schemas.base import Frozen
from retold.schemas.errors import InvalidInput, Misconfigured, Unavailable
from retold.schemas.events.claims import RetentionChanged
from retold.schemas.events.envelope import Draft
from retold.streams.admin import erasure
from retold.streams.admin.erasure import Receipt as Receipt
from retold.streams.admin.mentions import plan_for
from retold.streams.admin.retention import expire
from retold.streams.runtime.settle import CatchUp, settle_decisions
from retold.streams.stages.extraction.reader import ChatReader

MAX_DAYS = 36_500
_MOST_READ_FIRST = 5000

DryRun = Annotated[bool, Field(description="Only say what would go, and what others would lose")]
DropItems = Annotated[
    bool, Field(description="Also erase the items from those messages, whose text often repeats them")
]


class Request(Frozen):
    """What to erase."""

    entity: str | None = None
    chat: str | None = None
    id: str | None = None
    all: bool = False
    before: datetime | None = None
    keep_facts: bool = False
    drop_items: bool = False

    def check(self) -> None:
        of_messages = self.chat is not None or self.before is not None
        if (self.entity is not None) + of_messages + self.all != 1 or (self.id and (not self.chat or self.before)):
            raise InvalidInput("name one thing to erase: entity, chat, chat with id, before (in a chat or not), or all")
        if (self.keep_facts or self.drop_items) and not self.before:
            raise InvalidInput("keep_facts and drop_items go with before")


class Retention(Frozen):
    """Null `text_days`: text is kept for good."""

    space: str
    text_days: int | None = None
    drop_items: bool = False
    expired: Receipt | None = Field(default=None, description="From `set_retention`: what was due at once")


@HISTORY.route("POST /erase", scope=Scope.ADMIN, destructive=True, example={"chat": "team", "id": "1"})
def erase(
    call: Call,
    *,
    entity: Annotated[
        str | None, Field(min_length=1, max_length=1000, description="An id, a handle or an exact name")
    ] = None,
    chat: Key | None = None,
    id: Annotated[Key | None, Field(description="With `chat`: only this message")] = None,
    all: Annotated[bool, Field(description="The whole space")] = False,
    before: Annotated[Since | None, Field(description="The messages sent before this, of `chat` or of all")] = None,
    keep_facts: Annotated[bool, Field(description="With `before`: only their text, quotes and summaries")] = False,
    drop_items: DropItems = False,
    dry_run: DryRun = False,
) -> Receipt:
    """Erase an entity, a chat, messages or the space for good: from the views, the log and any later import."""
    request = Request(
        entity=entity, chat=chat, id=id, all=all, before=before, keep_facts=keep_facts, drop_items=drop_items
    )
    return erase_and_purge.function(call, request, dry_run=dry_run, purge_inbox=False)


@local
def erase_and_purge(call: Call, request: Request, *, dry_run: bool, purge_inbox: bool) -> Receipt:
    """As `erase`. Purging the inbox affects every space."""
    request.check()
    system, space, store = call.system, call.space, call.system.store

    def find(connection: Connection) -> scope.Scope:
        if request.entity is not None:
            target = target_called(connection, space, request.entity)
            return scope.entity_scope(connection, space, plan_for(store.log, connection, space, target))
        if request.before:
            return scope.before_scope(connection, space, request.before, request.chat)
        if request.chat is None:
            return scope.space_scope(connection, space)
        if request.id is None:
            return scope.chat_scope(connection, space, request.chat)
        return scope.message_scope(connection, space, request.chat, request.id)

    if request.entity is not None:
        _read_if_free(call)
    try:
        if request.before and request.keep_facts:
            expiry = retention.Expiry(space, request.before, request.drop_items, request.chat)
            receipt = expire(store, expiry, purge_inbox=purge_inbox, dry_run=dry_run)
        else:
            receipt = erasure.erase(store, space, find, purge_inbox=purge_inbox, dry_run=dry_run)
    finally:  # a second try finds nothing to erase, and must still finish the first
        drop_erased(system, space)
    if not dry_run:
        summarise_if_free(system)
    return receipt


def _read_if_free(call: Call) -> None:
    """Only a reading shows whom "my brother" or "she" means. No hosted model is sent what is about to be erased."""
    system, store = call.system, call.system.store
    if system.settings.extractor != "local":
        return
    erasure.settle_all(store, finishing=False)
    with store.database.connection() as connection:
        waiting = waiting_chats(connection, call.space)
    if 0 < sum(waiting.values()) <= _MOST_READ_FIRST:
        chats = ExtractionScope("local", own=frozenset((call.space, chat) for chat in waiting))
        with suppress(Misconfigured, Unavailable):  # what stays unread is searched by name, and counted on the receipt
            reader = ChatReader(store, system.extractor(), chats, system.budget())
            CatchUp(store, chats, reader, system.settings.patience, call.report).run()


@HISTORY.route("GET /retention")
def get_retention(call: Call) -> Retention:
    """Get for how long the space keeps the text of its messages."""
    with call.system.database.connection() as connection:
        found = retention.policies(connection, call.space)
    return Retention(**found[0]._asdict()) if found else Retention(space=call.space)


@HISTORY.route("POST /retention", scope=Scope.ADMIN, destructive=True, example={"text_days": 90, "dry_run": True})
def set_retention(
    call: Call,
    text_days: Annotated[int, Field(ge=1, le=MAX_DAYS, description="For how long a message keeps its text")],
    *,
    drop_items: DropItems = False,
    dry_run: DryRun = False,
) -> Retention:
    """Have the text, quotes, embeddings and summaries of old messages removed for good, now and from now on."""
    store, policy = call.system.store, retention.Policy(call.space, text_days, drop_items)
    if not dry_run:
        _log(call, RetentionChanged(text_days=text_days, drop_items=drop_items))
    with store.database.connection() as connection:
        expiry = retention.expiry_of(policy, clock(connection))
    return Retention(**policy._asdict(), expired=expire(store, expiry, dry_run=dry_run))


@HISTORY.route("DELETE /retention", scope=Scope.ADMIN)
def end_retention(call: Call) -> Retention:
    """Keep text for good from now on. What has expired stays gone."""
    if get_retention.function(call).text_days:
        _log(call, RetentionChanged())
    return Retention(space=call.space)


def _log(call: Call, change: RetentionChanged) -> None:
    with call.system.store.commit([call.space]) as commit:
        commit.emit(Draft(call.space, ids.digest(call.space, "retention", secrets.token_hex(12)), change))
    settle_decisions(call.system.store)
