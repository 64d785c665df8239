"""Settings, from the environment and from a `.env` file in the working folder."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path

import platformdirs
from dotenv import dotenv_values

from retold.agents.models.prices import Prices
from retold.schemas.errors import Misconfigured
from retold.streams.kafka.cluster import Cluster

EXTRACTORS = ("local", "claude", "openai")
DEFAULT_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"
TASKS = ("EXTRACTION", "SUMMARY", "ASK", "CHAT", "AGENT")
_ON, _OFF = ("on", "1", "true", "yes"), ("off", "0", "false", "no")
_KEYS = {"claude": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY"}


@dataclass(frozen=True)
class ModelChoice:
    model: str | None
    url: str | None
    api_key: str | None = field(repr=False)


@dataclass(frozen=True)
class Settings:
    home: Path
    cache: Path
    database_url: str | None = field(repr=False)
    kafka: Cluster | None
    topic_prefix: str
    extractor: str
    providers: tuple[str, ...]  # those that may be sent text other than for extraction; the first is the default
    models: Mapping[tuple[str, str], ModelChoice]  # by provider and task
    embeddings: str | None
    reranker: str | None
    summary_wait: float
    model_timeout: float
    model_concurrency: int
    window_size: int | None
    window_wait: float | None
    prices: Prices
    daily_budget: float | None
    patience: float
    values: "Values" = field(repr=False)  # for the parts that read settings of their own

    @classmethod
    def load(cls, environment: Mapping[str, str] | None = None, **overrides: str) -> "Settings":
        """A variable wins over the file. With an `environment`, neither the process's nor the file is read."""
        values = Values({**({**_dotenv(), **os.environ} if environment is None else environment), **overrides})
        extractor = (values.text("EXTRACTOR") or "local").lower()
        if extractor not in EXTRACTORS:
            raise Misconfigured(f"RETOLD_EXTRACTOR is {extractor!r}; use one of {', '.join(EXTRACTORS)}")
        embeddings = values.text("EMBEDDINGS") or DEFAULT_EMBEDDINGS
        return cls(
            home=values.path("HOME") or platformdirs.user_data_path("retold"),
            cache=values.path("CACHE") or platformdirs.user_cache_path("retold"),
            database_url=values.text("DATABASE_URL"),
            kafka=_cluster(values),
            topic_prefix=values.text("TOPIC_PREFIX") or "retold",
            extractor=extractor,
            providers=_providers(values, extractor),
            models={(provider, task): _model(values, provider, task) for provider in _KEYS for task in TASKS},
            embeddings=None if embeddings.lower() == "off" else embeddings,
            reranker=values.text("RERANKER"),
            summary_wait=10 if (wait := values.number("SUMMARY_WAIT")) is None else wait,
            model_timeout=values.number("MODEL_TIMEOUT") or 300,
            model_concurrency=values.count("MODEL_CONCURRENCY") or 16,
            window_size=values.count("WINDOW_SIZE"),
            window_wait=values.number("WINDOW_WAIT"),
            prices=Prices.parse(values.text("PRICES") or ""),
            daily_budget=values.number("DAILY_BUDGET"),
            patience=values.number("PATIENCE") or 45,
            values=values,
        )


def _dotenv() -> dict[str, str]:
    try:
        values = dotenv_values(".env", encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError):
        raise Misconfigured("cannot read .env; save it as UTF-8, and let this user read it") from None
    return {name: value for name, value in values.items() if value is not None}


@dataclass(frozen=True)
class Values:
    environment: Mapping[str, str]

    def text(self, *names: str) -> str | None:
        """The first of these that is set, each without its `RETOLD_`."""
        return next(filter(None, (self.environment.get(f"RETOLD_{name}", "").strip() for name in names)), None)

    def path(self, name: str) -> Path | None:
        return Path(text).expanduser().absolute() if (text := self.text(name)) else None

    def number(self, name: str) -> float | None:
        if (text := self.text(name)) is None:
            return None
        try:
            if isfinite(number := float(text)) and number >= 0:
                return number
        except ValueError:
            pass
        raise Misconfigured(f"RETOLD_{name} is {text!r}; give a number that is not negative")

    def count(self, name: str) -> int | None:
        if (text := self.text(name)) and not re.fullmatch(r"[1-9][0-9]{0,5}", text):
            raise Misconfigured(f"RETOLD_{name} is {text!r}; give a whole number from 1")
        return int(text) if text else None

    def switch(self, name: str) -> bool:
        """Off unless it is set."""
        said = (self.text(name) or "off").lower()
        if said not in (*_ON, *_OFF):
            raise Misconfigured(f"RETOLD_{name} is {said!r}; use on or off")
        return said in _ON


def _providers(values: Values, extractor: str) -> tuple[str, ...]:
    listed = (values.text("PROVIDERS") or (extractor if extractor in _KEYS else "none")).lower()
    providers = tuple(_KEYS) if listed == "both" else tuple(dict.fromkeys(listed.replace(",", " ").split()))
    if listed != "none" and not _KEYS.keys() >= set(providers):
        raise Misconfigured(f"RETOLD_PROVIDERS is {listed!r}; list claude, openai or both, or say none")
    return () if listed == "none" else providers


def _model(values: Values, provider: str, task: str) -> ModelChoice:
    forms = [f"{provider.upper()}_{task}_MODEL", f"{task}_MODEL", f"{provider.upper()}_MODEL", "MODEL"]
    key = values.environment.get(_KEYS[provider])
    return ModelChoice(values.text(*forms), values.text(*(f"{form}_URL" for form in forms)), key)


def _cluster(values: Values) -> Cluster | None:
    servers, prefix = values.text("KAFKA"), values.text("TOPIC_PREFIX") or "retold"
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", prefix):
        raise Misconfigured(f"RETOLD_TOPIC_PREFIX is {prefix!r}; use letters, digits, dots, dashes and underscores")
    if servers is None:
        return None
    return Cluster(
        servers=servers,
        prefix=prefix,
        protocol=(values.text("KAFKA_SECURITY_PROTOCOL") or "PLAINTEXT").upper(),
        mechanism=(values.text("KAFKA_SASL_MECHANISM") or "PLAIN").upper(),
        username=values.text("KAFKA_USERNAME"),
        password=values.environment.get("RETOLD_KAFKA_PASSWORD") or None,
        ca_file=values.path("KAFKA_CA_FILE"),
        partitions=values.count("KAFKA_PARTITIONS") or 8,
    )
