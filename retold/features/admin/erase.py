"""Erases a message, a chat, an entity or a whole space."""

from retold.features.memory.consolidate import summarise_if_free
from retold.features.notebooks.folders import drop_erased
from retold.projections.db.database import Connection
from retold.projections.erasures import scope
from retold.projections.erasures.scope import Scope
from retold.streams.admin import erasure
from retold.system import System


def erase(
    system: System,
    space: str,
    *,
    entity: str | None = None,
    chat: str | None = None,
    message_id: str | None = None,
    everything: bool = False,
    purge_inbox: bool = False,
) -> erasure.Receipt:
    def find(connection: Connection) -> Scope:
        if entity is not None:
            return scope.entity_scope(connection, space, entity)
        if chat is not None and message_id is not None:
            return scope.message_scope(connection, space, chat, message_id)
        if chat is not None:
            return scope.chat_scope(connection, space, chat)
        if everything:
            return scope.space_scope(connection, space)
        raise ValueError("name what to erase")

    try:
        receipt = erasure.erase(system.store, space, find, purge_inbox=purge_inbox)
    finally:  # a second try finds nothing to erase, and must still finish the first
        drop_erased(system, space)
    summarise_if_free(system)
    return receipt
