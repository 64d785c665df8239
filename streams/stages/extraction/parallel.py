"""The local extractor on several cores, for a backlog."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from retold.agents.extraction.item_book import earlier_claims
from retold.agents.extraction.local import LocalExtractor
from retold.agents.extraction.window import LOOKBACK, Extraction, Window
from retold.agents.fusion.state import Entry
from retold.agents.memory import ItemMemory
from retold.cores import Cores
from retold.schemas.claims import Claim


class ParallelExtractor:
    """A live chat's few messages are read here, where the lines before them have been read already."""

    name, model, window_size = LocalExtractor.name, None, LocalExtractor.window_size

    def __init__(self, cores: Cores) -> None:
        self._cores, self._local, self._backlog = cores, LocalExtractor(), 0
        self.concurrency = cores.spare + 2  # one window waits, so that no process does

    def extract(self, window: Window, memory: ItemMemory, into: Extraction) -> None:
        if len(window.messages) <= LOOKBACK:
            return self._cores.run(self._local.extract, window, memory, into, here=True)
        self._backlog += len(window.messages)
        if self._backlog >= self.window_size:
            self._backlog = 0
            self._cores.start(_claims, replace(window, messages=window.messages[:LOOKBACK]), None)
        into.claims.update(self._cores.run(_claims, window, _Fetched(earlier_claims(window, memory))))
        return None


@dataclass(frozen=True)
class _Fetched:
    entries: Sequence[Entry]

    def item_claims(self, chat: str, entity_ids: Sequence[str], predicates: Sequence[str]) -> Sequence[Entry]:
        return self.entries


def _claims(window: Window, memory: ItemMemory | None) -> dict[str, list[Claim]]:
    LocalExtractor().extract(window, memory, found := Extraction())
    return found.claims
