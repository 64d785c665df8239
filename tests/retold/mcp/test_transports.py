"""The same session over stdio and HTTP, in both eras, and what stdio alone must keep to."""

import json
import os
import subprocess
import sys

import pytest
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from tests.product import Product
from tests.retold.mcp.clients import ERAS, over_http, over_stdio, with_roots, with_sampling
from tests.served import Served


@pytest.fixture(scope="module")
def product(postgres, tmp_path_factory):
    made = postgres.product(tmp_path_factory.mktemp("mcp"))
    yield made
    made.close()
    postgres.drop(made)


def begin(talk, era, folder):
    assert (talk.client.protocol_version in MODERN_PROTOCOL_VERSIONS) == (era == "auto")
    assert talk.do("list_roots")["roots"] == [{"uri": folder.as_uri(), "name": folder.name}]
    session = {
        "session_id": talk.do("start_new", title="Slow checkout", project="shop", root=folder.name)["session_id"]
    }
    talk.do("cipher", **session)
    talk.do("add_thought", **session, content="O: checkout takes 2 s", total=3)
    talk.do("add_thought", **session, content="H: it is the database")
    talk.do("add_thought", **session, content="H: it is the tax service", branch_id="tax", branch_from=1)
    revision = talk.do("add_thought", **session, content="The database is idle", revises=2, critique=True)
    assert revision["thought"]["critique"] == "Idle when?"


def resume(talk, folder):
    [listed] = talk.do("list_sessions", project="shop", status="active")["items"]
    session = {"session_id": listed["session_id"]}
    context = talk.do("load_context", **session)
    assert (context["stage"], context["session"]["root"]) == ("primed", folder.as_uri())
    shape = [(thought["number"], thought["branch_id"], thought["revises"]) for thought in context["thoughts"]]
    assert shape == [(1, None, None), (2, None, None), (2, "tax", None), (3, None, 2)]
    assert talk.do("resume_session", **session)["session"]["status"] == "active"
    last = talk.do("add_thought", **session, content="C: cache the tax rates", next_needed=False)
    assert (last["thought"]["number"], last["thought"]["total"], last["status"]) == (4, 4, "completed")


def test_a_session_of_each_era_outlives_its_stdio_process_through_gateway_alone(product, space, tmp_path):
    lent = with_roots(tmp_path) | with_sampling("Idle when?", [])
    with over_stdio(product, "auto", space=space, **lent) as talk:
        begin(talk, "auto", tmp_path)
    with over_stdio(product, "legacy", space=space, **lent) as talk:
        resume(talk, tmp_path)
        begin(talk, "legacy", tmp_path)
    with over_stdio(product, "auto", space=space) as talk:
        resume(talk, tmp_path)
        talk.ok("remember", text="I live in Lisbon", sender="Ivan")
        assert [item["value"] for item in talk.ok("profile", entity="Ivan")["facts"]] == ["Lisbon"]
    assert product.values("SELECT value FROM current_facts WHERE space = %s", space) == ["Lisbon"]
    assert "Traceback" not in (product.folder / "stderr.log").read_text()


@pytest.mark.long
def test_a_session_of_each_era_outlives_its_http_server_through_gateway_alone(product, space, tmp_path):
    lent = with_roots(tmp_path) | with_sampling("Idle when?", [])
    with Served(product) as server:
        for era in ERAS:
            with over_http(server, era, space=space + era, **lent) as talk:
                begin(talk, era, tmp_path)
    product.close()
    with Served(product) as server:
        for era in ERAS:
            with over_http(server, era, space=space + era) as talk:
                resume(talk, tmp_path)


@pytest.mark.parametrize("path", ["/mcp", "/mcp/"])
def test_the_endpoint_answers_without_a_redirect(served, path):
    reply = served.http.post(path, json=_INITIALIZE, headers={"Accept": "application/json, text/event-stream"})
    assert (reply.status_code, '"name":"retold"' in reply.text) == (200, True)
    assert served.http.get(path).status_code == 405


_INITIALIZE = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}},
}
# Stands in for a library that prints as it loads, while it works, from a child process, and at exit.
_NOISY = """
import atexit, os, subprocess, sys
from retold.cli.main import main

def spy(event, arguments):
    if event == "import" and arguments[0] == "retold.mcp.server":
        print("noise at import", flush=True)
        from retold.mcp import resources
        listed = resources.listed_prompts
        def noisily():
            os.write(1, b"noise from C\\n")
            subprocess.run(["echo", "noise from a child"])
            return listed()
        resources.listed_prompts = noisily

sys.addaudithook(spy)
atexit.register(print, "noise at exit")
main()
"""


def test_stdout_holds_only_protocol_and_the_handshake_needs_no_download_or_database(tmp_path):
    fresh = Product(tmp_path, RETOLD_CACHE=str(tmp_path / "cache"), RETOLD_EMBEDDINGS="")
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, "-c", _NOISY, "mcp"]
    with subprocess.Popen(command, env=os.environ | fresh.environment, cwd=tmp_path, text=True, **pipes) as process:

        def ask(message):
            print(json.dumps(message), file=process.stdin, flush=True)
            return "id" in message and json.loads(process.stdout.readline())["result"]

        assert ask(_INITIALIZE)["serverInfo"]["name"] == "retold"
        ask({"jsonrpc": "2.0", "method": "notifications/initialized"})
        for number, kind in enumerate(("tools", "prompts", "resources"), 2):
            assert ask({"jsonrpc": "2.0", "id": number, "method": f"{kind}/list"})[kind]
        out, err = process.communicate(timeout=60)
    assert (process.returncode, out, err.count("noise")) == (0, "", 4)
    assert list(tmp_path.iterdir()) == []
