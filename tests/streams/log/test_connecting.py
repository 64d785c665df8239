"""SASL and TLS, and the one line that a wrong setting gives."""

import pytest

from infra.kafka import free_port
from tests.events import fact
from tests.streams.log.clients import members, publish_with_confluent
from tests.streams.runtime.workers import stop, until


def secured(kafka, mechanism, **changed):
    settings = {"SECURITY_PROTOCOL": "SASL_SSL", "SASL_MECHANISM": mechanism, "CA_FILE": str(kafka.ca_file)}
    settings |= {"USERNAME": kafka.username, "PASSWORD": kafka.password} | changed
    return {"RETOLD_KAFKA": kafka.secure_bootstrap} | {f"RETOLD_KAFKA_{k}": v for k, v in settings.items()}


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_ingest_and_a_worker_work_over_sasl_and_tls(new_product, kafka, mechanism, monkeypatch):
    product = new_product("kafka")
    with monkeypatch.context() as patch:
        patch.setattr(product, "environment", product.environment | secured(kafka, mechanism))
        product.ingest(fact(1, "Ann Lee", "city", "Oslo"))
        worker = product.spawn("worker", "intake", "fusion")
    publish_with_confluent(product, [fact(2, "Bob Ray", "city", "Riga")])
    until(lambda: set(members(product, ["intake", "fusion"]).values()) == {1} and len(product.facts()) == 2, worker)
    assert kafka.password not in stop(worker)


def refusals(product):
    """The one line of a worker, and that of an import."""
    path = product.write([fact(1, "Ann Lee", "city", "Oslo")])
    for process in [product.spawn("worker", "fusion"), product.spawn("ingest", path)]:
        code, lines = process.wait(90), process.log.read_text().splitlines()
        assert (code, len(lines)) == (1, 1), lines
        yield lines[0]


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_a_wrong_password_is_named_in_one_line(new_product, kafka, mechanism):
    for line in refusals(new_product("kafka", **secured(kafka, mechanism, PASSWORD="not-the-one"))):
        assert "password" in line and "not-the-one" not in line


def test_a_certificate_that_is_not_trusted_is_refused_in_one_line(new_product, kafka):
    outcome = new_product("kafka", **secured(kafka, "PLAIN", CA_FILE="")).run("status")
    assert (outcome.code, outcome.err.count("\n")) == (1, 1)
    assert "CA" in outcome.err


def test_a_missing_broker_is_named_in_one_line(new_product):
    address = f"127.0.0.1:{free_port()}"
    for line in refusals(new_product(RETOLD_KAFKA=address)):
        assert f"cannot reach Kafka at {address}" in line


def test_a_missing_database_is_named_in_one_line(retold):
    retold.environment["RETOLD_DATABASE_URL"] = f"postgresql://someone:hunter2@127.0.0.1:{free_port()}/retold"
    for line in refusals(retold):
        assert "cannot reach Postgres" in line and "hunter2" not in line


def test_a_database_refuses_another_log_than_its_own(new_product):
    product = new_product("kafka")
    product.json("status")
    del product.environment["RETOLD_KAFKA"]
    outcome = product.run("status")
    assert outcome.code == 1
    assert "belongs to the log 'kafka:" in outcome.err
