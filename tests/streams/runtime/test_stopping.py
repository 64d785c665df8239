"""SIGTERM ends a worker with exit 0, whatever it is waiting for."""

from infra.kafka import LocalKafka
from retold.projections.catalog import mark_stale
from retold.projections.db.database import Lock
from tests.events import fact
from tests.product import Server
from tests.streams.log.clients import members
from tests.streams.runtime import workers
from tests.streams.runtime.workers import start, stop, until


def test_a_worker_on_kafka_leaves_nothing_in_its_working_folder(new_product):
    retold = new_product("kafka")
    worker = workers.start(retold)
    workers.until(lambda: set(members(retold).values()) == {1}, worker)
    workers.stop(worker)
    assert list(retold.folder.iterdir()) == [worker.log]


def test_a_worker_stops_while_it_waits_to_start(retold):
    with retold.system.unchecked_store.database.holding(Lock.REPLAY) as connection:
        mark_stale(connection)
        worker = retold.spawn("worker", "fusion")
        waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'advisory' AND datname = current_database()"
        until(lambda: retold.sql(waiting), worker)
        stop(worker)


def test_workers_stop_while_the_broker_is_down_and_while_postgres_is_too(open_folder):
    with LocalKafka(open_folder / "kafka") as kafka, Server(open_folder / "postgres") as postgres:
        product = postgres.product(open_folder / "product", kafka, RETOLD_PATIENCE="1")
        try:
            first, second = start(product, "fusion"), start(product, "intake", "projection")
            until(lambda: set(members(product, ["fusion", "intake"]).values()) == {1}, first, second)
            kafka.kill()
            outcome = product.run("ingest", product.write([fact(1, "Ann Lee", "city", "Oslo")]))
            assert outcome.code == 1
            stop(first)
            postgres.embedded.stop()
            until(lambda: "Postgres" in second.log.read_text(), second)
            stop(second)
        finally:
            product.close()
