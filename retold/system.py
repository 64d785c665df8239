"""The one place that wires settings to a database, a log and an extractor. Each is opened when first needed."""

from functools import cached_property
from types import TracebackType
from typing import TYPE_CHECKING, Self

from retold.projections.database import Database
from retold.projections.embedded import EmbeddedPostgres
from retold.settings import Settings
from retold.streams.embedded_log import EmbeddedLog
from retold.streams.opening import bind, open_for_reading
from retold.streams.store import Store

if TYPE_CHECKING:
    from retold.agents.extraction.window import Extractor
    from retold.agents.models.interface import Model
    from retold.streams.extraction.budget import Budget


class System:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    @cached_property
    def unchecked_store(self) -> Store:
        """For a rebuild, which must work when the read models don't."""
        settings = self.settings
        database = Database(settings.database_url or EmbeddedPostgres(settings.home, settings.cache))
        if settings.kafka is None:
            return Store(database, EmbeddedLog(database))
        from retold.streams.kafka.log import KafkaLog

        return Store(database, KafkaLog(database, settings.kafka, settings.patience))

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

    def model(self, provider: str, model: str | None = None) -> "Model":
        from retold.agents.models.connect import open_model

        choice = self.settings.models[provider]
        return open_model(
            "claude" if provider == "claude" else "openai",
            model=model or choice.model,
            url=choice.url,
            api_key=choice.api_key,
            timeout=self.settings.model_timeout,
        )

    def model_name(self, provider: str, model: str | None = None) -> str:
        from retold.agents.models.connect import DEFAULT_MODELS

        return model or self.settings.models[provider].model or DEFAULT_MODELS[provider]

    def window_size(self) -> int:
        """Of a hosted extractor."""
        from retold.agents.extraction.hosted.extractor import WINDOW_SIZE

        return self.settings.window_size or WINDOW_SIZE

    def extractor(self, name: str | None = None, model: str | None = None) -> "Extractor":
        settings = self.settings
        if (name := name or settings.extractor) == "local":
            from retold.agents.extraction.local import LocalExtractor

            return LocalExtractor()
        from retold.agents.extraction.hosted import HostedExtractor

        hosted = self.model(name, model)
        return HostedExtractor(hosted, window_size=self.window_size(), concurrency=settings.model_concurrency)

    def budget(self, limit: float | None = None) -> "Budget":
        from retold.streams.extraction.budget import Budget

        return Budget(self.settings.prices, limit, self.settings.daily_budget)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: type[BaseException] | BaseException | TracebackType | None) -> None:
        if "unchecked_store" in vars(self):
            self.unchecked_store.close()
