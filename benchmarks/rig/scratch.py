"""A Retold with default settings in a folder of its own, and the processes that run on it."""

import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from benchmarks.rig import talk
from infra.kafka import LocalKafka
from retold.features.admin.evaluate import scratch_system
from retold.projections.db.database import scalar
from retold.projections.queues.presence import workers
from retold.settings import Settings
from retold.system import System

_JOINING = 6  # seconds


class Done(NamedTuple):
    seconds: float
    megabytes: float  # the process's peak resident memory
    output: bytes

    @property
    def json(self) -> Any:
        return orjson.loads(self.output)


@dataclass(frozen=True)
class Scratch:
    system: System
    folder: Path
    environment: dict[str, str]

    def command(self, *arguments: str | Path) -> Done:
        return timed([sys.executable, "-m", "retold", *map(str, arguments)], self.folder, self.environment)

    def scalar(self, query: str, *parameters: object) -> Any:
        with self.system.database.connection() as connection:
            return scalar(connection, query, *parameters)

    def execute(self, statement: str) -> None:
        with self.system.database.connection() as connection:
            connection.execute(statement)

    def facts(self) -> int:
        return int(self.scalar("SELECT count(*) FROM retold.fact_history"))

    def expect_facts(self, count: int) -> None:
        if (found := self.facts()) != count:
            raise RuntimeError(f"there are {found:,} facts where there should be {count:,}")

    def warm_up(self, space: str) -> None:
        """Until the workers have shared out the partitions, and loaded what they load on first use."""
        time.sleep(_JOINING)
        before, said = self.facts(), ({"text": "I live in Oslo", "space": f"{space} {n}"} for n in range(16))
        self.system.store.log.publish([orjson.dumps(next(talk.chat(1)) | fields) for fields in said])
        wait_until(lambda: self.facts() == before + 16, "the workers read nothing")

    @contextmanager
    def worker(self) -> Iterator[None]:
        def count() -> int:
            with self.system.database.connection() as connection:
                return workers(connection, ["extraction"])["extraction"]

        before, command = count(), [sys.executable, "-m", "retold", "worker"]
        with subprocess.Popen(command, cwd=self.folder, env=os.environ | self.environment) as process:
            try:
                wait_until(lambda: count() > before, "the worker did not start")
                yield
            finally:
                process.terminate()


@contextmanager
def scratch(kafka: LocalKafka | None = None, **variables: str) -> Iterator[Scratch]:
    """Embedded Postgres as it is installed, fsync included. Embeddings are off unless `variables` set them."""
    environment = {"RETOLD_CACHE": str(Settings.load().cache), "RETOLD_EMBEDDINGS": "off"}
    if kafka:
        environment |= {"RETOLD_KAFKA": kafka.bootstrap, "RETOLD_TOPIC_PREFIX": f"bench{secrets.token_hex(4)}"}
    with ExitStack() as stack:
        home = stack.enter_context(scratch_system(Settings.load(environment))).settings.home
        environment |= {"RETOLD_HOME": str(home), **variables}
        with System(Settings.load(environment)) as first:  # closed again, or it would keep the relay from a worker
            assert first.store
        system = stack.enter_context(System(Settings.load(environment)))
        yield Scratch(system, home, environment)


@contextmanager
def broker() -> Iterator[LocalKafka]:
    with tempfile.TemporaryDirectory(prefix="retold-bench-") as folder, LocalKafka(Path(folder)) as kafka:
        yield kafka


# A child's peak starts from its parent's, so it is started by a parent that holds nothing.
_MEASURE = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print("\\n", time.perf_counter() - began, peak / 1e6, end="")
sys.exit(os.waitstatus_to_exitcode(status))
"""


def timed(command: list[str], folder: Path, environment: dict[str, str]) -> Done:
    measured = [sys.executable, "-S", "-c", _MEASURE, *command]
    done = subprocess.run(measured, cwd=folder, env=os.environ | environment, capture_output=True, check=False)
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed: {done.stderr.decode(errors='replace')[-2000:]}")
    output, _, figures = done.stdout.rpartition(b"\n")
    seconds, megabytes = map(float, figures.split())
    return Done(seconds, megabytes, output)


def wait_until(condition: Callable[[], object], failure: str, seconds: float = 300, every: float = 0.05) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(failure)
        time.sleep(every)
