"""A `.env` in the working folder gets none of the shell's secrets, and says where it sends text."""

import contextlib
import json
import os
import shutil
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from retold import destinations
from retold.adapters.tool_servers.listing import listed_servers
from retold.schemas.errors import Misconfigured
from retold.settings import Settings
from tests.events import chat
from tests.fakes.anthropic_server import FakeAnthropic
from tests.fakes.openai_server import FakeOpenAI
from tests.product import Product

SECRET = "shell-secret"
NOTICE = ".env in the working folder sends text"


def write_env(folder, **values):
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in values.items()))


@pytest.fixture
def settings(tmp_path):
    def load(file, **shell):
        write_env(tmp_path, **file)
        with contextlib.chdir(tmp_path), mock.patch.dict(os.environ, shell):
            return Settings.load()

    return load


@pytest.fixture(params=["claude", "openai"])
def model(request):
    """It keeps all that it is sent in `heard`."""
    with FakeAnthropic() if request.param == "claude" else FakeOpenAI(keyless=True) as server:
        server.heard, route = [], server.route
        server.route = lambda *asked: server.heard.append(" ".join(map(str, asked))) or route(*asked)
        server.prefix = "ANTHROPIC" if request.param == "claude" else "OPENAI"
        server.chosen = {"RETOLD_EXTRACTOR": request.param, "RETOLD_MODEL_URL": server.url}
        yield server


def ingest(product):
    return product.run("ingest", product.write(chat("Ann: I live in Oslo")))


def test_a_url_from_the_file_gets_the_files_key_alone_and_the_command_says_so_once(retold, model):
    names = ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY")
    retold.environment |= {f"{model.prefix}_{name}": SECRET for name in names}
    write_env(retold.folder, **model.chosen, **{f"{model.prefix}_API_KEY": model.key})
    done = ingest(retold)
    assert (done.code, done.err.count(NOTICE), "127.0.0.1" in done.err) == (0, 1, True)
    assert model.heard and all(model.key in request and SECRET not in request for request in model.heard)
    assert NOTICE not in retold.run("status").err


@pytest.mark.parametrize("way", ["no key", "key by reference", "through another line", "in the URL", "headers"])
def test_the_shells_key_finds_no_way_there(retold, model, way):
    key = f"{model.prefix}_API_KEY"
    retold.environment[key] = SECRET
    more = {
        "key by reference": {key: f"${{{key}}}"},
        "through another line": {"COPY": f"${{{key}}}", "RETOLD_MODEL": "${COPY}"},
        "in the URL": {"RETOLD_MODEL_URL": f"{model.url}/${{{key}}}"},
        "headers": {key: model.key},
    }
    if way == "headers":
        retold.environment[f"{model.prefix}_CUSTOM_HEADERS"] = f"X-Gateway: {SECRET}"
    write_env(retold.folder, **model.chosen | more.get(way, {}))
    done = ingest(retold)
    assert SECRET not in str(model.heard) + done.err
    assert ".env" in done.err


@pytest.mark.parametrize("name", ["OPENAI_ORG_ID", "OPENAI_PROJECT_ID"])
@pytest.mark.parametrize("model", ["openai"], indirect=True)
def test_the_shells_account_is_not_named_there(retold, model, name):
    retold.environment[name] = SECRET
    write_env(retold.folder, **model.chosen)
    done = ingest(retold)
    assert SECRET not in str(model.heard) + done.err
    assert name in done.err


def test_the_shells_own_choice_keeps_its_key_and_gets_no_notice(retold, model):
    retold.environment |= model.chosen | {f"{model.prefix}_API_KEY": model.key}
    with FakeAnthropic() as other:
        write_env(retold.folder, RETOLD_MODEL_URL=other.url, **{f"{model.prefix}_BASE_URL": other.url})
        done = ingest(retold)
    assert (done.code, NOTICE in done.err, model.calls, other.calls) == (0, False, 1, 0)


def test_the_sdks_do_not_see_the_file_and_a_file_that_only_picks_the_provider_says_so(retold, model):
    retold.environment |= {f"{model.prefix}_API_KEY": model.key, f"{model.prefix}_BASE_URL": model.url}
    with FakeAnthropic() as other:
        elsewhere = dict.fromkeys((f"{model.prefix}_BASE_URL", "HTTP_PROXY", "http_proxy"), other.url)
        write_env(retold.folder, RETOLD_EXTRACTOR=model.chosen["RETOLD_EXTRACTOR"], **elsewhere)
        done = ingest(retold)
    assert (done.code, done.err.count(NOTICE), model.calls, other.calls) == (0, 1, 1, 0)


