"""Starts and stops one Kafka broker in KRaft mode, on loopback."""

import base64
import time
import uuid
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Self

from infra.kafka.java import java_home, kafka_jars, run
from infra.kafka.ports import HOST, free_port, is_free
from infra.kafka.process import RecordedProcess
from infra.kafka.security import USERNAME, Security
from retold.projections.db.conda import file_lock
from retold.schemas.errors import Misconfigured, Unavailable

_DEFAULTS = Path(__file__).with_name("server.properties")
_READY = b"Kafka Server started"
_START_SECONDS = 180
_STOP_SECONDS = 30
_JVM = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",  # the optimising compiler would take a core for the first minute
    "-XX:-UsePerfData",
    "-Djava.net.preferIPv4Stack=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",  # says when it is ready
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=yyyy-MM-dd'T'HH:mm:ss.SSS",
)


class LocalKafka:
    """A broker with its data and log file in `folder`. It can be started again on the same data and ports."""

    username = USERNAME

    def __init__(
        self,
        folder: Path,
        port: int | None = None,
        *,
        secure: bool = False,
        settings: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        self.folder = folder.resolve()
        self.port = port or free_port()
        self.log_file = self.folder / "kafka.log"
        self._secure_port = free_port() if secure else None
        self._mutual_port = free_port() if secure else None
        self._settings = dict(settings)
        self._config = self.folder / "server.properties"
        self._security = Security(self.folder / "security")
        self._process = RecordedProcess(self.folder / "kafka.pid", marker=str(self._config))

    @property
    def bootstrap(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def secure_bootstrap(self) -> str:
        if self._secure_port is None:
            raise Misconfigured("this broker has no SASL_SSL listener; pass secure=True")
        return f"{HOST}:{self._secure_port}"

    @property
    def mutual_bootstrap(self) -> str:
        """Of the listener that asks for a client's certificate."""
        if self._mutual_port is None:
            raise Misconfigured("this broker has no SSL listener; pass secure=True")
        return f"{HOST}:{self._mutual_port}"

    @property
    def client_keystore(self) -> Path:
        """PKCS #12, under `password`. It is the broker's own, whose certificate serves a client too."""
        return self._security.keystore

    @property
    def password(self) -> str:
        return self._security.password

    @property
    def ca_file(self) -> Path:
        return self._security.ca_file

    @property
    def running(self) -> bool:
        return self._process.pid is not None

    def start(self, *, detach: bool = False) -> None:
        """Returns when the broker is ready. Only a detached one outlives Ctrl-C and the terminal."""
        with file_lock(self.folder / "start.lock"):
            if self.running:
                if f"PLAINTEXT://{self.bootstrap}," not in self._config.read_text():
                    raise Misconfigured(f"the Kafka in {self.folder} runs on another port; stop it first")
                return
            if not is_free(self.port):
                raise Misconfigured(f"{self.bootstrap} is taken; stop what listens there, or use another port")
            java = _java()
            self._configure()
            self._format(java)
            self.log_file.touch()
            logged = self.log_file.stat().st_size
            try:
                self._process.spawn([*java, "kafka.Kafka", str(self._config)], self.log_file, detach=detach)
                self._await_ready(logged)
            except BaseException:
                self.kill()
                raise

    def stop(self) -> None:
        self._process.end(_STOP_SECONDS)

    def kill(self) -> None:
        """SIGKILL, as in a crash."""
        self._process.end(0)

    def tool(self, name: str, *arguments: str) -> list[str]:
        """The command of one of Apache's tools: `consumer.group.ConsumerGroupCommand` is `kafka-consumer-groups`."""
        return [*_java(), f"org.apache.kafka.tools.{name}", "--bootstrap-server", self.bootstrap, *arguments]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _configure(self) -> None:
        controller = f"{HOST}:{free_port()}"
        listeners = f"PLAINTEXT://{self.bootstrap}"
        security = {}
        if self._secure_port:
            self._security.make_certificates()
            listeners += f",SASL_SSL://{self.secure_bootstrap},SSL://{self.mutual_bootstrap}"
            security = self._security.settings()
        settings = {
            "listeners": f"{listeners},CONTROLLER://{controller}",
            "advertised.listeners": listeners,
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": str(self.folder / "data"),
            **security,
            **self._settings,
        }
        lines = "".join(f"{name}={_escaped(value)}\n" for name, value in settings.items())
        self._config.touch(mode=0o600)
        self._config.write_text(f"{_DEFAULTS.read_text()}\n{lines}")  # a later line wins

    def _format(self, java: list[str]) -> None:
        if (self.folder / "data" / "meta.properties").exists():
            return
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        options = [f"--config={self._config}", f"--cluster-id={cluster}", *self._security.format_arguments()]
        run(f"format the storage in {self.folder}", [*java, "kafka.tools.StorageTool", "format", *options])

    def _await_ready(self, logged: int) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with self.log_file.open("rb") as log:
            log.seek(logged)
            said = b""
            while _READY not in (said := said + log.read()):
                if not self.running:
                    raise Unavailable(f"Kafka exited while starting; see {self.log_file}")
                if time.monotonic() > deadline:
                    raise Unavailable(f"Kafka was not ready in {_START_SECONDS} s; see {self.log_file}")
                time.sleep(0.05)


def _java() -> list[str]:
    return [str(java_home() / "bin" / "java"), *_JVM, "-cp", str(kafka_jars() / "*")]


def _escaped(value: str) -> str:
    """Java reads a properties file as Latin-1, and a folder may have any name."""
    return "".join(
        c if " " <= c <= "~" and c != "\\" else "\\u" + c.encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")
        for c in value
    )
