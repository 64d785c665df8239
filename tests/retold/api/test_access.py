"""Who may use the server: keys, spaces, scopes, hosts and origins."""

import json
import re

import pytest
from fastapi.routing import iter_route_contexts
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from retold.api.app import create_app
from retold.api.origins import Hosts
from retold.features.listing import CATALOGUE
from retold.web.routes import PUBLIC_FILES
from tests.events import chat, post
from tests.served import Served, bearer

SECRET = "Quenneville"
OPEN = {"/healthz", "/readyz", *PUBLIC_FILES}


@pytest.fixture(scope="module")
def keyed(postgres, tmp_path_factory):
    """A server with keys, and a secret in the space "theirs"."""
    product = postgres.product(tmp_path_factory.mktemp("keyed"))
    product.ingest(*chat(f"Ann {SECRET}: I live in Riga", space="theirs"))
    with Served(product) as server:
        server.ours = server.key("admin", "ours")
        yield server
    product.close()


def every_route(server):
    """Each method and path that the app has, whether documented or not. A socket's method is None."""
    app = create_app(server.product.system, Hosts())
    for route in iter_route_contexts(app.routes):
        path = route.path or route.original_route.path
        socket = "WebSocket" in type(route.original_route).__name__
        for method in [None] if socket else sorted((route.methods or {"GET", "POST"}) - {"HEAD"}):
            yield method, re.sub(r"{[^}]+}", "x", path)


def status_of_socket(server, path, headers):
    try:
        with connect(server.url.replace("http", "ws") + path, additional_headers=headers, proxy=None):
            return 101
    except InvalidStatus as refusal:
        return refusal.response.status_code


def test_every_route_refuses_a_caller_without_a_key(keyed):
    routes = [(method, path) for method, path in every_route(keyed) if path not in OPEN]
    assert len(routes) > len(CATALOGUE)
    for headers in ({}, bearer("retold_guess"), {"Authorization": "Basic YTpi"}):
        for method, path in routes:
            if method is None:
                assert status_of_socket(keyed, path, headers) == 401, path
            else:
                assert keyed.http.request(method, path, headers=headers).status_code == 401, path
    assert keyed.get("/healthz") == {"status": "ok"}
    assert keyed.http.head("/healthz").status_code == keyed.http.head("/readyz").status_code == 200


def test_no_route_serves_another_spaces_key(keyed):
    before, of_spaces = keyed.product.views(), 0
    for method, path in every_route(keyed):
        if method is None:
            assert status_of_socket(keyed, f"{path}?space=theirs", bearer(keyed.ours)) == 403
        elif path.startswith("/v1/") and path != "/v1/session":
            response = keyed.http.request(method, path, params={"space": "theirs"}, headers=bearer(keyed.ours))
            assert (response.status_code, SECRET in response.text) == (403, False), path
            of_spaces += 1
    assert of_spaces >= len(CATALOGUE)
    assert keyed.product.views() == before


def test_a_key_cannot_reach_another_space_through_a_body_or_a_listing(keyed):
    ours, theirs = bearer(keyed.ours), post(9, "Eve", "I live in Oslo", space="theirs")
    for events in ([post(8, "Eve", "hello"), theirs], [{"space": "theirs"}]):
        assert keyed.http.post("/v1/events", json=events, headers=ours).status_code == 403
    assert keyed.http.post("/v1/erase", json={"space": "theirs", "all": True}, headers=ours).status_code == 403
    upload = keyed.http.post("/v1/imports", content=json.dumps(theirs), headers=ours)
    assert json.loads(upload.text.splitlines()[-1])["error"]["status"] == 403
    assert keyed.http.get("/v1/spaces", headers=ours).json()["items"] == ["ours"]
    assert keyed.http.get("/metrics", headers=ours).status_code == 403
    assert keyed.product.values("SELECT space FROM messages UNION ALL SELECT space FROM dead_letters") == ["theirs"]


@pytest.mark.parametrize(("scope", "allowed"), [("read", {"read"}), ("write", {"read", "write"})])
def test_a_scope_allows_only_its_own_operations_and_those_below(keyed, scope, allowed):
    headers = bearer(keyed.key(scope, "scoped"))
    for operation in CATALOGUE.values():
        response = keyed.http.request(operation.method, "/v1" + re.sub(r"{\w+}", "x", operation.path), headers=headers)
        assert ("scope" in response.text and response.status_code == 403) == (operation.scope not in allowed), (
            operation.name
        )


def test_a_key_is_kept_as_a_hash_and_its_revocation_holds_at_once_also_for_a_browser(keyed):
    made = keyed.product.json("keys", "create", "--name", "dashboard")
    assert made["key"][-20:] not in str(keyed.product.sql("TABLE retold_log.api_keys"))
    assert made["key"] not in keyed.product.run("keys").out
    cookie = keyed.http.post("/v1/session", headers=bearer(made["key"])).headers["set-cookie"]
    keyed.http.cookies.clear()
    callers = (bearer(made["key"]), {"Cookie": cookie.partition(";")[0]})
    assert "HttpOnly" in cookie and made["key"] not in cookie
    assert [keyed.http.get("/metrics", headers=caller).status_code for caller in callers] == [200, 200]
    assert "X-CSRF-Token" in keyed.http.delete("/v1/session", headers=callers[1]).json()["detail"]

    keyed.product.json("keys", "revoke", made["key_id"])
    assert [keyed.http.get("/metrics", headers=caller).status_code for caller in callers] == [401, 401]


def test_revoking_the_last_key_does_not_open_the_server(retold):
    with Served(retold) as server:
        assert server.get("/v1/session")["key_id"] is None
        retold.json("keys", "revoke", retold.json("keys", "create")["key_id"])
        assert server.http.get("/v1/status").status_code == 401


@pytest.mark.parametrize("flags", [("--host", "0.0.0.0"), ("--allow-host", "memory.example")])
def test_without_keys_it_refuses_to_serve_beyond_loopback(retold, flags):
    process = retold.spawn("serve", "--port", "0", *flags)
    assert process.wait() == 1
    assert "retold keys create" in process.log.read_text()


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example:80"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_another_host_or_origin_is_refused_even_on_loopback(served, headers):
    assert served.http.get("/v1/status", headers=headers).status_code == 403


def test_a_browsers_write_needs_the_token_and_a_programs_does_not(served, space):
    def status(**headers):
        return served.http.post("/v1/events", json=[], params={"space": space}, headers=headers).status_code

    browser = {"Origin": served.url, "Cookie": "retold_csrf=abc"}
    assert status() == 200
    assert status(Origin=served.url) == status(**browser) == status(**browser, **{"X-CSRF-Token": "abd"}) == 403
    assert status(**browser, **{"X-CSRF-Token": "abc"}) == 200