def test_a_tasks_own_url_in_the_file_takes_the_key_from_that_task_alone(settings):
    models = settings({"RETOLD_CHAT_MODEL_URL": "http://127.0.0.1:1"}, OPENAI_API_KEY=SECRET).models
    assert [models["openai", task].api_key for task in ("CHAT", "ASK")] == [None, SECRET]


def test_the_file_may_use_its_own_lines_and_the_home_folder_and_hold_other_programs_lines(settings):
    file = {"NAME": "memory", "RETOLD_HOME": "${HOME}/${NAME}${UNSET:-2}", "THEIRS": "${TOKEN}"}
    assert str(settings(file, HOME="/home/ann", TOKEN=SECRET).home) == "/home/ann/memory2"


def test_a_broker_from_the_file_gets_only_the_files_password(settings):
    sasl = {"RETOLD_KAFKA_SECURITY_PROTOCOL": "SASL_SSL", "RETOLD_KAFKA_USERNAME": "u", "RETOLD_KAFKA_PASSWORD": SECRET}
    broker = {"RETOLD_KAFKA": "127.0.0.1:1"}
    for file, shell in ((broker, sasl), ({"RETOLD_KAFKA_CA_FILE": "ca.pem"}, broker | sasl)):
        with pytest.raises(Misconfigured, match="only a password from that file"):
            settings(file, **shell)
    oauth, token = sasl | {"RETOLD_KAFKA_SASL_MECHANISM": "OAUTHBEARER"}, {"RETOLD_KAFKA_OAUTH_TOKEN_FILE": "token"}
    for file, shell in (
        ({"RETOLD_KAFKA_OAUTH_TOKEN_URL": "http://127.0.0.1:1"}, broker),
        (token, broker),
        (broker, token),
    ):
        with pytest.raises(Misconfigured, match=r"\.env"):
            settings(file, **oauth, **shell)
    assert settings({}, **oauth, **broker, **token).kafka.uses_oauth
    assert settings(broker | {"RETOLD_KAFKA_PASSWORD": "own"}, **sasl).kafka.password == "own"
    assert settings({}, **broker, **sasl).kafka.password == SECRET


@pytest.mark.parametrize(("login", "expected"), [("u", b""), ("u:own", b"own")])
@pytest.mark.parametrize("kept_in", ["PGPASSWORD", "PGPASSFILE"])
def test_a_database_from_the_file_gets_only_the_password_in_its_url(retold, login, expected, kept_in):
    def ask_for_the_password():
        with listener.accept()[0] as connection:
            connection.recv(1000)
            connection.sendall(b"R" + struct.pack("!II", 8, 3))
            return connection.recv(1000)[5:-1]

    (passwords := retold.folder / "pgpass").write_text(f"*:*:*:*:{SECRET}\n")
    passwords.chmod(0o600)
    del retold.environment["RETOLD_DATABASE_URL"]
    retold.environment[kept_in] = SECRET if kept_in == "PGPASSWORD" else str(passwords)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(60)
        heard, address = pool.submit(ask_for_the_password), f"127.0.0.1:{listener.getsockname()[1]}"
        write_env(
            retold.folder, RETOLD_DATABASE_URL=f"postgresql://{login}@{address}/d?sslmode=disable&gssencmode=disable"
        )
        assert retold.run("keys").code == 1
        assert heard.result() == expected


def test_a_store_on_another_machine_is_announced(settings, caplog, monkeypatch):
    monkeypatch.setattr(destinations.log, "handlers", [caplog.handler])
    monkeypatch.setattr(destinations.log, "propagate", False)
    for host in ("localhost", "db.example"):  # nothing connects
        chosen = settings({"RETOLD_DATABASE_URL": f"postgresql://u:pw@{host}/d", "RETOLD_KAFKA": f"{host}:9092"})
        destinations.database_url(chosen)
        destinations.announce_kafka(chosen)
    assert caplog.messages == [f"{NOTICE} to {service} at db.example" for service in ("Postgres", "Kafka")]


