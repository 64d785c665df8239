"""Erases a record for good, with its stream if it has one, and all that repeats its words."""

from retold.features.notebooks.folders import drop_erased
from retold.projections.db.database import Connection
from retold.projections.erasures.scope import Scope, record_scope
from retold.schemas.work.record import Record
from retold.streams.admin import erasure
from retold.system import System


def erase_record(system: System, space: str, kind: type[Record], record_id: str) -> erasure.Receipt:
    def find(connection: Connection) -> Scope:
        return record_scope(connection, space, kind, record_id)

    try:
        return erasure.erase(system.store, space, find)
    finally:
        drop_erased(system, space)
