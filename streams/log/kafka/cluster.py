"""How to reach the brokers, and what the topics are called."""

import ssl
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from retold.schemas.errors import Misconfigured
from retold.schemas.topics import AnyTopic, SourceTopic, Topic

if TYPE_CHECKING:
    from retold.streams.log.kafka.tokens import Tokens

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "OAUTHBEARER")


@dataclass(frozen=True)
class OAuth:
    token_url: str | None = None
    token_file: Path | None = None
    scope: str | None = None
    extensions: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Cluster:
    servers: str
    prefix: str = "retold"
    protocol: str = "PLAINTEXT"
    mechanism: str = "PLAIN"
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    ca_file: Path | None = None
    partitions: int = 8
    replicas: int | None = None  # None: three, or as many as the cluster allows
    cert_file: Path | None = None
    key_file: Path | None = None
    key_password: str | None = field(default=None, repr=False)
    oauth: OAuth = OAuth()

    def __post_init__(self) -> None:
        for name, value, known in (
            ("SECURITY_PROTOCOL", self.protocol, PROTOCOLS),
            ("SASL_MECHANISM", self.mechanism, MECHANISMS),
        ):
            if value not in known:
                raise Misconfigured(f"RETOLD_KAFKA_{name} is {value!r}; use one of {', '.join(known)}")
        if self.key_file and not self.cert_file:
            raise Misconfigured("RETOLD_KAFKA_KEY_FILE needs RETOLD_KAFKA_CERT_FILE")
        if self.cert_file and not self.protocol.endswith("SSL"):
            raise Misconfigured("RETOLD_KAFKA_CERT_FILE needs RETOLD_KAFKA_SECURITY_PROTOCOL to be SSL or SASL_SSL")
        if bool(self.oauth.token_url) + bool(self.oauth.token_file) != self.uses_oauth:
            raise Misconfigured(
                "RETOLD_KAFKA_SASL_MECHANISM=OAUTHBEARER goes with a SASL protocol, and with one of"
                " RETOLD_KAFKA_OAUTH_TOKEN_URL and RETOLD_KAFKA_OAUTH_TOKEN_FILE"
            )
        if self.uses_sasl and not (self.oauth.token_file or (self.username and self.password)):
            raise Misconfigured(f"{self.protocol} needs RETOLD_KAFKA_USERNAME and RETOLD_KAFKA_PASSWORD")

    @property
    def uses_sasl(self) -> bool:
        return self.protocol.startswith("SASL")

    @property
    def uses_oauth(self) -> bool:
        return self.uses_sasl and self.mechanism == "OAUTHBEARER"

    @cached_property
    def tokens(self) -> "Tokens | None":
        if not self.uses_oauth:
            return None
        from retold.streams.log.kafka.tokens import Tokens  # aiokafka is slow to import

        return Tokens(self)

    @property
    def addresses(self) -> list[str]:
        return [server.strip().rpartition("://")[2] for server in self.servers.split(",") if server.strip()]

    def topic(self, topic: AnyTopic) -> str:
        return topic.on_kafka if isinstance(topic, SourceTopic) else f"{self.prefix}.{topic}"

    def topic_named(self, name: str) -> Topic:
        return Topic(name.removeprefix(f"{self.prefix}."))

    def group(self, stage: str) -> str:
        return f"{self.prefix}.{stage}"

    @property
    def transactional_id(self) -> str:
        return f"{self.prefix}.relay"

    def tls(self) -> ssl.SSLContext | None:
        if not self.protocol.endswith("SSL"):
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except OSError as error:
            raise Misconfigured(f"cannot read RETOLD_KAFKA_CA_FILE {self.ca_file}: {error.strerror}") from None
        try:
            if self.cert_file:  # with no password given, OpenSSL would ask the terminal for one
                context.load_cert_chain(self.cert_file, self.key_file, self.key_password or "")
        except OSError as error:
            cause = "they are not a PEM certificate and its key" if isinstance(error, ssl.SSLError) else error.strerror
            files = "RETOLD_KAFKA_CERT_FILE and RETOLD_KAFKA_KEY_FILE"
            raise Misconfigured(f"cannot use {files}: {cause}; check them, and RETOLD_KAFKA_KEY_PASSWORD") from None
        return context

    def client_options(self) -> dict[str, object]:
        """For any aiokafka client."""
        return {
            "bootstrap_servers": self.addresses,
            "client_id": "retold",
            "request_timeout_ms": 15_000,
            "security_protocol": self.protocol,
            "ssl_context": self.tls(),
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.username,
            "sasl_plain_password": self.password,
            "sasl_oauth_token_provider": self.tokens,
        }
