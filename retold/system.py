"""The one place that wires settings to a database, a log and an extractor. Each is opened when first needed."""

import logging
import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import cached_property
from threading import Lock
from types import TracebackType
from typing import TYPE_CHECKING, Self

from retold import destinations, homes, running
from retold.cores import Cores
from retold.forking import keep_from_children
from retold.projections.db.database import Connection, Database
from retold.projections.db.embedded import EmbeddedPostgres
from retold.projections.registry import CustomProjections
from retold.schemas.errors import InvalidInput, Misconfigured, NotFound, Unavailable
from retold.settings import Settings
from retold.streams.log.embedded import EmbeddedLog
from retold.streams.runtime.grouping import Groups
from retold.streams.runtime.health import Health
from retold.streams.runtime.opening import bind, open_for_reading
from retold.streams.runtime.store import Commit, Store

if TYPE_CHECKING:
    from retold.adapters.telemetry import Telemetry
    from retold.agents.extraction.window import Extractor
    from retold.agents.models.interface import Model
    from retold.agents.sources.mapping import Mapper
    from retold.projections.search.encoders import Embedder, Reranker
    from retold.projections.search.lookup import MetadataCache
    from retold.streams.stages.extraction.budget import Budget
    from retold.streams.stages.intake import Admission, Arrival
    from retold.streams.stages.model_calls import Caller

log = logging.getLogger(__name__)

_EVENTS_A_GROUP = 200


class _UnsharedDatabase(Database):
    def connect(self) -> Connection:
        keep_from_children(connection := super().connect())
        return connection


