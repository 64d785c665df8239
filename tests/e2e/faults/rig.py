"""A cluster to break: its own Kafka and Postgres, a fake model, two workers, and seeded traffic."""

import itertools
import shutil
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random
from threading import Event

from psycopg.conninfo import make_conninfo

from infra.kafka import LocalKafka
from tests.e2e.faults import traps
from tests.e2e.faults.traffic import Traffic
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.script import one_fact_each
from tests.product import Server, eventually
from tests.streams.log.clients import members


class Rig:
    def __init__(self, seed):
        self.random = Random(seed)
        self.workers = {}  # by the name that each gives to Postgres and to the model
        self.respond = one_fact_each
        self.mended_at = 0.0
        self._names = (f"worker-{n}" for n in itertools.count())
        self._read_again = []

    def __enter__(self):
        with ExitStack() as stack:
            folder = Path(tempfile.mkdtemp(prefix="retold-faults-"))
            folder.chmod(0o755)  # under root, Postgres runs as another user
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            self.kafka = LocalKafka(folder / "kafka")
            stack.callback(self.kafka.kill)
            self.kafka.start()
            self.postgres = stack.enter_context(Server(folder / "postgres"))
            self.model = stack.enter_context(FakeAnthropic(respond=self._answer, keep=False))
            self.product = self.postgres.product(
                folder / "product", self.kafka, RETOLD_EXTRACTOR="claude", RETOLD_WINDOW_WAIT="0.1"
            )
            stack.callback(self.product.close)
            self.product.use_model(self.model)
            self.url = self.product.environment["RETOLD_DATABASE_URL"]
            self.expected = Traffic(self.product, Random(self.random.random()))
            self.product.json("status")
            traps.install(self.url)
            self.start_workers()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def _answer(self, asked):
        self._read_again += [message.text for message in asked.messages if message.text in self.expected.read]
        return self.respond(asked)

    def start_workers(self):
        while len(self.workers) < 2:
            name = next(self._names)
            url = make_conninfo(self.url, application_name=name)
            self.workers[name] = self.product.spawn("worker", RETOLD_DATABASE_URL=url, RETOLD_MODEL=name)

    def kill(self, name):
        worker = self.workers.pop(name)
        worker.kill()
        worker.wait()

    def await_started(self):
        """Before a server is taken away: a worker that finds none as it starts exits, as it should."""
        self.until(lambda: all("Running" in worker.log.read_text() for worker in self.workers.values()))

    def await_members(self, count):
        """Until so many workers share the partitions of every stage."""
        self.until(lambda: set(members(self.product).values()) == {count})

    def until(self, condition):
        def holds():
            for name, worker in self.workers.items():
                assert worker.poll() is None, f"{name} has exited:\n{worker.log.read_text()}"
            time.sleep(0.3)  # the conditions are costly, and share the cores with what they wait for
            return condition()

        eventually(holds, 300)

    def caught(self, site, *, committing=False):
        """A context that yields the name of a worker, and holds that worker at the site."""
        if site == "model call":
            return self._in_model_call()
        if site == "Kafka transaction":
            return traps.in_kafka_transaction(self.url, self.expected.publish)
        return traps.at_write(self.url, site, self.expected.publish, committing=committing)

    @contextmanager
    def _in_model_call(self):
        callers, released = [], Event()

        def hold(asked):
            callers.append(asked.body["model"])
            released.wait()
            return one_fact_each(asked)

        self.respond = hold
        try:
            self.expected.publish()
            self.until(lambda: callers)
            yield callers[0]
        finally:
            self.respond = one_fact_each
            released.set()

    def mended(self):
        """Recovery is timed from here."""
        self.mended_at = time.monotonic()

    def survive(self, fault):
        """Strikes, and checks every promise. Returns the seconds from the fault's end until all was applied."""
        fault(self)
        self.start_workers()
        self.expected.publish()
        self.until(self.expected.is_applied)
        seconds = time.monotonic() - self.mended_at
        self.until(self.is_idle)
        verified = self.product.run("verify")
        assert verified.code == 0, verified.out + verified.err
        self.expected.check_views()
        self.expected.check_log()
        assert not self._read_again, "the model was asked about a window that was in the log"
        assert not self.model.violations
        for process in self.product.processes:
            log = process.log.read_text()
            assert "private word" not in log and 'File "' not in log, log
        return seconds

    def is_idle(self):
        status = self.product.json("status")
        return not status["outbox"] and not any(status["lag"].values())

    def logs(self):
        return "\n".join(f"{name}:\n{worker.log.read_text()[-3000:]}" for name, worker in self.workers.items())
