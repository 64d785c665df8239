"""What a server keeps closed: after its database is lost, after a sign-out, and on its own disk."""

import shutil

import pytest
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from retold import Retold
from retold.schemas.errors import Forbidden, NotFound
from tests.events import fact
from tests.product import Product, eventually
from tests.retold.mcp.clients import over_http, with_roots
from tests.served import Served, bearer

ANN = fact(1, "Ann Lee", "city", "Oslo")


def assert_closed_until_a_new_key(product):
    with Served(product) as server:
        refused = server.http.get("/v1/entities")
        assert (refused.status_code, "retold keys create" in refused.text) == (401, True)
        assert server.http.get("/v1/entities", headers=bearer(server.key())).status_code == 200


@pytest.mark.long_after(1)
def test_a_restart_after_losing_postgres_serves_nobody_without_a_key(on_either_log, postgres):
    product = on_either_log
    product.ingest(ANN)
    product.json("keys", "create")
    product.close()
    postgres.lose(product)
    if "RETOLD_KAFKA" in product.environment:  # a new container has only the log
        shutil.rmtree(product.environment["RETOLD_HOME"], ignore_errors=True)
    assert_closed_until_a_new_key(product)
    assert product.run("verify").code == 0


@pytest.mark.long
def test_nor_does_a_home_whose_own_postgres_is_lost(open_folder):
    product = Product(open_folder)
    try:
        product.json("keys", "create")
        product.json("stop")
        shutil.rmtree(open_folder / "home" / "postgres")
        assert_closed_until_a_new_key(product)
    finally:
        product.close()
        product.run("stop")


def test_nor_does_a_server_that_runs_through_the_loss(new_product, postgres):
    product = new_product("kafka")
    with Served(product) as server:
        server.key()
        postgres.lose(product)
        product.json("rebuild")
        assert eventually(lambda: (code := server.http.get("/v1/entities").status_code) != 503 and code) == 401


def test_keys_of_an_earlier_release_count_once_a_server_has_started(new_product, postgres):
    product = new_product("kafka")
    assert product.system.store
    product.sql("INSERT INTO retold_log.api_keys (key_id, hash, name, scope) VALUES ('old', 'x', '', 'read')")
    with Served(product):
        pass
    product.close()
    postgres.lose(product)
    shutil.rmtree(product.environment["RETOLD_HOME"], ignore_errors=True)
    assert_closed_until_a_new_key(product)


def test_an_export_brings_the_need_for_keys_along_and_restores_beside_other_keys(new_product):
    source, empty, keyed = new_product(), new_product(), new_product()
    source.ingest(ANN)
    for product in (source, keyed):
        product.json("keys", "create")
    source.json("export", file := source.folder / "backup.jsonl")
    for product in (empty, keyed):
        product.json("restore", file)
    assert_closed_until_a_new_key(empty)


def test_a_server_that_never_had_keys_needs_none_after_the_loss(new_product, postgres):
    product = new_product("kafka")
    product.ingest(ANN)
    postgres.lose(product)
    with Served(product) as server:
        assert server.get("/v1/entities/Ann Lee")["facts"]


def test_a_sign_out_ends_every_copy_of_the_cookie_and_its_socket_and_no_other_session(retold):
    with Served(retold) as server:
        key = bearer(server.key())

        def sign_in():
            cookie = server.http.post("/v1/session", headers=key).headers["set-cookie"].partition(";")[0]
            server.http.cookies.clear()
            return {"Cookie": f"{cookie}; retold_csrf=a", "X-CSRF-Token": "a"}

        ours, other = sign_in(), sign_in()
        assert "set-cookie" not in server.http.post("/v1/session", headers=ours).headers
        url = server.url.replace("http", "ws") + "/v1/observatory"
        with connect(url, additional_headers=ours, proxy=None) as socket:
            assert server.http.delete("/v1/session", headers=ours).status_code == 204
            assert [server.http.get("/v1/status", headers=product).status_code for product in (ours, other)] == [
                401,
                200,
            ]
            assert "unauthorized" in socket.recv(60)
            with pytest.raises(ConnectionClosed):
                socket.recv(60)


def test_a_keyless_server_binds_no_folder_of_the_callers_choice(served, space, tmp_path):
    with Retold(served.url, space=space) as remote:
        for folder in (tmp_path, tmp_path / "none"):
            with pytest.raises(Forbidden, match="RETOLD_ROOTS"):
                remote.bind_root(str(folder))


def test_nor_does_it_open_a_root_that_a_client_claims_or_that_was_bound_earlier(served, space, tmp_path):
    (tmp_path / "private.md").write_text("private")
    with Retold(settings=served.product.system.settings, space=space) as operator:
        earlier = operator.bind_root(str(tmp_path)).session.session_id
    with over_http(served, space=space, **with_roots(tmp_path)) as talk:
        claimed = talk.primed(root=tmp_path.name)
    with Retold(served.url, space=space) as remote:
        book = remote.create_notebook("n").id
        for session_id in (earlier, claimed):
            with pytest.raises(Forbidden, match="RETOLD_ROOTS"):
                remote.load_notebook(path="private.md", session_id=session_id)
            with pytest.raises(Forbidden, match="RETOLD_ROOTS"):
                remote.export_notebook(book, path="new.md", session_id=session_id)
    assert [path.name for path in tmp_path.iterdir()] == ["private.md"]


def test_it_opens_the_folders_that_the_operator_has_named(new_product, tmp_path):
    (named := tmp_path / "named").mkdir()
    with Served(new_product(RETOLD_ROOTS=str(named))) as server, Retold(server.url) as remote:
        session_id = remote.bind_root(str(named)).session.session_id
        remote.export_notebook(remote.create_notebook("n").id, path="n.md", session_id=session_id)
        with pytest.raises(Forbidden):
            remote.bind_root(str(tmp_path))
        with pytest.raises(NotFound, match="not a folder"):
            remote.bind_root(str(named / "none"))
    assert (named / "n.md").exists()
