"""The operations of work memory as methods, in a space of their own."""

import secrets

from retold.features.operation import Blocking, Call
from retold.features.work.listing import WorkOperations
from retold.features.work.uses import uses_of
from retold.schemas.events.envelope import decode
from retold.schemas.topics import Topic
from retold.schemas.work.memories import Memory, MemoryChanged
from retold.streams.log.interface import scan
from retold.streams.runtime.commands import execute


class Work(WorkOperations, Blocking):
    def __init__(self, product, system=None, space=None):
        self.product, self.system, self.space = product, system or product.system, space or f"s{secrets.token_hex(4)}"

    def _perform(self, operation, arguments):
        return operation.perform(Call(self.system, self.space), arguments)

    def events(self):
        log = self.system.store.log
        log.flush()
        mark = self.space.encode()
        return [
            decode(record.body)
            for batch in scan(log, {}, log.ends([Topic.WORK]))
            for record in batch
            if mark in record.body
        ]

    def rows(self, columns, view):
        return self.product.values(f"SELECT {columns} FROM {view} WHERE space = %s", self.space)

    def ingest(self, *events):
        self.product.ingest(*events, flags=("--space", self.space))

    def use(self, memory, times):
        for _ in range(times):
            self.get_memory(memory.id)

    def flush(self):
        uses_of(self.system).flush()

    def age(self, memory, **fields):
        """Logs the memory with other times, since no test can wait for them."""
        execute(
            self.system.store,
            self.space,
            lambda unit: unit.put(MemoryChanged, unit.get_for_update(Memory, memory.id).replace(**fields)),
        )
