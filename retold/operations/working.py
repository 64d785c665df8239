"""Runs a worker."""

from collections.abc import Sequence
from contextlib import ExitStack
from threading import Event

from retold.streams.extraction.leases import Remit
from retold.streams.extraction.reader import ChatReader
from retold.streams.worker import work
from retold.system import System

HOSTED_WAIT = 2.0
"""Seconds for which a window may fill before a model is paid to read it."""


def run_worker(
    system: System, stages: Sequence[str], extractor_name: str | None, metrics: tuple[str, int] | None, stop: Event
) -> None:
    reader = None
    if "extraction" in stages:
        extractor, wait = system.extractor(extractor_name), system.settings.window_wait
        wait = (HOSTED_WAIT if extractor.model else 0) if wait is None else wait
        reader = ChatReader(system.store, extractor, Remit(extractor.name), system.budget(), wait)
    store = system.store
    with ExitStack() as stack:
        if metrics:
            from retold.operations.metrics import serving

            stack.enter_context(serving(system, *metrics))
        work(store, stages, reader, stop)
