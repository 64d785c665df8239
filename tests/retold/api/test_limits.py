"""The stated limits get a quick answer, and the server starts and stops cleanly."""

import json
import socket
from urllib.parse import urlsplit

import httpx2
import pytest

from tests.events import post
from tests.product import eventually
from tests.served import Served, bearer


def test_a_body_declared_too_large_is_refused_before_it_is_sent(served):
    with socket.create_connection(("127.0.0.1", urlsplit(served.url).port)) as connection:
        connection.sendall(b"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999999999\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_body_that_grows_too_large_or_has_too_many_events_stores_nothing(served, space):
    for path in ("/v1/events", "/v1/messages"):
        chunks = (b" " * 2**20 for _ in range(9))
        assert served.http.post(path, content=chunks, headers={"Content-Type": "application/json"}).status_code == 413
    many = served.http.post("/v1/events", json=[post(n, "Ann", "hi") for n in range(1001)], params={"space": space})
    assert (many.status_code, served.get("/v1/status", space=space)["messages"]) == (413, 0)


def test_a_key_over_its_rate_is_told_when_to_return_and_others_go_on(new_product):
    with Served(new_product(RETOLD_RATE_LIMIT="2")) as server:
        eager, other = bearer(server.key()), bearer(server.key())
        refused = eventually(lambda: (got := server.http.get("/v1/session", headers=eager)).status_code == 429 and got)
        assert refused.headers["retry-after"] == "1"
        assert server.http.get("/v1/session", headers=other).status_code == 200


@pytest.mark.long
def test_the_command_serves_runs_the_stages_logs_no_text_and_stops_on_sigterm(retold):
    process = retold.spawn("serve", "--port", "0", "--json", PYTHONUNBUFFERED="")
    [line] = eventually(lambda: [line for line in process.log.read_text().splitlines() if line.startswith("{")])
    url = json.loads(line)["url"]
    with httpx2.Client(base_url=url, trust_env=False, timeout=60) as http:
        http.post("/v1/events", json=[post(1, "Ann Lee", "I live in Riga")])
        eventually(lambda: retold.facts() == [("Ann Lee", "city", "Riga")])
        assert "retold_messages_total 1.0" in http.get("/metrics").text
        assert http.get("/v1/recall", params={"query": "Riga"}).json()["messages"]
    process.terminate()
    assert process.wait() == 0
    assert "Riga" not in process.log.read_text()


def test_readiness_fails_without_the_database_while_liveness_holds(retold, postgres):
    with Served(retold) as server:
        postgres.execute(f"ALTER DATABASE {retold.database} ALLOW_CONNECTIONS false")
        postgres.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{retold.database}'")
        assert [server.http.get(path).status_code for path in ("/healthz", "/readyz", "/v1/status")] == [200, 503, 503]
        postgres.execute(f"ALTER DATABASE {retold.database} ALLOW_CONNECTIONS true")
        eventually(lambda: server.http.get("/readyz").status_code == 200)
