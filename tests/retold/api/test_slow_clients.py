"""A client that sends or reads slowly holds up nobody else, and is dropped in the end."""

import json
import resource
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx2
import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from retold.mcp import client_peer
from tests.events import post
from tests.product import eventually
from tests.served import Served

ROUTES = ("/v1/events", "/v1/messages", "/v1/imports", "/v1/chat", "/mcp")
MCP = {"Accept": "application/json, text/event-stream"}


def head(path, length=1000):
    lines = "Host: localhost", "Content-Type: application/json", f"Accept: {MCP['Accept']}", f"Content-Length: {length}"
    return "\r\n".join([f"POST {path} HTTP/1.1", *lines, "", ""]).encode()


@pytest.fixture
def client():
    """Opens a connection to the server, and sends it the first bytes."""
    with ExitStack() as stack:

        def open_(url, first=b""):
            connection = stack.enter_context(socket.socket())
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.settimeout(90)
            connection.connect(("127.0.0.1", urlsplit(url).port))
            connection.sendall(first)
            return connection

        yield open_


def stalled(client, url, path):
    """Once the server has asked for the body, it is surely waiting for it."""
    connection = client(url, head(path).replace(b"Host:", b"Expect: 100-continue\r\nHost:"))
    assert connection.recv(100).startswith(b"HTTP/1.1 100")
    connection.sendall(b"[")
    return connection


def is_dropped(connection):
    """Without reading from it."""
    poller = select.poll()
    poller.register(connection, select.POLLHUP | select.POLLERR | getattr(select, "POLLRDHUP", 0))
    return bool(poller.poll(0))


@pytest.mark.parametrize("path", ROUTES)
def test_stalled_bodies_take_no_one_elses_place(served, space, client, path):
    connections = [stalled(client, served.url, path) for _ in range(210)]
    assert served.post("/v1/events", [post(1, "Ann", "hello")], space=space)["accepted"] == 1
    for connection in connections:
        connection.close()


def test_a_body_that_comes_late_is_still_answered(served, client):
    connection = stalled(client, served.url, "/v1/events")
    connection.sendall(b"]".rjust(999))
    assert connection.recv(100).startswith(b"HTTP/1.1 200")


def test_a_client_that_stalls_or_drips_is_dropped(new_product, client):
    with Served(new_product(RETOLD_CLIENT_TIMEOUT="1")) as server:
        bodies = [stalled(client, server.url, path) for path in ROUTES]
        silent, dripping = (
            client(server.url),
            [client(server.url, b"GET /"), client(server.url, head(ROUTES[0], 10**6))],
        )

        def drip():
            for connection in dripping:
                with suppress(OSError):
                    connection.send(b"a")
            return all(map(is_dropped, (silent, *dripping, *bodies)))

        eventually(drip)
        assert {body.recv(12) for body in bodies} == {b"HTTP/1.1 408"}


def test_a_steady_upload_may_take_longer_than_the_timeout(new_product):
    def lines():
        for n in range(40):
            time.sleep(0.1)
            yield json.dumps(post(n, "Ann", "a" * 2000)).encode() + b"\n"

    with Served(new_product(RETOLD_CLIENT_TIMEOUT="2")) as server:
        assert "done" in json.loads(server.http.post("/v1/imports", content=lines()).text.splitlines()[-1])


@pytest.mark.parametrize("timeout", ["600", "1"])
@pytest.mark.long_after(1)
def test_clients_that_do_not_read_take_no_place_and_are_dropped(new_product, client, timeout):
    with Served(new_product(RETOLD_MAX_REQUESTS="2", RETOLD_CLIENT_TIMEOUT=timeout)) as server:
        more_than_fits = 2**24 // len(server.http.get("/openapi.json").content)
        request = b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n"
        readers = [client(server.url, request * more_than_fits) for _ in range(2)]
        assert [reader.recv(12) for reader in readers] == [b"HTTP/1.1 200"] * 2
        eventually(lambda: all(server.http.get("/v1/status").status_code == 200 for _ in range(30)))

        def are_dropped():
            for reader in readers:
                with suppress(OSError):
                    reader.send(b"\n")  # to a closed socket, this brings the reset
            return all(map(is_dropped, readers))

        if timeout == "1":
            eventually(are_dropped)
        for reader in readers:
            reader.close()


def test_open_sockets_have_their_own_limit_and_take_no_requests_place(new_product):
    with Served(new_product(RETOLD_MAX_REQUESTS="2")) as server:
        url = server.url.replace("http", "ws") + "/v1/observatory"
        with connect(url, proxy=None), connect(url, proxy=None):
            assert server.get("/v1/status")
            with pytest.raises(InvalidStatus, match="429"), connect(url, proxy=None):
                pass


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="it sets another process's limit")
def test_silent_connections_cannot_use_up_the_servers_files(retold, client):
    process = retold.spawn("serve", "--port", "0", "--json", RETOLD_CLIENT_TIMEOUT="600")
    [line] = eventually(lambda: [line for line in process.log.read_text().splitlines() if line.startswith("{")])
    url = json.loads(line)["url"]
    resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (200, 200))
    for _ in range(250):
        client(url, b"GET /")
    with ThreadPoolExecutor(1) as pool:
        answer, files = pool.submit(httpx2.get, f"{url}/v1/status", trust_env=False, timeout=90), []
        eventually(lambda: files.append(len([*Path(f"/proc/{process.pid}/fd").iterdir()])) or answer.done())
    assert answer.result().status_code == 200
    assert max(files) < 200


def test_mcp_clients_that_never_answer_a_question_take_only_a_few_places(new_product, monkeypatch):
    monkeypatch.setattr(client_peer, "_MOST_OPEN", 2, raising=False)
    monkeypatch.setattr(client_peer, "_ROOTS_SECONDS", 600)
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {"roots": {}},
        "clientInfo": {"name": "t", "version": "1"},
    }
    ask = {"name": "gateway", "arguments": {"operation": "list_roots"}}
    with Served(new_product(RETOLD_MAX_REQUESTS="5")) as server, ExitStack() as stack:

        def rpc(method, **more):
            return {"jsonrpc": "2.0", "method": method, **more}

        began = server.http.post("/mcp", json=rpc("initialize", id=0, params=hello), headers=MCP)
        headers = MCP | {"mcp-session-id": began.headers["mcp-session-id"]}
        server.http.post("/mcp", json=rpc("notifications/initialized"), headers=headers)
        streams = []
        for n in range(1, 9):
            call = server.http.stream("POST", "/mcp", json=rpc("tools/call", id=n, params=ask), headers=headers)
            streams.append(stack.enter_context(call).iter_lines())
            assert any("roots/list" in line for line in streams[-1])
            if n > 2:
                assert any("did not answer" in line for line in streams[n - 3])
        assert server.get("/v1/status")
        server.http.delete("/mcp", headers=headers)
