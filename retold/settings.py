"""Every setting, from the environment and from a `.env` file in the working folder."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from retold.agents.models.failures import KEY_SETTINGS
from retold.agents.models.prices import Prices
from retold.env_file import Environment
from retold.schemas.errors import Misconfigured
from retold.streams.log.kafka.cluster import Cluster, OAuth

EXTRACTORS = ("local", "claude", "openai")
DEFAULT_EMBEDDINGS = "Xenova/all-MiniLM-L6-v2"
TASKS = ("EXTRACTION", "SUMMARY", "ASK", "CHAT", "AGENT")
MIN_AGENT_TOKENS = 1000
_SHELL_ONLY = {
    "CACHE": "the folder from which Postgres is run",
    "PROJECTIONS": "Python modules to import",
    "ROOTS": "the folders whose files callers reach",
}

# A type's description is the advice that a bad value gets.
_COUNT = Field(ge=1, lt=1_000_000, description="give a whole number from 1")
_AMOUNT = Field(ge=0, allow_inf_nan=False, description="give a number that is not negative")
Count = Annotated[int, _COUNT]
Amount = Annotated[float, _AMOUNT]
Timeout = Annotated[float, Field(gt=0, allow_inf_nan=False, description="give a number above 0")]
Switch = Annotated[bool, Field(description="use on or off")]
AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Upper = Annotated[str, AfterValidator(str.upper)]


def _listed(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _pairs(text: str) -> list[list[str]]:
    return [pair.split("=", 1) for pair in _listed(text)]


@dataclass(frozen=True)
class ModelChoice:
    model: str | None
    url: str | None
    api_key: str | None = field(repr=False)
    url_from_file: bool = False


class Settings(BaseSettings):
    """Each field is read from the variable `RETOLD_` and its name. `Settings.load` is the way to make one."""

    model_config = SettingsConfigDict(env_prefix="RETOLD_", frozen=True, enable_decoding=False, validate_default=False)

    environment: Environment = Field(repr=False)

    # Storage and the log
    home: AbsolutePath = Field(default_factory=lambda: platformdirs.user_data_path("retold"))
    cache: AbsolutePath = Field(default_factory=lambda: platformdirs.user_cache_path("retold"))
    database_url: str | None = Field(default=None, repr=False)
    kafka_servers: str | None = Field(default=None, validation_alias="RETOLD_KAFKA")
    kafka_security_protocol: Upper = "PLAINTEXT"
    kafka_sasl_mechanism: Upper = "PLAIN"
    kafka_username: str | None = None
    kafka_ca_file: AbsolutePath | None = None
    kafka_cert_file: AbsolutePath | None = None
    kafka_key_file: AbsolutePath | None = None
    kafka_oauth_token_url: str | None = Field(
        default=None,
        pattern=r"^(https://.+|http://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/.*)?)$",
        description="give an https:// URL, since it is sent a secret",
    )
    kafka_oauth_token_file: AbsolutePath | None = None
    kafka_oauth_scope: str | None = None
    kafka_oauth_extensions: Annotated[tuple[tuple[str, str], ...], BeforeValidator(_pairs)] = Field(
        default=(), description="list them as name=value,name=value"
    )
    kafka_partitions: Count = 8
    kafka_replication_factor: Annotated[int | None, Field(ge=1, le=99, description="give 1 to 99")] = None
    topic_prefix: str = Field(
        default="retold",
        pattern=r"^[A-Za-z0-9._-]{1,200}$",
        description="use letters, digits, dots, dashes and underscores",
    )
    patience: Amount = 45
    stuck_seconds: Timeout = 300
    log_format: Annotated[Literal["text", "json"], BeforeValidator(str.lower)] = Field(
        default="text", description="use text or json"
    )
    projections: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()  # each is `module:Class`
    sources: AbsolutePath | None = None
    registry_username: str | None = None
    registry_ca_file: AbsolutePath | None = None

    # Models, and what they may cost
    extractor: Annotated[Literal["local", "claude", "openai"], BeforeValidator(str.lower)] = Field(
        default="local", description=f"use one of {', '.join(EXTRACTORS)}"
    )
    # Those that may be sent text other than for extraction. The first is the default.
    providers: tuple[Literal["claude", "openai"], ...] = Field(
        default=(), validate_default=True, description="list claude, openai or both, or say none"
    )
    embeddings: Annotated[str | None, AfterValidator(lambda name: None if name.lower() == "off" else name)] = (
        DEFAULT_EMBEDDINGS
    )
    reranker: str | None = None
    model_timeout: Timeout = 300
    model_concurrency: Count = 16
    window_size: Annotated[int | None, _COUNT] = None
    window_wait: Annotated[float | None, _AMOUNT] = None
    summary_wait: Amount = 10
    retry_wait: Amount = 1
    prices: Annotated[Prices, PlainValidator(lambda text: Prices.parse(text))] = Prices()
    daily_budget: Annotated[float | None, _AMOUNT] = None

    # The server
    max_body_mb: Count = 8
    max_upload_mb: Count = 2048
    max_requests: Count = 200  # being worked on for each key, and as many sockets
    rate_limit: Count = 1000  # requests a second for each key, and the size of a burst
    client_timeout: Timeout = 30  # seconds by which a client may fall behind

    # The chat, agents and their tools
    chat_max_steps: Count = 12
    chat_context_tokens: Count = 1500
    agent_context_tokens: int = Field(
        default=12_000, ge=MIN_AGENT_TOKENS, lt=1_000_000, description=f"give at least {MIN_AGENT_TOKENS}"
    )
    agent_max_errors: Count = 5
    agent_upkeep_turns: Count = 10
    mcp_servers: AbsolutePath | None = None
    mcp_user: str = "User"
    tool_timeout: Timeout = 60
    tool_start_timeout: Timeout = 30
    tool_result_limit: Count = 50_000
    reveal_seconds: Timeout = 600
    roots: Annotated[tuple[Path, ...], BeforeValidator(lambda text: [*filter(None, text.split(os.pathsep))])] = ()

    # Notebooks
    notebook_run: Switch = False
    notebook_install: Switch = False
    notebook_timeout: Timeout = 60
    notebook_install_timeout: Timeout = 240
    notebook_memory_mb: Count = 2048
    notebook_output_kb: Count = 128
    notebook_file_mb: Count = 1024

    @classmethod
    def load(cls, environment: Mapping[str, str] | None = None, **overrides: str) -> Self:
        """A variable wins over the file. With an `environment`, neither the process's nor the file is read."""
        given = Environment.of_process(overrides) if environment is None else Environment({**environment, **overrides})
        for name, what in _SHELL_ONLY.items():
            if given.from_file(name):
                raise Misconfigured(f".env may not choose {what}; remove the line, and set RETOLD_{name} in the shell")
        try:
            settings = cls(environment=given)
        except ValidationError as error:
            name = str(error.errors()[0]["loc"][0])
            advice = cls.model_fields[name].description
            raise Misconfigured(f"RETOLD_{name.upper()} is {given.text(name.upper())!r}; {advice}") from None
        for name, is_on in (("NOTEBOOK_RUN", settings.notebook_run), ("NOTEBOOK_INSTALL", settings.notebook_install)):
            if is_on and given.from_file(name):
                raise Misconfigured(
                    f".env may not let notebooks run code; remove the line, and set RETOLD_{name} in the shell"
                )
        _ = settings.kafka  # checks the settings that must agree with each other
        return settings

    @classmethod
    def settings_customise_sources(  # type: ignore[override]
        cls, settings_cls: type[BaseSettings], init_settings: Any, env_settings: Any, **_: Any
    ) -> tuple[Any, ...]:
        """The library's own reader of `.env` would fill in the shell's secrets, so it gets the guarded variables."""
        variables = init_settings.init_kwargs["environment"].variables
        # Some other letters have an ASCII one as their lower case, and would pass the checks by name.
        names = (name for name in variables if name.isascii() and name.isupper())
        env_settings.env_vars = {name.lower(): text for name in names if (text := variables[name].strip())}
        return init_settings, env_settings

    @field_validator("providers", mode="before")
    @classmethod
    def _providers(cls, given: str | tuple[()], info: ValidationInfo) -> list[str]:
        extractor = info.data.get("extractor")
        text = given.lower() if given else extractor if extractor in KEY_SETTINGS else "none"
        return {"none": [], "both": [*KEY_SETTINGS]}.get(text, [*dict.fromkeys(_listed(text))])

    @cached_property
    def kafka(self) -> Cluster | None:
        if self.kafka_servers is None:
            return None
        chosen_by_file = any(map(self.environment.from_file, ("KAFKA", "KAFKA_CA_FILE", "KAFKA_OAUTH_TOKEN_URL")))
        if self.kafka_oauth_token_file and (chosen_by_file or self.environment.from_file("KAFKA_OAUTH_TOKEN_FILE")):
            raise Misconfigured(
                ".env may not choose a file to send to a broker, nor the broker that gets one;"
                " set RETOLD_KAFKA_OAUTH_TOKEN_FILE, RETOLD_KAFKA and RETOLD_KAFKA_CA_FILE in the shell"
            )
        password = self.environment.secret("RETOLD_KAFKA_PASSWORD", file_only=chosen_by_file) or None
        if chosen_by_file and self.kafka_security_protocol.startswith("SASL") and not password:
            raise Misconfigured(
                "a broker or an OAuth server that .env names or trusts gets only a password from that file;"
                " put RETOLD_KAFKA_PASSWORD there, or set the addresses and RETOLD_KAFKA_CA_FILE in the shell"
            )
        return Cluster(
            servers=self.kafka_servers,
            prefix=self.topic_prefix,
            protocol=self.kafka_security_protocol,
            mechanism=self.kafka_sasl_mechanism,
            username=self.kafka_username,
            password=password,
            ca_file=self.kafka_ca_file,
            partitions=self.kafka_partitions,
            replicas=self.kafka_replication_factor,
            cert_file=self.kafka_cert_file,
            key_file=self.kafka_key_file,
            key_password=self.environment.secret("RETOLD_KAFKA_KEY_PASSWORD", file_only=chosen_by_file),
            oauth=OAuth(
                self.kafka_oauth_token_url,
                self.kafka_oauth_token_file,
                self.kafka_oauth_scope,
                self.kafka_oauth_extensions,
            ),
        )

    @cached_property
    def models(self) -> Mapping[tuple[str, str], ModelChoice]:
        """By provider and task. The 36 variables follow one rule, so they are not fields."""
        return {(provider, task): self._model(provider, task) for provider in KEY_SETTINGS for task in TASKS}

    def _model(self, provider: str, task: str) -> ModelChoice:
        names = [f"{provider.upper()}_{task}_MODEL", f"{task}_MODEL", f"{provider.upper()}_MODEL", "MODEL"]
        urls = [f"{name}_URL" for name in names]
        from_file = self.environment.from_file(*urls)
        key = self.environment.secret(KEY_SETTINGS[provider], file_only=from_file)
        return ModelChoice(self.environment.text(*names), self.environment.text(*urls), key, from_file)
