"""The faults. Each lands while a worker is held in the middle of its work."""

import json
import os
import shutil
import signal
from functools import partial

from tests.e2e.faults import traps
from tests.fakes.script import Failure, Hangup, one_fact_each
from tests.streams.log import clients

_SITES = (*traps.STAGES, "model call", "Kafka transaction")


def kill(rig, site):
    committing = site in traps.STAGES and rig.random.random() < 0.5
    with rig.caught(site, committing=committing) as name:
        rig.kill(name)
    rig.mended()


def kill_after_kafka_commit(rig):
    before = rig.expected.republished
    kill(rig, "relay")
    rig.start_workers()
    rig.until(lambda: rig.expected.read_log() or rig.expected.republished > before)


def freeze(rig, sites=_SITES):
    rig.await_members(2)
    with rig.caught(rig.random.choice(sites)) as name:
        rig.workers[name].send_signal(signal.SIGSTOP)
    rig.mended()
    rig.expected.publish()
    rig.await_members(1)
    rig.until(rig.expected.is_applied)
    rig.workers[name].send_signal(signal.SIGCONT)
    rig.expected.publish()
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
    rig.expected.publish()
    server.start()
    rig.mended()


def lose_postgres(rig):
    rig.await_started()
    server = rig.postgres.embedded
    with rig.caught(rig.random.choice(_SITES)):
        rig.expected.read_log()
        server.stop()
    shutil.rmtree(server.data)
    rig.expected.publish()
    server.start()
    rig.postgres.execute(f"CREATE DATABASE {rig.product.database}")
    rig.mended()
    rig.product.json("rebuild")
    traps.install(rig.url)


def model_outage(rig):
    failure = rig.random.choice((Failure(500), Failure(529), Failure(429, retry_after=1), Hangup()))
    until = rig.model.calls + rig.random.randint(6, 12)
    rig.respond = lambda _: failure
    rig.expected.publish()
    rig.until(lambda: rig.model.calls >= until)
    rig.respond = one_fact_each
    rig.mended()


def foreign_record(rig):
    with rig.caught(rig.random.choice(_SITES)):
        for topic in ("messages", "claims", "decisions"):
            # Two in a batch: a lone one at a partition's end passes for a transaction's marker until more comes.
            notes = [json.dumps({"type": "retold.note.v1", "seq": len(rig.expected.bad) + n}) for n in range(2)]
            rig.expected.bad += notes
            producer = clients.producer(rig.product)
            for note in notes:
                producer.produce(clients.named(rig.product, topic), note, note, 0)
            assert producer.flush(90) == 0
    rig.mended()
    rig.until(rig.expected.is_applied)
    rig.product.json("export", "log.jsonl")
    rig.product.json("rebuild")


def inbox_drops_unread_records(rig):
    for name in list(rig.workers):
        rig.kill(name)
    clients.publish_with_confluent(rig.product, [b"never read"] * 3, key="one partition")
    clients.drop_records(rig.product, "inbox")
    rig.expected.gaps += 1
    rig.mended()


def inbox_is_made_again(rig):
    rig.await_started()
    rig.expected.publish()
    rig.until(rig.expected.is_applied)
    clients.make_again(rig.product, "inbox")
    rig.expected.gaps += 1
    rig.mended()


def log_loses_records(rig):
    rig.expected.publish()
    rig.until(rig.expected.is_applied)
    rig.until(rig.is_idle)
    rig.expected.read_log()
    rig.product.json("export", "log.jsonl")
    clients.drop_records(rig.product, "messages")
    for command in ("verify", "rebuild"):
        refused = rig.product.run(command)
        assert refused.code == 1 and "the log has lost these events" in refused.out + refused.err
    rig.expected.check_views()
    rig.product.json("restore", "log.jsonl")
    rig.mended()


def older_dump(rig):
    rig.await_started()
    rig.expected.publish()  # so that the dump has work in progress
    dump = rig.postgres.dump(rig.product)
    rig.expected.publish()
    rig.until(rig.expected.is_applied)
    rig.expected.read_log()
    rig.postgres.restore(rig.product, dump)
    rig.mended()


FAULTS = {
    **{f"kill -9 in {site}": partial(kill, site=site) for site in _SITES},
    "kill -9 after Kafka's commit": kill_after_kafka_commit,
    "frozen worker": freeze,
    "broker restart": restart_broker,
    "Postgres restart": restart_postgres,
    "loss of Postgres": lose_postgres,
    "model outage": model_outage,
    "a stranger's record on the log": foreign_record,
    "the inbox drops unread records": inbox_drops_unread_records,
    "the inbox is made again": inbox_is_made_again,
    "a log topic loses records": log_loses_records,
    "Postgres from an older dump": older_dump,
}
