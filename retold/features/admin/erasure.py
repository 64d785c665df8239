"""Erases a message, a chat, an entity or a whole space."""

from typing import Annotated

from pydantic import Field

from retold.features.admin.runs import HISTORY
from retold.features.arguments import EntityName, Key
from retold.features.memory.consolidate import summarise_if_free
from retold.features.notebooks.folders import drop_erased
from retold.features.operation import Call, Scope, local
from retold.projections.db.database import Connection
from retold.projections.erasures import scope
from retold.schemas.errors import InvalidInput
from retold.streams.admin import erasure
from retold.streams.admin.erasure import Receipt


@HISTORY.route("POST /erase", scope=Scope.ADMIN, destructive=True, example={"chat": "team", "id": "1"})
def erase(
    call: Call,
    *,
    entity: EntityName | None = None,
    chat: Key | None = None,
    id: Annotated[Key | None, Field(description="With `chat`: only this message")] = None,
    all: Annotated[bool, Field(description="The whole space")] = False,
) -> Receipt:
    """Erase an entity, a chat, a message or the space for good: from the views, the log and any later import."""
    if (entity is not None) + (chat is not None) + all != 1 or (id is not None and chat is None):
        raise InvalidInput("name one thing to erase: entity, chat, chat with id, or all")
    return erase_and_purge.function(call, entity, chat, id, purge_inbox=False)


@local
def erase_and_purge(
    call: Call, entity: str | None, chat: str | None, message_id: str | None, *, purge_inbox: bool
) -> Receipt:
    """As `erase`, and with neither entity nor chat, the whole space. Purging the inbox affects every space."""
    system, space = call.system, call.space

    def find(connection: Connection) -> scope.Scope:
        if entity is not None:
            return scope.entity_scope(connection, space, entity)
        if chat is not None and message_id is not None:
            return scope.message_scope(connection, space, chat, message_id)
        return scope.space_scope(connection, space) if chat is None else scope.chat_scope(connection, space, chat)

    try:
        receipt = erasure.erase(system.store, space, find, purge_inbox=purge_inbox)
    finally:  # a second try finds nothing to erase, and must still finish the first
        drop_erased(system, space)
    summarise_if_free(system)
    return receipt
