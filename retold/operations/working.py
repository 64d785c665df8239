"""Runs a worker."""

import time
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from threading import Event, Thread

from retold.operations.work.upkeep import Upkeep
from retold.streams.consolidation.writer import Consolidator
from retold.streams.crew import Chore
from retold.streams.embedding import Embedding
from retold.streams.extraction.leases import Remit
from retold.streams.extraction.reader import ChatReader
from retold.streams.worker import work
from retold.system import System

HOSTED_WAIT = 2.0
"""Seconds for which a window may fill before a model is paid to read it."""


def run_worker(
    system: System, stages: Sequence[str], extractor_name: str | None, metrics: tuple[str, int] | None, stop: Event
) -> None:
    opened = _open_aside(system, stages, extractor_name)
    while not (opened.done() or stop.is_set()):
        time.sleep(0.05)
    if stop.is_set():
        return
    reader = opened.result()
    with ExitStack() as stack:
        if metrics:
            from retold.operations.metrics import serving

            stack.enter_context(serving(system, *metrics))
        work(system.store, stages, reader, _chores(system, stages), stop)


def _chores(system: System, stages: Sequence[str]) -> dict[str, Chore]:
    settings, chores = system.settings, dict[str, Chore]()
    if "projection" in stages and settings.embeddings:
        chores["embedding"] = Embedding(system.store, settings.embeddings, system.embedder).step
    if "consolidation" in stages:
        caller = system.caller("SUMMARY") if settings.providers else None
        chores["summarising"] = Consolidator(system.store, caller, settings.summary_wait).chore
        chores["upkeep"] = Upkeep(system, caller, settings.summary_wait).chore
    return chores


def _open_aside(system: System, stages: Sequence[str], extractor_name: str | None) -> Future[ChatReader | None]:
    """Opening may rebuild the tables, or wait for a server. Stopping doesn't wait for that: it is safe to cut short."""
    opened = Future[ChatReader | None]()

    def open_() -> None:
        try:
            reader = _reader(system, extractor_name) if "extraction" in stages else None
            assert system.store
            opened.set_result(reader)
        except BaseException as error:
            opened.set_exception(error)

    Thread(target=open_, name="opening", daemon=True).start()
    return opened


def _reader(system: System, extractor_name: str | None) -> ChatReader:
    extractor, wait = system.extractor(extractor_name), system.settings.window_wait
    wait = (HOSTED_WAIT if extractor.model else 0) if wait is None else wait
    return ChatReader(system.store, extractor, Remit(extractor.name), system.budget(), wait)
