"""MCP servers: the operator's file, both transports, and what goes wrong with them."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from infra.kafka.ports import free_port
from retold.adapters.tool_servers.listing import listed_servers
from retold.agents.chat.tools import public_name
from retold.agents.models.interface import ToolUse
from retold.features.chat.tool_servers import ToolServers
from retold.schemas.errors import Misconfigured, Unavailable
from retold.settings import Settings
from tests.fakes.anthropic_rules import NAME
from tests.fakes.script import Answer
from tests.product import eventually
from tests.retold.features.chat.rig import EXAMPLES, LITERATURE, ODD, calling, last_said, servers_file


def opened(folder, servers, **settings):
    return closing(ToolServers(Settings.load({"RETOLD_MCP_SERVERS": servers_file(folder, **servers), **settings})))


def use(servers, name, **arguments):
    return servers.toolkit([], [], 1000).call(ToolUse("1", name, arguments))


def is_alive(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_subprocess_gets_its_own_variables_and_no_secret_of_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-secret")
    entry = ODD | {"env": {"TOKEN": "${SHARED}", "MODE": "${UNSET:-plain}", "PORT": 80}}
    with opened(tmp_path, {"odd": entry}, SHARED="for-it", RETOLD_DATABASE_URL="another-secret") as servers:
        seen = use(servers, "odd__environment").text

    assert "secret" not in seen
    assert {"TOKEN": "for-it", "MODE": "plain", "PORT": "80"}.items() <= json.loads(seen).items()


def test_a_server_that_died_while_idle_is_started_again_and_ends_with_us(tmp_path):
    with opened(tmp_path, {"odd": ODD}) as servers:
        toolkit = servers.toolkit([], [], 0)
        first = int(toolkit.call(ToolUse("1", "odd__pid", {})).text)
        os.kill(first, signal.SIGKILL)
        second = int(toolkit.call(ToolUse("2", "odd__pid", {})).text)
        assert second != first and is_alive(second)
    assert not is_alive(second)
    with pytest.raises(Unavailable, match="shutting down"):
        use(servers, "odd__pid")


def test_a_tool_that_hangs_times_out_and_its_server_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr("retold.adapters.tool_servers.pool._ALIVE_WITHIN", 0.3)
    with opened(tmp_path, {"odd": ODD}, RETOLD_TOOL_TIMEOUT="1") as servers:
        hung = use(servers, "odd__hang", file=str(tmp_path / "pid"))
        assert hung.is_error and "timed out after 1 s" in hung.text and not hung.may_retry
        assert use(servers, "odd__note").text == "note worked"
    assert not is_alive(int((tmp_path / "pid").read_text().split()[1]))


def test_calls_from_many_threads_share_one_server(tmp_path):
    with opened(tmp_path, {"odd": ODD}) as servers, ThreadPoolExecutor(8) as pool:
        [pid] = set(pool.map(lambda _: use(servers, "odd__pid").text, range(16)))
    assert pid.isdecimal()


def test_artifacts_that_are_too_large_are_an_error(tmp_path):
    with opened(tmp_path, {"odd": ODD}) as servers:
        returned = use(servers, "odd__give", result={"content": [], "structuredContent": {"rows": "x" * 2000}})
    assert returned.is_error and "too large to keep" in returned.text and not returned.attachments


def test_a_server_over_http_is_used_and_its_end_is_an_error_that_shows_no_secret(tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/mcp?token=a-secret"
    with (
        subprocess.Popen([sys.executable, *LITERATURE["args"], str(port)], stderr=subprocess.DEVNULL) as process,
        opened(tmp_path, {"papers": {"type": "http", "url": url, "headers": {"X-Key": "k"}}}) as servers,
    ):
        try:
            toolkit = eventually(lambda: (kit := servers.toolkit([], [], 10_000)).tools and kit)
            search = ToolUse("1", "papers__search_papers", {"query": "naps"})
            assert "84 students" in toolkit.call(search).text
        finally:
            process.kill()
        process.wait()
        down = toolkit.call(search)
    assert down.is_error and down.may_retry and "cannot be reached" in down.text and "secret" not in down.text


def test_the_model_is_told_of_servers_that_are_down_and_the_turn_goes_on(rig, model, space, tmp_path, monkeypatch):
    crashing = {"command": sys.executable, "args": ["-c", "raise SystemExit('no licence')"]}
    silent = {"command": sys.executable, "args": ["-c", "import sys; sys.stdin.read()"]}
    file = servers_file(tmp_path, missing={"command": str(tmp_path / "nothing")}, crashing=crashing, silent=silent)
    monkeypatch.setitem(rig.product.environment, "RETOLD_MCP_SERVERS", file)
    monkeypatch.setitem(rig.product.environment, "RETOLD_TOOL_START_TIMEOUT", "2")
    model.says(calling("missing__search"), Answer(text="No luck."))
    outcome = rig.product.run("chat", "Search", "--space", space)

    assert (outcome.code, outcome.out) == (0, "No luck.\n") and "no licence" in outcome.err
    told = last_said(model.requests[0])
    assert all(why in told for why in ("command cannot be run", "closed the connection", "did not answer within 2 s"))
    [(text, failed)] = model.requests[1].results
    assert failed and "its server is down" in text and "licence" not in told


def test_tool_names_do_not_collide_and_fit_both_providers():
    servers = ["a", "a_", "a__b", "a.b", "a b", "сервер", "x" * 70]
    tools = ["c", "_c", "b__c", "x.y", "x/y", "t" * 100, "t" * 101]
    names = {public_name(server, tool) for server in servers for tool in tools}

    assert len(names) == len(servers) * len(tools) and all(map(NAME.fullmatch, names))


def test_two_servers_tools_of_one_name_are_told_apart(memory, model):
    names = ["odd__search_papers", "literature__search_papers", "search_papers"]
    model.says(Answer([(name, {"query": "naps"}) for name in names]))
    memory.chat("Go")

    odd, real, bare = model.requests[1].results
    assert odd == ("search_papers worked", False) and "84 students" in real[0] and bare[1]
    assert all("oneOf" not in tool["input_schema"] for tool in model.requests[0].body["tools"])


def test_the_examples_file_starts_its_server_from_its_own_folder():
    [entry] = listed_servers(Settings.load({"RETOLD_MCP_SERVERS": str(EXAMPLES / "mcp-servers.json")})).values()

    assert entry.command == sys.executable
    assert [os.path.join(entry.cwd, item) for item in entry.args] == LITERATURE["args"]  # noqa: PTH118


def test_disabled_servers_and_retold_itself_are_left_out(tmp_path):
    with opened(tmp_path, {"off": ODD | {"disabled": True}, "retold": ODD, "on": ODD}) as servers:
        assert servers.names == ["retold", "on"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_the_file_may_have_a_byte_order_mark(tmp_path, encoding):
    (path := tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"odd": ODD}}), encoding)

    assert list(listed_servers(Settings.load({"RETOLD_MCP_SERVERS": str(path)}))) == ["odd"]


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (None, "cannot read it"),
        (b"", "not valid JSON"),
        (b'{"mcpServers": {,}}', "line 1, column 17"),
        (b"\xff\x00\x01", "not valid JSON"),
        (b"[]", "write it as"),
        (b'{"mcpServers": {"a": {}}}', "either a command or a url"),
        (b'{"mcpServers": {"a": 5}}', "the server 'a'"),
        (b'{"mcpServers": {"a": {"command": "x", "args": "a-secret"}}}', "args"),
        (b'{"mcpServers": {"a": {"url": "ftp://a-secret"}}}', "must start with http"),
        (b'{"mcpServers": {"a": {"command": "${NOT_SET}"}}}', "needs the variable NOT_SET"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, body, cause):
    path = tmp_path / "servers.json"
    if body is not None:
        path.write_bytes(body)
    with pytest.raises(Misconfigured, match=f"RETOLD_MCP_SERVERS.*{cause}") as raised:
        listed_servers(Settings.load({"RETOLD_MCP_SERVERS": str(path)}))
    assert "a-secret" not in str(raised.value)
