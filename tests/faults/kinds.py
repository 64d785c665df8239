"""The faults. Each lands while a worker is held in the middle of its work."""

import os
import shutil
import signal
from functools import partial

from tests.fakes.script import Failure, Hangup, one_fact_each
from tests.faults import traps

_SITES = (*traps.STAGES, "model call", "Kafka transaction")


def kill(rig, site):
    committing = site in traps.STAGES and rig.random.random() < 0.5
    with rig.caught(site, committing=committing) as name:
        rig.kill(name)
    rig.mended()


def kill_after_kafka_commit(rig):
    before = rig.ledger.republished
    kill(rig, "relay")
    rig.staff()
    rig.until(lambda: rig.ledger.read_log() or rig.ledger.republished > before)


def freeze(rig, sites=_SITES):
    rig.await_members(2)
    with rig.caught(rig.random.choice(sites)) as name:
        rig.workers[name].send_signal(signal.SIGSTOP)
    rig.mended()
    rig.ledger.publish()
    rig.await_members(1)
    rig.until(rig.ledger.is_applied)
    rig.workers[name].send_signal(signal.SIGCONT)
    rig.ledger.publish()
    rig.await_members(2)


def restart_broker(rig):
    rig.await_started()
    with rig.caught(rig.random.choice(("Kafka transaction", *_SITES))):
        rig.random.choice((rig.kafka.kill, rig.kafka.stop))()
    rig.kafka.start()
    rig.mended()


def restart_postgres(rig):
    rig.await_started()
    server = rig.postgres.embedded
    with rig.caught(rig.random.choice(_SITES)):
        if rig.random.random() < 0.5:
            server.stop()
        else:  # Postgres's own crash: every backend quits at once, with no checkpoint
            pid_file = server.data / "postmaster.pid"
            os.kill(int(pid_file.read_text().split()[0]), signal.SIGQUIT)
            rig.until(lambda: not pid_file.exists())
    rig.ledger.publish()
    server.start()
    rig.mended()


def lose_postgres(rig):
    rig.await_started()
    server = rig.postgres.embedded
    with rig.caught(rig.random.choice(_SITES)):
        rig.ledger.read_log()
        server.stop()
    shutil.rmtree(server.data)
    rig.ledger.publish()
    server.start()
    rig.postgres.execute(f"CREATE DATABASE {rig.product.database}")
    rig.mended()
    rig.product.json("rebuild")
    traps.install(rig.url)


def model_outage(rig):
    failure = rig.random.choice((Failure(500), Failure(529), Failure(429, retry_after=1), Hangup()))
    until = rig.model.calls + rig.random.randint(6, 12)
    rig.respond = lambda _: failure
    rig.ledger.publish()
    rig.until(lambda: rig.model.calls >= until)
    rig.respond = one_fact_each
    rig.mended()


FAULTS = {
    **{f"kill -9 in {site}": partial(kill, site=site) for site in _SITES},
    "kill -9 after Kafka's commit": kill_after_kafka_commit,
    "frozen worker": freeze,
    "broker restart": restart_broker,
    "Postgres restart": restart_postgres,
    "loss of Postgres": lose_postgres,
    "model outage": model_outage,
}
