"""The local extractor on several cores, for a backlog or a heavy flow."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache

from retold.agents.extraction.item_book import earlier_claims
from retold.agents.extraction.local import LocalExtractor
from retold.agents.extraction.window import LOOKBACK, Extraction, Window
from retold.agents.fusion.state import Entry
from retold.agents.memory import ItemMemory
from retold.cores import Cores

_LIGHT_FLOW = 10  # messages a second, for which no child is started


class ParallelExtractor:
    """A worker leaves the reading to its children once it has any: its commits and requests would wait behind it."""

    name, model, window_size = LocalExtractor.name, None, LocalExtractor.window_size

    def __init__(self, cores: Cores, *, for_worker: bool = False) -> None:
        self._cores, self._local, self._for_worker = cores, LocalExtractor(), for_worker
        self._busy_until = 0.0
        self.concurrency = cores.spare + 2  # one window waits, so that no process does

    def extract(self, window: Window, memory: ItemMemory, into: Extraction) -> None:
        cores, now = self._cores, time.monotonic()
        self._busy_until = max(now, self._busy_until) + len(window.messages) / _LIGHT_FLOW
        if self._busy_until - now >= self.window_size / _LIGHT_FLOW - 1:
            self._busy_until = now
            cores.start(_extracted, replace(window, messages=window.messages[:LOOKBACK]), None)
        if not cores.has_children:
            return cores.run(self._local.extract, window, memory, into, here=True)
        fetched = _Fetched(earlier_claims(window, memory))
        found = cores.run(_extracted, window, fetched, here=False if self._for_worker else None)
        into.claims |= found.claims
        into.used_items |= found.used_items
        return None


@dataclass(frozen=True)
class _Fetched:
    entries: Sequence[Entry]

    def item_claims(
        self, chat: str, entity_ids: Sequence[str], predicates: Sequence[str], until: datetime
    ) -> Sequence[Entry]:
        return self.entries


_own = cache(LocalExtractor)  # a process keeps the lines that it has read


def _extracted(window: Window, memory: ItemMemory | None) -> Extraction:
    _own().extract(window, memory, found := Extraction())
    return found
