"""Settings, from the environment and from a `.env` file in the working folder."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path

import platformdirs

from retold.agents.models.prices import Prices
from retold.env_file import read_env_file
from retold.schemas.errors import Misconfigured
from retold.streams.log.kafka.cluster import Cluster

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
    url_from_file: bool = False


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
        values = Values.of_process(overrides) if environment is None else Values({**environment, **overrides})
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
            model_timeout=values.number("MODEL_TIMEOUT", above_zero=True) or 300,
            model_concurrency=values.count("MODEL_CONCURRENCY") or 16,
            window_size=values.count("WINDOW_SIZE"),
            window_wait=values.number("WINDOW_WAIT"),
            prices=Prices.parse(values.text("PRICES") or ""),
            daily_budget=values.number("DAILY_BUDGET"),
            patience=45 if (patience := values.number("PATIENCE")) is None else patience,
            values=values,
        )


@dataclass(frozen=True)
class Values:
    environment: Mapping[str, str] = field(repr=False)
    file: Mapping[str, str] = field(default_factory=dict, repr=False)  # all that `.env` says
    only_in_file: frozenset[str] = frozenset()  # the names that no variable overrides

    @classmethod
    def of_process(cls, overrides: Mapping[str, str]) -> "Values":
        shell = {**os.environ, **overrides}
        file = read_env_file(shell)
        return cls(file | shell, file, frozenset(file.keys() - shell.keys()))

    @property
    def shell(self) -> dict[str, str]:
        return {name: value for name, value in self.environment.items() if name not in self.only_in_file}

    def text(self, *names: str) -> str | None:
        """The first of these that is set, each without its `RETOLD_`."""
        return next(filter(None, (self.environment.get(f"RETOLD_{name}", "").strip() for name in names)), None)

    def from_file(self, *names: str) -> bool:
        """Whether the first of these that is set has its value from `.env`."""
        return next((f"RETOLD_{name}" in self.only_in_file for name in names if self.text(name)), False)

    def path(self, name: str) -> Path | None:
        return Path(text).expanduser().absolute() if (text := self.text(name)) else None

    def number(self, name: str, *, above_zero: bool = False) -> float | None:
        if (text := self.text(name)) is None:
            return None
        try:
            if isfinite(number := float(text)) and (number > 0 if above_zero else number >= 0):
                return number
        except ValueError:
            pass
        wanted = "above 0" if above_zero else "that is not negative"
        raise Misconfigured(f"RETOLD_{name} is {text!r}; give a number {wanted}")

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
    urls = [f"{form}_URL" for form in forms]
    from_file = values.from_file(*urls)
    key = (values.file if from_file else values.environment).get(_KEYS[provider])
    return ModelChoice(values.text(*forms), values.text(*urls), key, from_file)


def _cluster(values: Values) -> Cluster | None:
    servers, prefix = values.text("KAFKA"), values.text("TOPIC_PREFIX") or "retold"
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,200}", prefix):
        raise Misconfigured(f"RETOLD_TOPIC_PREFIX is {prefix!r}; use letters, digits, dots, dashes and underscores")
    if servers is None:
        return None
    protocol = (values.text("KAFKA_SECURITY_PROTOCOL") or "PLAINTEXT").upper()
    chosen_by_file = values.from_file("KAFKA") or values.from_file("KAFKA_CA_FILE")
    password = (values.file if chosen_by_file else values.environment).get("RETOLD_KAFKA_PASSWORD") or None
    if chosen_by_file and protocol.startswith("SASL") and not password:
        raise Misconfigured(
            "a broker that .env names or trusts gets only a password from that file;"
            " put RETOLD_KAFKA_PASSWORD there, or set RETOLD_KAFKA and RETOLD_KAFKA_CA_FILE in the shell"
        )
    return Cluster(
        servers=servers,
        prefix=prefix,
        protocol=protocol,
        mechanism=(values.text("KAFKA_SASL_MECHANISM") or "PLAIN").upper(),
        username=values.text("KAFKA_USERNAME"),
        password=password,
        ca_file=values.path("KAFKA_CA_FILE"),
        partitions=values.count("KAFKA_PARTITIONS") or 8,
    )
