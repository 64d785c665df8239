"""How to reach the brokers, and what the topics are called."""

import ssl
from dataclasses import dataclass, field
from pathlib import Path

from retold.schemas.errors import Misconfigured
from retold.schemas.topics import AnyTopic, SourceTopic, Topic

PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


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

    def __post_init__(self) -> None:
        for name, value, known in (
            ("SECURITY_PROTOCOL", self.protocol, PROTOCOLS),
            ("SASL_MECHANISM", self.mechanism, MECHANISMS),
        ):
            if value not in known:
                raise Misconfigured(f"RETOLD_KAFKA_{name} is {value!r}; use one of {', '.join(known)}")
        if self.uses_sasl and not (self.username and self.password):
            raise Misconfigured(f"{self.protocol} needs RETOLD_KAFKA_USERNAME and RETOLD_KAFKA_PASSWORD")

    @property
    def uses_sasl(self) -> bool:
        return self.protocol.startswith("SASL")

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
        try:
            return ssl.create_default_context(cafile=self.ca_file) if self.protocol.endswith("SSL") else None
        except OSError as error:
            raise Misconfigured(f"cannot read RETOLD_KAFKA_CA_FILE {self.ca_file}: {error.strerror}") from None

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
        }