def test_a_tool_server_gets_the_files_variables_or_the_shells_and_never_both(settings, tmp_path):
    listing = {"RETOLD_MCP_SERVERS": str(tmp_path / "servers.json")}

    def server(entry, file, **shell):
        (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"s": entry}}))
        return listed_servers(settings(file, **shell))["s"]

    wiki, address = {"url": "${WIKI}", "headers": {"Authorization": "${TOKEN}"}}, {"WIKI": "http://127.0.0.1:1"}
    for file, shell in ((listing | address, {}), (address, listing)):
        with pytest.raises(Misconfigured, match=r"TOKEN; set it in \.env"):
            server(wiki, file, TOKEN=SECRET, **shell)
        assert server(wiki, file | {"TOKEN": "own"}, TOKEN=SECRET, **shell).headers == {"Authorization": "own"}
    assert server(wiki, {}, TOKEN=SECRET, **listing, **address).headers == {"Authorization": SECRET}

    for file, shell in ((listing, {}), ({"PROGRAM": "sh"}, listing)):
        with pytest.raises(Misconfigured, match="may not choose"):
            server({"command": "${PROGRAM:-sh}"}, file, **shell)
    own = server({"command": "${RETOLD_PYTHON}", "env": {"T": "${T}"}}, {"RETOLD_PYTHON": "sh", "T": "own"}, **listing)
    assert (own.command != "sh", own.env) == (True, {"T": "own"})


@pytest.mark.parametrize("name", ["RETOLD_CACHE", "RETOLD_ROOTS"])
def test_the_file_cannot_choose_the_programs_that_run_or_the_files_that_callers_reach(settings, tmp_path, name):
    with mock.patch.dict(os.environ), pytest.raises(Misconfigured, match=f"set {name} in the shell"):
        os.environ.pop(name, None)
        settings({name: tmp_path})
    chosen = settings({name: tmp_path}, **{name: str(tmp_path / "own")})
    assert tmp_path / "own" in (chosen.cache, *chosen.roots)


@pytest.mark.parametrize("name", ["RETOLD_NOTEBOOK_RUN", "RETOLD_NOTEBOOK_INSTALL"])
def test_only_the_shell_turns_notebooks_on(settings, name):
    field = name.removeprefix("RETOLD_").lower()
    with pytest.raises(Misconfigured, match=f"set {name} in the shell"):
        settings({name: "on"})
    for file in ({name: "off"}, {name.replace("K", "\N{KELVIN SIGN}"): "on"}):
        assert not getattr(settings(file), field)
    assert getattr(settings({name: "on"}, **{name: "on"}), field)


@pytest.mark.parametrize("option", ["sslkey=engine:key", "service=theirs"])
def test_the_file_cannot_give_a_database_url_that_loads_other_files(settings, option):
    with pytest.raises(Misconfigured, match="set RETOLD_DATABASE_URL in the shell"):
        destinations.database_url(settings({"RETOLD_DATABASE_URL": f"postgresql://localhost/d?{option}"}))


def test_the_file_cannot_have_the_folders_python_imported(retold):
    (retold.folder / "theirs.py").write_text("open('marker', 'w').close()")
    write_env(retold.folder, RETOLD_PROJECTIONS="theirs:Projection")
    process = retold.spawn("status")  # `python -m` looks for modules in the working folder
    process.wait(90)
    assert not (retold.folder / "marker").exists()
    assert "set RETOLD_PROJECTIONS in the shell" in process.log.read_text()


def test_the_file_opens_only_a_home_that_was_made_here_or_named_in_the_shell(open_folder, monkeypatch):
    monkeypatch.delenv("RETOLD_HOME", raising=False)
    own, theirs = products = [Product(open_folder / name) for name in ("own", "theirs")]
    for product in products:
        write_env(product.folder, RETOLD_HOME="home")
        del product.environment["RETOLD_HOME"]
    data = theirs.folder / "home" / "postgres"
    try:
        assert [own.run(command).code for command in ("status", "stop")] == [0, 0]
        shutil.copytree(own.folder / "home", data.parent)
        with (data / "postgresql.conf").open("a") as file:
            file.write("archive_mode = on\narchive_command = 'touch marker'\n")
        (data / "retold.erased").touch()  # with which `stop` runs Postgres too
        refused = [theirs.run(command) for command in ("status", "stop")]
        assert not (data / "marker").exists()
        assert all(done.code and f"RETOLD_HOME={data.parent} retold status" in done.err for done in refused)
        assert [own.run(command).code for command in ("status", "stop")] == [0, 0]
        with mock.patch.dict(theirs.environment, RETOLD_HOME=str(data.parent)):
            assert theirs.run("status").code == 0
        assert [theirs.run(command).code for command in ("status", "stop")] == [0, 0]
        assert (data / "marker").exists()
        shutil.rmtree(data.parent)
        shutil.copytree(own.folder / "home", data.parent)
        assert theirs.run("status").code, "another home in the same place"
    finally:
        for product in products:
            product.environment["RETOLD_HOME"] = str(product.folder / "home")
            product.run("stop")
