"""SASL and TLS, and the one line that a wrong setting gives."""

import time

import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, Encoding, PrivateFormat, pkcs12

from infra.kafka import free_port
from tests.events import fact
from tests.fakes.oauth import FakeOAuth, token
from tests.streams.log.clients import members, publish_with_confluent
from tests.streams.runtime.workers import stop, until


def secured(kafka, mechanism, **changed):
    settings = {"SECURITY_PROTOCOL": "SASL_SSL", "SASL_MECHANISM": mechanism, "CA_FILE": str(kafka.ca_file)}
    settings |= {"USERNAME": kafka.username, "PASSWORD": kafka.password} | changed
    return {"RETOLD_KAFKA": kafka.secure_bootstrap} | {f"RETOLD_KAFKA_{k}": v for k, v in settings.items()}


def with_a_worker(product, settings, monkeypatch):
    """Imports one fact, and has a worker take another from the inbox."""
    with monkeypatch.context() as patch:
        patch.setattr(product, "environment", product.environment | settings)
        product.ingest(fact(1, "Ann Lee", "city", "Oslo"))
        worker = product.spawn("worker", "intake", "fusion")
    publish_with_confluent(product, [fact(2, "Bob Ray", "city", "Riga")])
    until(lambda: set(members(product, ["intake", "fusion"]).values()) == {1} and len(product.facts()) == 2, worker)
    return worker


def refusal(product, settings, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(product, "environment", product.environment | settings)
        outcome = product.run("status")
    assert (outcome.code, outcome.err.count("\n")) == (1, 1), outcome.err
    return outcome.err


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"])
@pytest.mark.long
def test_ingest_and_a_worker_work_over_sasl_and_tls(new_product, kafka, mechanism, monkeypatch):
    assert kafka.password not in stop(with_a_worker(new_product("kafka"), secured(kafka, mechanism), monkeypatch))


def test_a_client_certificate_opens_the_listener_that_asks_for_one(new_product, kafka, monkeypatch):
    product, password = new_product("kafka"), kafka.password.encode()
    key, certificate, _ = pkcs12.load_key_and_certificates(kafka.client_keystore.read_bytes(), password)
    (cert_file := product.folder / "cert.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    locked = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, BestAvailableEncryption(password))
    (key_file := product.folder / "key.pem").write_bytes(locked)
    settings = secured(kafka, "", SECURITY_PROTOCOL="SSL") | {"RETOLD_KAFKA": kafka.mutual_bootstrap}
    assert "certificate" in refusal(product, settings, monkeypatch)
    settings |= {"RETOLD_KAFKA_CERT_FILE": str(cert_file), "RETOLD_KAFKA_KEY_FILE": str(key_file)}
    assert "RETOLD_KAFKA_KEY_PASSWORD" in refusal(product, settings, monkeypatch)
    stop(with_a_worker(product, settings | {"RETOLD_KAFKA_KEY_PASSWORD": kafka.password}, monkeypatch))


@pytest.mark.long
def test_oauth_tokens_are_fetched_and_renewed_or_read_from_a_file(new_product, kafka, monkeypatch):
    product = new_product("kafka")
    with FakeOAuth(seconds=8) as server:
        fetching = {"OAUTH_TOKEN_URL": server.url, "OAUTH_SCOPE": "kafka", "OAUTH_EXTENSIONS": "logicalCluster=lkc-1"}
        settings = secured(kafka, "OAUTHBEARER", USERNAME=server.client, PASSWORD=server.secret, **fetching)
        assert "HTTP 401" in refusal(product, settings | {"RETOLD_KAFKA_PASSWORD": "another"}, monkeypatch)
        assert "token" in refusal(product, settings | {"RETOLD_KAFKA_OAUTH_SCOPE": "another"}, monkeypatch)
        worker = with_a_worker(product, settings, monkeypatch)
        expired_at = server.expiries[-1]  # the broker then closes every connection that is open now
        until(lambda: time.time() > expired_at, worker)
        publish_with_confluent(product, [fact(3, "Cy Fox", "city", "Bern")])
        until(lambda: len(product.facts()) == 3, worker)
        assert server.secret not in stop(worker)

    (file := product.folder / "token").write_text(token("kafka", 3600) + "\n")
    product.environment |= secured(kafka, "OAUTHBEARER", USERNAME="", PASSWORD="", OAUTH_TOKEN_FILE=str(file))
    assert product.ingest(fact(4, "Dee Orr", "city", "Lima"))["accepted"] == 1


def refusals(product):
    """The one line of a worker, and that of an import."""
    path = product.write([fact(1, "Ann Lee", "city", "Oslo")])
    for process in [product.spawn("worker", "fusion"), product.spawn("ingest", path)]:
        code, lines = process.wait(90), process.log.read_text().splitlines()
        assert (code, len(lines)) == (1, 1), lines
        yield lines[0]


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
@pytest.mark.long_after(1)
def test_a_wrong_password_is_named_in_one_line(new_product, kafka, mechanism):
    for line in refusals(new_product("kafka", **secured(kafka, mechanism, PASSWORD="not-the-one"))):
        assert "refused the login" in line and "password" in line and "not-the-one" not in line


def test_a_certificate_that_is_not_trusted_is_refused_in_one_line(new_product, kafka):
    outcome = new_product("kafka", **secured(kafka, "PLAIN", CA_FILE="")).run("status")
    assert (outcome.code, outcome.err.count("\n")) == (1, 1)
    assert "certificate is not trusted" in outcome.err and "RETOLD_KAFKA_CA_FILE" in outcome.err


def test_a_password_that_the_protocol_leaves_unused_is_named(new_product, monkeypatch):
    product = new_product(RETOLD_KAFKA=f"127.0.0.1:{free_port()}")
    assert "SECURITY_PROTOCOL is PLAINTEXT" in refusal(product, {"RETOLD_KAFKA_PASSWORD": "hunter2"}, monkeypatch)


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
