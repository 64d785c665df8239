"""Runs a worker."""

import logging
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing
from functools import partial
from threading import Event, Thread
from typing import TypeVar

from retold.features.work.upkeep import Upkeep
from retold.projections.queues import promoted
from retold.projections.queues.leases import ExtractionScope
from retold.projections.queues.pauses import PauseNote
from retold.projections.queues.presence import Presence
from retold.schemas.errors import Misconfigured
from retold.streams.runtime.supervisor import Task
from retold.streams.runtime.worker import all_stages, work
from retold.streams.stages.consolidation.writer import Consolidator
from retold.streams.stages.embedding import Embedding
from retold.streams.stages.extraction.reader import ChatReader
from retold.streams.stages.model_calls import PausingTask
from retold.system import System

log = logging.getLogger(__name__)

T = TypeVar("T")
_Opened = tuple[ChatReader | None, dict[str, Task]]

HOSTED_WAIT = 2.0
"""Seconds for which a window may fill before a model is paid to read it."""


def run_stages(system: System, stop: Event) -> None:
    """All of them, for a server."""
    run_worker(system, list(all_stages()), None, None, stop, watched=True)


def run_worker(
    system: System,
    stages: Sequence[str],
    extractor_name: str | None,
    metrics: tuple[str, int] | None,
    stop: Event,
    *,
    strict: bool = False,
    watched: bool = False,
) -> None:
    """A model that cannot be opened, as for a missing key, leaves only its own work waiting.

    With `strict`, the worker refuses to start instead. With `metrics` or `watched`, it keeps `system.health` current.
    """
    system.start_telemetry()
    with ExitStack() as stack:
        if metrics:
            from retold.features.admin.probes import serving

            stack.enter_context(serving(system, *metrics))  # first, since opening may take long
        opened = _open_aside(system, stages, extractor_name, strict)
        while not (opened.done() or stop.is_set()):
            time.sleep(0.05)
        if stop.is_set():
            return
        reader, tasks = opened.result()
        if reader and metrics:  # a server goes on serving while its provider is away
            system.health.watch("extraction", reader.waited)
        if reader:
            presence = stack.enter_context(closing(Presence(system.database, [promoted.role(reader.extractor.name)])))
            tasks["the extractor's presence"] = presence.show
        work(system.store, stages, reader, tasks, stop, system.health if metrics or watched else None)


def _open(system: System, stages: Sequence[str], extractor_name: str | None, strict: bool) -> _Opened:
    settings, store, tasks = system.settings, system.store, dict[str, Task]()

    def unless_misconfigured(task: str, open_: Callable[[], T]) -> T | None:
        try:
            return open_()
        except Misconfigured as error:
            if strict:
                raise
            log.warning("%s cannot start: %s", task.capitalize(), error)
            tasks[f"the pause of {task}"] = partial(_remind, PauseNote(store.database, task), error)
            return None

    reader = None
    if "extraction" in stages:
        reader = unless_misconfigured("extraction", lambda: _reader(system, extractor_name))
    if "projection" in stages and settings.embeddings:
        tasks["embedding"] = Embedding(store, settings.embeddings, system.embedder).step
    if "consolidation" in stages:
        caller = unless_misconfigured("summaries", lambda: system.caller("SUMMARY")) if settings.providers else None
        upkeep = Upkeep(system, caller, settings.summary_wait)
        tasks["upkeep"] = upkeep.maintain
        if caller or not settings.providers:
            consolidator = Consolidator(store, caller, settings.summary_wait)
            tasks["summarising"] = PausingTask(store.database, "summaries", consolidator.step).step
            tasks["summarising workflows"] = PausingTask(store.database, "workflows", upkeep.summarise_one).step
    return reader, tasks


def _remind(note: PauseNote, cause: Misconfigured) -> bool:
    note.write(cause)
    return False


def _open_aside(system: System, stages: Sequence[str], extractor_name: str | None, strict: bool) -> Future[_Opened]:
    """Opening may rebuild the tables, or wait for a server. Stopping doesn't wait for that: it is safe to cut short."""
    opened = Future[_Opened]()

    def open_() -> None:
        try:
            opened.set_result(_open(system, stages, extractor_name, strict))
        except BaseException as error:
            opened.set_exception(error)

    Thread(target=open_, name="opening", daemon=True).start()
    return opened


def _reader(system: System, extractor_name: str | None) -> ChatReader:
    extractor, wait = system.extractor(extractor_name, for_worker=True), system.settings.window_wait
    wait = (HOSTED_WAIT if extractor.model else 0) if wait is None else wait
    return ChatReader(system.store, extractor, ExtractionScope(extractor.name), system.budget(), wait)