class System:
    """It belongs to the process that made it. A forked child makes its own."""

    def __init__(self, settings: Settings, command: str | None = None) -> None:
        self.settings, self._command = settings, command
        self._embedder: Embedder | None = None
        self._opening, self._retry_at = Lock(), 0.0
        self.exits = ExitStack()  # what must be flushed or ended while the store is still open
        self._store: Store | None = None
        self._connecting = Lock()
        self._sources: tuple[int | None, Mapping[str, Mapper]] | None = None
        self._pid = os.getpid()
        self._notices: dict[str, object] = {}
        self.announce: Callable[[str], None] = self._warn_once  # a server's child leaves it to the server
        self._observers: list[Callable[[Commit], None]] = []
        self.telemetry: Telemetry | None = None
        self.health = Health(settings.stuck_seconds)
        self.cores = Cores()  # the local extractor's
        self.exits.callback(self.cores.close)
        self.publishing: Groups[Arrival, Admission] = Groups(_EVENTS_A_GROUP)
        self.settling: Groups[None, None] = Groups(_EVENTS_A_GROUP)

    def start_telemetry(self) -> "Telemetry":
        """For a worker or a server."""
        if self.telemetry is None:
            from retold.adapters.telemetry import Telemetry

            self.telemetry = Telemetry()
            self._observers.append(self.telemetry.observe)
            self.exits.callback(self.telemetry.close)
        return self.telemetry

    @property
    def is_inherited(self) -> bool:
        return self._pid != os.getpid()

    @property
    def unchecked_store(self) -> Store:
        """For a rebuild, which must work when the read models don't."""
        with self._connecting:
            self._store = self._store or self._connect()
            return self._store

    def _connect(self) -> Store:
        settings = self.settings
        server = destinations.database_url(settings) or EmbeddedPostgres(settings.home, settings.cache)
        if isinstance(server, EmbeddedPostgres):
            homes.claim_home(settings)
            server.adopt()
            if self._command:
                self.exits.enter_context(running.noted(settings.home, self._command))
        database = _UnsharedDatabase(server)
        custom = CustomProjections(list(settings.projections))
        if settings.kafka is None:
            return Store(database, EmbeddedLog(database), custom, self.sources, self._observers)
        from retold.streams.log.kafka.log import KafkaLog

        destinations.announce_kafka(settings)
        return Store(
            database, KafkaLog(database, settings.kafka, settings.patience), custom, self.sources, self._observers
        )

    def sources(self) -> "Mapping[str, Mapper]":
        """Read again once the file has changed, so that a server's retry has the mended mapping."""
        if (path := self.settings.sources) is None:
            return {}
        from retold.adapters.sources.opening import open_sources

        changed_at = path.stat().st_mtime_ns if os.access(path, os.R_OK) else None
        if self._sources is None or self._sources[0] != changed_at:
            self._sources = changed_at, open_sources(path, self.settings)
        return self._sources[1]

    def source(self, name: str) -> "Mapper":
        if self.settings.sources is None:
            raise Misconfigured("set RETOLD_SOURCES to the TOML file that defines the source")
        if name not in (sources := self.sources()):
            raise NotFound(f"no source is called {name!r}; {self.settings.sources} has {', '.join(sources) or 'none'}")
        return sources[name]

    @cached_property
    def database(self) -> Database:
        """For reading, which needs no broker."""
        open_for_reading(self.unchecked_store)
        return self.unchecked_store.database

    @cached_property
    def store(self) -> Store:
        assert self.database
        bind(self.unchecked_store)
        return self.unchecked_store

    def model(self, provider: str, model: str | None = None, task: str = "EXTRACTION") -> "Model":
        from retold.adapters.models.connect import open_model

        choice = self.settings.models[provider, task]
        destinations.check_model(provider, choice)
        opened = open_model(
            "claude" if provider == "claude" else "openai",
            model=model or choice.model,
            url=choice.url,
            api_key=choice.api_key,
            timeout=self.settings.model_timeout,
        )
        if notice := destinations.model_notice(self.settings, provider, task):
            self.announce(notice)
        return opened

    def _warn_once(self, notice: str) -> None:
        if self._notices.setdefault(notice, first := object()) is first:  # also among threads
            log.warning("%s", notice)

    def model_name(self, provider: str, model: str | None = None) -> str:
        from retold.adapters.models.connect import DEFAULT_MODELS

        return model or self.settings.models[provider, "EXTRACTION"].model or DEFAULT_MODELS[provider]

    def window_size(self) -> int:
        """Of a hosted extractor."""
        from retold.agents.extraction.hosted.extractor import WINDOW_SIZE

        return self.settings.window_size or WINDOW_SIZE

    def extractor(self, name: str | None = None, model: str | None = None, *, for_worker: bool = False) -> "Extractor":
        settings = self.settings
        if (name := name or settings.extractor) == "local":
            from retold.agents.extraction.local import LocalExtractor
            from retold.streams.stages.extraction.parallel import ParallelExtractor

            return ParallelExtractor(self.cores, for_worker=for_worker) if Cores.spare else LocalExtractor()
        from retold.agents.extraction.hosted import HostedExtractor

        hosted = self.model(name, model)
        return HostedExtractor(hosted, window_size=self.window_size(), concurrency=settings.model_concurrency)

    def caller(self, task: str, limit: float | None = None, provider: str | None = None) -> "Caller":
        from retold.streams.stages.model_calls import Caller

        if not (allowed := self.settings.providers):
            raise Misconfigured("this needs a hosted model: set RETOLD_PROVIDERS to claude or openai, and its key")
        if provider and provider not in allowed:
            raise InvalidInput(f"the provider {provider!r} is not allowed; RETOLD_PROVIDERS has {', '.join(allowed)}")
        return Caller(self.store, self.model(provider or allowed[0], task=task), self.budget(limit))

    def embedder(self) -> "Embedder | None":
        """None, with a warning, if the model is not at hand. A long-lived process tries again now and then."""
        with self._opening:
            if self._embedder is None and self.settings.embeddings and time.monotonic() >= self._retry_at:
                from retold.projections.search.encoders import open_embedder

                try:
                    self._embedder = open_embedder(self.settings.embeddings, self.settings.cache)
                except Unavailable as error:
                    self._retry_at = time.monotonic() + 600
                    log.warning("Search goes by keywords alone: %s", error)
            return self._embedder

    @cached_property
    def search_cache(self) -> "MetadataCache":
        from retold.projections.search.lookup import MetadataCache

        return MetadataCache()

    @cached_property
    def reranker(self) -> "Reranker | None":
        from retold.projections.search.encoders import Reranker

        return Reranker(self.settings.reranker, self.settings.cache) if self.settings.reranker else None

    def budget(self, limit: float | None = None) -> "Budget":
        from retold.streams.stages.extraction.budget import Budget

        return Budget(self.settings.prices, limit, self.settings.daily_budget)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        self.close()

    def close(self) -> None:
        if self.is_inherited:
            return
        try:
            self.exits.close()
        finally:
            if self._store:
                self._store.close()
