"""Over HTTP, a key's scope and space hold for all that MCP offers."""

import json

import pytest
from mcp import MCPError

from retold.features.admin import keys
from retold.features.operation import Scope
from tests.retold.mcp.clients import ERAS, over_http, with_roots
from tests.served import Served, bearer

_LIST = {"jsonrpc": "2.0", "id": 2, "method": "tools/list"}
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    product = postgres.product(tmp_path_factory.mktemp("keyed"))
    keys.create(product.system, None, Scope.ADMIN)
    with Served(product) as server:
        yield server
    product.close()
    postgres.drop(product)


def key_for(server, space, scope):
    return keys.create(server.product.system, space, Scope(scope))


def post(server, message, **headers):
    return server.http.post("/mcp", json=message, headers={"Accept": "application/json, text/event-stream", **headers})


@pytest.mark.parametrize("era", ERAS)
def test_a_key_keeps_to_its_scope_and_its_space(server, space, era):
    other = f"{space}-other"
    with over_http(server, era, key=key_for(server, other, "write").key) as theirs:
        foreign = theirs.primed()
    with over_http(server, era, key=key_for(server, space, "write").key) as writer:
        session = {"session_id": writer.primed()}
        assert "admin scope" in writer.cannot("delete_session", **session)
        assert "no thinking session" in writer.cannot("add_thought", session_id=foreign, content="x")
    with over_http(server, era, key=key_for(server, space, "read").key) as reader:
        assert len(reader.do("list_sessions")["items"]) == len(reader.do("navigate")["sessions"]) == 1
        assert reader.do("list_notebooks")["items"] == []
        assert "write scope" in reader.refused("remember", text="I live in Riga")
        assert "write scope" in reader.cannot("navigate", **session, domain="design")
        assert "alone" in reader.refused("recall", query="x", space=other)
        assert "alone" in reader.cannot("get_session", session_id=foreign, space=other)
        assert f"Space: {space}\n- Your scope: read" in reader.text_of("retold://status")
        with pytest.raises(MCPError, match="alone"):
            reader.read_resource(f"retold://status/{other}")
        offered = json.loads(reader.text_of("retold://catalogue"))["catalogues"]["memory"]
        assert ("recall" in offered, "erase" in offered) == (True, False)
    logged = "SELECT space FROM tool_calls WHERE error = 'Forbidden' AND starts_with(space, %s)"
    assert server.product.values(logged, space) == [space] * 5


def test_a_connection_needs_its_own_key_for_every_request(server, space):
    opening = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": _HELLO}
    assert post(server, opening).status_code == 401
    own, another = key_for(server, space, "read"), key_for(server, space, "read")
    connection = {"Mcp-Session-Id": post(server, opening, **bearer(own.key)).headers["Mcp-Session-Id"]}
    assert post(server, _LIST, **connection, **bearer(own.key)).status_code == 200
    assert post(server, _LIST, **connection, **bearer(another.key)).status_code == 404
    assert post(server, _LIST, **connection, **bearer(own.key), Origin="http://elsewhere.test").status_code == 403
    keys.revoke(server.product.system, own.key_id)
    assert post(server, _LIST, **connection, **bearer(own.key)).status_code == 401


def test_a_keys_root_opens_only_the_folders_that_the_operator_lists(server, space, tmp_path, monkeypatch):
    with over_http(server, key=key_for(server, space, "write").key, **with_roots(tmp_path)) as talk:
        session = {"session_id": talk.primed(root=tmp_path.name)}
        export = {"notebook_id": talk.do("create_notebook", **session, title="n")["notebook_id"], "path": "n.ipynb"}
        assert "RETOLD_ROOTS" in talk.cannot("export_notebook", **session, **export)
        assert list(tmp_path.iterdir()) == []
        system = server.product.system
        monkeypatch.setattr(system, "settings", system.settings.model_copy(update={"roots": (tmp_path,)}))
        talk.do("export_notebook", **session, **export)
    assert (tmp_path / "n.ipynb").exists()
