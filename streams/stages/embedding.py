"""Embeds what the keyword index has taken in. It runs beside the stages, and never holds facts back."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from retold.projections.search import vectors
from retold.projections.search.encoders import Embedder, Vector
from retold.projections.search.vectors import IndexPartition
from retold.streams.runtime.settle import Report, unreported
from retold.streams.runtime.store import Store


class _NoModel(Exception):
    """It could not be opened, and whoever tried has said so."""


def _lower_priority() -> None:
    """A worker's one embedding thread takes the time that the stages leave. Only on Linux has a thread a priority."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(10)


class Embedding:
    """The model is opened only for a text that has no vector yet, so not after a rebuild."""

    def __init__(self, store: Store, model: str, embedder: Callable[[], Embedder | None], threads: int = 1) -> None:
        self._store, self._model, self._embedder = store, model, embedder
        self._threads = min(threads, os.cpu_count() or 1)

    def _embed(self, texts: Sequence[str]) -> list[Vector]:
        if (embedder := self._embedder()) is None:
            raise _NoModel
        with ThreadPoolExecutor(self._threads, initializer=_lower_priority if self._threads == 1 else None) as pool:
            return list(pool.map(embedder.embed, texts))

    def _behind(self) -> dict[IndexPartition, range]:
        with self._store.database.connection() as connection:
            return vectors.behind(connection, self._model)

    def _round(self, behind: dict[IndexPartition, range]) -> bool:
        """Embeds a page of each partition, so that a large space starves no other. False if others have them all."""
        moved = False
        for partition, numbers in list(behind.items()):
            with self._store.commit() as commit:
                commit.take_time()
                reached = vectors.embed_page(commit.connection, partition, self._embed)
            if reached is not None:
                moved, behind[partition] = True, range(reached, numbers.stop)
        return moved

    def step(self) -> bool:
        try:
            behind = self._behind()
            return self._round(behind) and any(behind.values())  # what came meanwhile can wait for the next poll
        except _NoModel:
            return False

    def finish(self, report: Report = unreported) -> int:
        """Embeds all that is indexed now, beside any workers. Returns how many texts that was."""
        behind = self._behind()
        total = sum(map(len, behind.values()))
        try:
            while behind := {partition: numbers for partition, numbers in behind.items() if numbers}:
                report("embedding", sum(map(len, behind.values())))
                if not self._round(behind):
                    time.sleep(0.05)
                    still = self._behind()
                    behind = {s: range(still[s].start, numbers.stop) for s, numbers in behind.items() if s in still}
        except _NoModel:
            return 0
        report("embedding", 0)
        return total
